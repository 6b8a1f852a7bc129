#pragma once

#include <cstddef>
#include <cstdint>

namespace calve {

constexpr ptrdiff_t cache_line_bytes = 64;

// Asks for the cache line `offset` bytes on, ready to be written. Any address will do.
[[gnu::always_inline]] inline void prefetch_for_writing(const void* base, ptrdiff_t offset) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(base) + offset;
#ifdef __x86_64__
  // For plain x86-64 the builtin asks only to read, which leaves the line with the core that last had it.
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(reinterpret_cast<const void*>(address), 1);
#endif
}

}  // namespace calve
