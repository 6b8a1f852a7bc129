#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace calve::files {

using Wide = __int128;
constexpr int numeral_digits_max = 38;

// A number as it is written, exactly: the coefficient times ten to the exponent.
struct Numeral {
  enum class Look : uint8_t {
    number,
    doubtful,  // A number among numbers, but alone as likely to be something else: (12), 555 123 456, NaN.
    code,      // A number only where one is expected: +4930123, 12E3.
  };
  enum class Special : uint8_t { none, infinity, not_a_number };

  Wide coefficient = 0;  // Not negative.
  int exponent = 0;
  int digits = 0;  // The coefficient's.
  bool is_negative = false;
  bool is_whole = true;   // It is written with no fraction or exponent.
  bool has_mark = false;  // A point or a comma, so the other decimal mark would not read the same.
  Look look = Look::number;
  Special special = Special::none;

  // The number times ten to the `scale`, if that is whole and has at most `precision` digits.
  [[nodiscard]] std::optional<Wide> scaled(int precision, int scale) const;
  [[nodiscard]] std::optional<int64_t> to_long() const;
  // The nearest.
  [[nodiscard]] double to_double() const;
  [[nodiscard]] float to_float() const;
  // Whether the nearest prints back as the same number.
  [[nodiscard]] bool fits_double() const;
  [[nodiscard]] bool fits_float() const;
};

// Thousands may be set apart by the other mark, a space or an apostrophe. Digits with a leading zero are no
// number.
std::optional<Numeral> parse_numeral(std::string_view text, char decimal_mark);

// Most whole numbers, quickly: those of up to 15 digits with at most a minus sign, which a double holds too.
inline std::optional<int64_t> parse_plain_whole(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  if (text.empty() || text.size() > 15 || (text[0] == '0' && (is_negative || text.size() > 1)))
    return std::nullopt;
  int64_t value = 0;
  for (const char digit : text) {
    if (digit < '0' || digit > '9') return std::nullopt;
    value = value * 10 + (digit - '0');
  }
  return is_negative ? -value : value;
}

// "true" and "false", in any case; where a boolean is expected, also yes, no, 1, 0 and their like.
std::optional<bool> parse_boolean(std::string_view text, bool is_expected);

// `lower` is ASCII in lower case.
bool equals_ignoring_case(std::string_view text, std::string_view lower);

}  // namespace calve::files
