#pragma once

namespace calve::testing {

// Under the sanitizers a step takes thirty times as long, so simulations take fewer.
#ifdef NDEBUG
constexpr bool is_optimised = true;
#else
constexpr bool is_optimised = false;
#endif

}  // namespace calve::testing
