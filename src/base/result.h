#pragma once

#include <expected>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace calve {

// Tells the caller what to do next; the message tells the user.
enum class ErrorKind {
  invalid,          // Wrong usage, configuration or input. Retrying cannot help.
  not_found,        // The named thing does not exist.
  already_exists,   // Something that had to be new is already there.
  conflict,         // Lost a race, and nothing was changed. Reload and try again.
  unavailable,      // An outage or a full disk, and nothing was changed. Try again later.
  unknown_outcome,  // A change got no answer. It may have been applied, or may still be.
  corrupt,          // Stored data cannot be read as what it should be.
  unsupported,      // Valid, but beyond what this version of Calve can do.
  needs_decision,   // Going on could lose or double rows, so a person must choose.
  denied,           // A client's grants do not cover it.
};

struct Error {
  ErrorKind kind;
  // Names the table, topic or file involved and, where there is one, the remedy.
  std::string message;

  [[nodiscard]] bool is_transient() const {
    return kind == ErrorKind::conflict || kind == ErrorKind::unavailable ||
           kind == ErrorKind::unknown_outcome;
  }
};

template <typename T = void>
using Result = std::expected<T, Error>;

template <typename... Args>
[[nodiscard]] std::unexpected<Error> fail(ErrorKind kind, fmt::format_string<Args...> format,
                                          Args&&... args) {
  return std::unexpected(Error{kind, fmt::vformat(format.get(), fmt::make_format_args(args...))});
}

// Puts "context: " before the message of a failure.
template <typename T>
[[nodiscard]] Result<T> in_context(std::string_view context, Result<T> result) {
  if (!result) result.error().message.insert(0, std::string(context) + ": ");
  return result;
}

[[noreturn]] void broken_invariant(std::string_view what,
                                   std::source_location where = std::source_location::current());

}  // namespace calve

// Gives the value of a Result, or returns its error from the enclosing function.
#define CALVE_TRY(...)                                        \
  ({                                                          \
    _Pragma("clang diagnostic push");                         \
    _Pragma("clang diagnostic ignored \"-Wshadow\"");         \
    auto calve_tried = (__VA_ARGS__);                         \
    _Pragma("clang diagnostic pop");                          \
    if (!calve_tried) [[unlikely]]                            \
      return std::unexpected(std::move(calve_tried).error()); \
    *std::move(calve_tried);                                  \
  })

// Asserts one of Calve's own invariants, in release builds too. Never for input.
#define CALVE_CHECK(...) ((__VA_ARGS__) ? void() : ::calve::broken_invariant(#__VA_ARGS__))
