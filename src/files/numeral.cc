#include "files/numeral.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include <fmt/compile.h>

namespace calve::files {
namespace {

template <typename Number, size_t count>
constexpr auto powers_of_ten = [] {
  std::array<Number, count> powers{1};
  for (size_t i = 1; i < count; ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();
constexpr const auto& wide_powers = powers_of_ten<Wide, numeral_digits_max + 1>;
// All that a double holds exactly.
constexpr const auto& double_powers = powers_of_ten<double, 23>;

bool starts_with_digit(std::string_view text) { return !text.empty() && text[0] >= '0' && text[0] <= '9'; }

// Moves digits from the text to the coefficient, and says how many. It counts those that have no room.
inline size_t take_coefficient_digits(std::string_view& text, Numeral& numeral) {
  constexpr int narrow_digits_max = 18;
  const size_t size = text.size();
  if (numeral.digits < narrow_digits_max) {
    auto narrow = static_cast<uint64_t>(numeral.coefficient);
    int digits = numeral.digits;
    for (; starts_with_digit(text) && digits < narrow_digits_max; text.remove_prefix(1)) {
      narrow = narrow * 10 + (text[0] - '0');
      digits += narrow != 0 ? 1 : 0;
    }
    numeral.coefficient = narrow;
    numeral.digits = digits;
  }
  for (; starts_with_digit(text); text.remove_prefix(1)) {
    if (++numeral.digits <= numeral_digits_max)
      numeral.coefficient = numeral.coefficient * 10 + (text[0] - '0');
  }
  return size - text.size();
}

// Takes the sign off either end. Says whether it is written as accountants do.
bool take_sign(std::string_view& text, Numeral& numeral) {
  const size_t size = text.size();
  if (text.starts_with('-')) {
    text.remove_prefix(1);
  } else if (text.starts_with("−")) {
    text.remove_prefix(std::string_view("−").size());
  } else if (text.ends_with('-') || (text.starts_with('(') && text.ends_with(')'))) {
    text = text.ends_with('-') ? text.substr(0, size - 1) : text.substr(1, size - 2);
    return numeral.is_negative = true;
  }
  numeral.is_negative = text.size() < size;
  return false;
}

std::string_view thousands_mark_at(std::string_view text, char decimal_mark) {
  if (text.empty() || text[0] == decimal_mark) return {};
  for (const std::string_view mark : {",", ".", " ", "'", "\u00A0", "\u202F", "\u2009", "’"}) {
    if (text.starts_with(mark)) return mark;
  }
  return {};
}

bool take_exponent(std::string_view& text, Numeral& numeral) {
  text.remove_prefix(1);
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) {
    text.remove_prefix(1);
  } else if (numeral.is_whole) {
    numeral.look = Numeral::Look::code;
  }
  Numeral power;
  const size_t digits = take_coefficient_digits(text, power);
  if (digits == 0 || digits > 3) return false;
  numeral.exponent += static_cast<int>(is_negative ? -power.coefficient : power.coefficient);
  numeral.is_whole = false;
  return true;
}

std::optional<Numeral> parse_special(std::string_view text, bool is_negative) {
  const bool is_infinite = equals_ignoring_case(text, "inf") || equals_ignoring_case(text, "infinity");
  if (!is_infinite && !equals_ignoring_case(text, "nan")) return std::nullopt;
  return Numeral{.is_negative = is_negative,
                 .is_whole = false,
                 .look = Numeral::Look::doubtful,
                 .special = is_infinite ? Numeral::Special::infinity : Numeral::Special::not_a_number};
}

// Without its sign. Out of range, it is infinite.
template <typename Real>
Real nearest_real(const Numeral& numeral) {
  if (numeral.special == Numeral::Special::not_a_number) return std::numeric_limits<Real>::quiet_NaN();
  Real value = std::numeric_limits<Real>::infinity();
  if (numeral.special == Numeral::Special::infinity) return value;
  std::array<char, 64> text{};
  char* end = numeral.digits <= std::numeric_limits<uint64_t>::digits10
                  ? fmt::format_to(text.data(), FMT_COMPILE("{}"), static_cast<uint64_t>(numeral.coefficient))
                  : fmt::format_to(text.data(), FMT_COMPILE("{}"), numeral.coefficient);
  end = fmt::format_to(end, FMT_COMPILE("e{}"), numeral.exponent);
  std::from_chars(text.data(), end, value);
  return value;
}

template <typename Real>
bool prints_back(const Numeral& numeral) {
  using Limits = std::numeric_limits<Real>;
  if (numeral.digits == 0) return true;
  // A longer one may print back and yet not be exact, and is likely to be an id.
  if (numeral.is_whole) return numeral.coefficient <= Wide{1} << Limits::digits;
  if (numeral.digits <= Limits::digits10 &&
      std::abs(numeral.exponent + numeral.digits) < Limits::max_exponent10)
    return true;
  std::array<char, 32> text{};
  const char* end =
      std::to_chars(text.begin(), text.end(), nearest_real<Real>(numeral), std::chars_format::scientific).ptr;
  const auto printed = parse_numeral({text.data(), end}, '.');
  const int zeros = printed->exponent - numeral.exponent;
  return zeros >= 0 && printed->digits + zeros == numeral.digits &&
         printed->coefficient * wide_powers[zeros] == numeral.coefficient;
}

}  // namespace

std::optional<Numeral> parse_numeral(std::string_view text, char decimal_mark) {
  Numeral numeral;
  bool is_doubtful = false;
  const bool has_plus = text.starts_with('+');
  if (has_plus) {
    text.remove_prefix(1);
  } else if (!starts_with_digit(text) || text.ends_with('-')) {
    is_doubtful = take_sign(text, numeral);
  }
  if (!starts_with_digit(text) && !text.starts_with(decimal_mark))
    return parse_special(text, numeral.is_negative);

  const bool starts_with_zero = text[0] == '0';
  const size_t first_digits = take_coefficient_digits(text, numeral);
  if (starts_with_zero && first_digits > 1) return std::nullopt;
  if (const std::string_view mark = thousands_mark_at(text, decimal_mark); !mark.empty()) {
    if (starts_with_zero || first_digits > 3) return std::nullopt;
    int marks = 0;
    for (; text.starts_with(mark); ++marks) {
      text.remove_prefix(mark.size());
      if (take_coefficient_digits(text, numeral) != 3) return std::nullopt;
    }
    numeral.has_mark = mark == "," || mark == ".";
    // Telephone numbers and network addresses look like these.
    is_doubtful |= mark == " " || (mark == "." && marks == 3);
  }
  if (text.starts_with(decimal_mark)) {
    text.remove_prefix(1);
    numeral.exponent = -static_cast<int>(take_coefficient_digits(text, numeral));
    if (numeral.exponent == 0) return std::nullopt;
    numeral.is_whole = false;
    numeral.has_mark = true;
  }
  if ((text.starts_with('e') || text.starts_with('E')) && !take_exponent(text, numeral)) return std::nullopt;
  if (!text.empty() || numeral.digits > numeral_digits_max) return std::nullopt;
  if (numeral.is_whole && is_doubtful) numeral.look = Numeral::Look::doubtful;
  if (numeral.is_whole && has_plus) numeral.look = Numeral::Look::code;
  return numeral;
}

std::optional<Wide> Numeral::scaled(int precision, int scale) const {
  if (special != Special::none) return std::nullopt;
  if (digits == 0) return 0;
  const int shift = exponent + scale;
  if (digits + shift > precision || digits + shift <= 0) return std::nullopt;
  if (shift < 0 && coefficient % wide_powers[-shift] != 0) return std::nullopt;
  const Wide magnitude = shift < 0 ? coefficient / wide_powers[-shift] : coefficient * wide_powers[shift];
  return is_negative ? -magnitude : magnitude;
}

std::optional<int64_t> Numeral::to_long() const {
  const auto value = scaled(numeral_digits_max, 0);
  if (!value || *value < INT64_MIN || *value > INT64_MAX) return std::nullopt;
  return static_cast<int64_t>(*value);
}

double Numeral::to_double() const {
  double value = 0;
  if (special == Special::none && digits <= 15 && exponent <= 0 && -exponent < std::ssize(double_powers)) {
    // Both are exact, so the quotient is rounded correctly.
    value = static_cast<double>(static_cast<int64_t>(coefficient)) / double_powers[-exponent];
  } else {
    value = nearest_real<double>(*this);
  }
  return is_negative ? -value : value;
}

float Numeral::to_float() const {
  return is_negative ? -nearest_real<float>(*this) : nearest_real<float>(*this);
}

bool Numeral::fits_double() const { return prints_back<double>(*this); }
bool Numeral::fits_float() const { return prints_back<float>(*this); }

std::optional<bool> parse_boolean(std::string_view text, bool is_expected) {
  if (equals_ignoring_case(text, "true")) return true;
  if (equals_ignoring_case(text, "false")) return false;
  if (!is_expected) return std::nullopt;
  const auto is_among = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words,
                               [&](std::string_view word) { return equals_ignoring_case(text, word); });
  };
  if (is_among({"1", "t", "y", "yes"})) return true;
  if (is_among({"0", "f", "n", "no"})) return false;
  return std::nullopt;
}

bool equals_ignoring_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {},
                            [](char byte) { return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte; });
}

}  // namespace calve::files
