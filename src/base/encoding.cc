#include "base/encoding.h"

#include <algorithm>
#include <cmath>
#include <span>

#include <arrow/result.h>
#include <arrow/util/base64.h>
#include <fmt/ranges.h>
#include <simdjson.h>

namespace calve {
namespace {

template <typename Float>
void append_float(std::string& json, Float number) {
  if (std::isfinite(number)) {
    fmt::format_to(std::back_inserter(json), "{}", number);
  } else {
    json += std::isnan(number) ? "\"NaN\"" : number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  }
}

}  // namespace

bool is_utf8_beyond_ascii(std::string_view text) { return simdjson::validate_utf8(text); }

std::string to_base64(std::string_view bytes) { return arrow::util::base64_encode(bytes); }

std::optional<std::string> from_base64(std::string_view text) {
  auto bytes = arrow::util::base64_decode(text);
  if (!bytes.ok() || to_base64(*bytes) != text) return std::nullopt;
  return *std::move(bytes);
}

std::string to_base64url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::optional<std::string> from_base64url(std::string_view text) {
  std::string usual(text);
  std::ranges::replace(usual, '-', '+');
  std::ranges::replace(usual, '_', '/');
  return from_base64(usual.append((4 - usual.size() % 4) % 4, '='));
}

std::string to_hex(std::string_view bytes) {
  return fmt::format("{:02x}", fmt::join(std::as_bytes(std::span(bytes)), ""));
}

bool is_uuid(std::string_view text) {
  return std::ranges::equal(text, std::string_view("xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"),
                            [](unsigned char given, char wanted) {
                              return wanted == '-' ? given == '-' : std::isxdigit(given) != 0;
                            });
}

std::string format_uuid(std::string_view bytes) {
  std::string text;
  for (size_t index = 0; index < bytes.size(); ++index) {
    const bool after_hyphen = index == 4 || index == 6 || index == 8 || index == 10;
    fmt::format_to(std::back_inserter(text), "{}{:02x}", after_hyphen ? "-" : "",
                   static_cast<uint8_t>(bytes[index]));
  }
  return text;
}

void append_json_string(std::string& json, std::string_view text) {
  json += '"';
  for (const char byte : text) {
    if (static_cast<uint8_t>(byte) < 0x20) {
      fmt::format_to(std::back_inserter(json), "\\u{:04x}", static_cast<int>(byte));
      continue;
    }
    if (byte == '"' || byte == '\\') json += '\\';
    json += byte;
  }
  json += '"';
}

void append_json_number(std::string& json, double number) { append_float(json, number); }
void append_json_number(std::string& json, float number) { append_float(json, number); }

}  // namespace calve
