#pragma once

#include <expected>

#include "net/http.h"

namespace calve::server {

// An answer other than success, in the form of Iceberg's REST protocol.
struct Refusal {
  Refusal(int code, std::string exception, std::string text)
      : status(code), type(std::move(exception)), message(std::move(text)) {}
  // Implicit, so that CALVE_TRY passes failures on.
  Refusal(const Error& error);  // NOLINT(google-explicit-constructor)

  [[nodiscard]] net::Response response() const;

  int status;
  std::string type;
  std::string message;
};

template <typename T = void>
using Outcome = std::expected<T, Refusal>;
using Reply = Outcome<net::Response>;

template <typename... Args>
std::unexpected<Refusal> refuse(int status, const char* type, fmt::format_string<Args...> format,
                                Args&&... args) {
  return std::unexpected(Refusal(status, type, fmt::vformat(format.get(), fmt::make_format_args(args...))));
}

// For what was read from a request: damage there is the client's fault.
template <typename T>
Result<T> as_given(Result<T> result) {
  if (!result && result.error().kind == ErrorKind::corrupt) result.error().kind = ErrorKind::invalid;
  return result;
}

net::Response json_response(std::string body, int status = 200);
inline net::Response no_content() { return {.status = 204}; }

}  // namespace calve::server
