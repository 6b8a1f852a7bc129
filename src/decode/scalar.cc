#include "decode/scalar.h"

#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "base/encoding.h"
#include "base/time_text.h"
#include "decode/big_decimal.h"

namespace calve::decode {
namespace {

using iceberg::Int128;
using iceberg::TypeId;

// Years 1 to 9999: beyond them an epoch number is surely in another unit, and many engines cannot read it.
constexpr int64_t earliest_micros = -62'135'596'800'000'000;
constexpr int64_t latest_micros = 253'402'300'799'999'999;
// What Debezium sends for PostgreSQL's infinite timestamps, in any unit. They are stored as microseconds.
constexpr int64_t infinitely_late = 9'223'372'036'825'200'000;
constexpr int64_t infinitely_early = -9'223'372'036'832'400'000;
constexpr int64_t seconds_a_day = 86'400;

constexpr auto powers_of_ten = [] {
  std::array<Int128, 39> powers{1};
  for (size_t index = 1; index < powers.size(); ++index) powers[index] = powers[index - 1] * 10;
  return powers;
}();

std::optional<int64_t> epoch_micros_of(const JsonNumber& number, Encoding encoding) {
  std::optional<int64_t> micros;
  switch (encoding) {
    case Encoding::epoch_seconds: micros = number.to_scaled_long(6); break;
    case Encoding::epoch_millis: micros = number.to_scaled_long(3); break;
    case Encoding::epoch_micros: micros = number.to_long(); break;
    case Encoding::epoch_nanos: micros = number.to_scaled_long(-3); break;
    default: break;
  }
  return micros >= earliest_micros && micros <= latest_micros ? micros : std::nullopt;
}

// Those of an RFC 3339 timestamp's fraction that come after its sixth.
std::string_view digits_past_micros(std::string_view text) {
  constexpr size_t micros_end = 26;
  const size_t digits_end = std::min(text.find_first_not_of("0123456789", 20), text.size());
  return digits_end > micros_end ? text.substr(micros_end, digits_end - micros_end) : std::string_view();
}

std::optional<int64_t> timestamp_of(std::string_view text, const ValueType& as) {
  if (as.is_from_schema && (text == "infinity" || text == "-infinity"))
    return text[0] == '-' ? infinitely_early : infinitely_late;
  auto parsed = parse_timestamp(text);
  if (const std::string_view extra = parsed ? "" : digits_past_micros(text);
      !extra.empty() && (as.encoding == Encoding::truncated || (as.drops_nanos && extra.size() <= 3))) {
    parsed = parse_timestamp(std::string(text.begin(), extra.begin()).append(extra.end(), text.end()));
  }
  if (!parsed || parsed->has_zone != (as.type == TypeId::timestamptz)) return std::nullopt;
  return parsed->micros;
}

bool set_remainder(Column& column, int64_t row, int64_t nanos) {
  if (const auto rest = static_cast<int32_t>((nanos % 1000 + 1000) % 1000); rest != 0) column.set(row, rest);
  return true;
}

bool set_remainder(Column& column, int64_t row, std::string_view timestamp) {
  const std::string_view digits = digits_past_micros(timestamp);
  int64_t nanos = 0;
  for (size_t index = 0; index < 3; ++index)
    nanos = nanos * 10 + (index < digits.size() ? digits[index] - '0' : 0);
  return set_remainder(column, row, nanos);
}

std::optional<std::array<uint8_t, 16>> uuid_of(std::string_view text) {
  static constexpr auto digits = [] {
    std::array<int16_t, 256> values{};
    values.fill(-256);
    for (int16_t digit = 0; digit < 16; ++digit)
      values["0123456789abcdef"[digit]] = values["0123456789ABCDEF"[digit]] = digit;
    return values;
  }();
  if (text.size() != 36) return std::nullopt;
  std::array<uint8_t, 16> bytes{};
  const auto* at = reinterpret_cast<const uint8_t*>(text.begin());
  for (size_t index = 0; index < bytes.size(); ++index, at += 2) {
    const bool after_hyphen = index == 4 || index == 6 || index == 8 || index == 10;
    if (after_hyphen && *at++ != '-') return std::nullopt;
    const int byte = digits[at[0]] * 16 + digits[at[1]];
    if (byte < 0) return std::nullopt;
    bytes[index] = static_cast<uint8_t>(byte);
  }
  return bytes;
}

bool set_quoted_number(const ValueType& as, Column& column, int64_t row, std::string_view text) {
  JsonNumber number;
  return as.encoding != Encoding::native && number.parse(text) && set_other_number(as, column, row, number);
}

// As Kafka Connect's JSON spells them.
bool set_special_float(const ValueType& as, Column& column, int64_t row, std::string_view text) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return as.is_from_schema && (text == "NaN" || text == "Infinity" || text == "-Infinity") &&
         set_real(as, column, row,
                  text == "NaN"    ? std::nan("")
                  : text[0] == '-' ? -infinity
                                   : infinity);
}

// For a column of another type than the number's, by the rules for JSON.
bool set_as_printed(const ValueType& as, Column& column, int64_t row, auto value) {
  std::array<char, 32> text{};
  JsonNumber number;
  return number.parse({text.data(), std::to_chars(text.begin(), text.end(), value).ptr}) &&
         set_number(as, column, row, number);
}

bool set_counted_time(const ValueType& as, Column& column, int64_t row, int64_t count) {
  if (as.encoding == Encoding::epoch_millis && as.type != TypeId::time &&
      (count == infinitely_late || count == infinitely_early)) {
    return set_if(column, row, std::optional(count));
  }
  const int64_t per_second = as.encoding == Encoding::epoch_millis   ? 1'000
                             : as.encoding == Encoding::epoch_micros ? 1'000'000
                                                                     : 1'000'000'000;
  const int64_t rest = count % per_second;
  return set_time(as, column, row, count / per_second - (rest < 0 ? 1 : 0),
                  (rest < 0 ? rest + per_second : rest) * (1'000'000'000 / per_second));
}

}  // namespace

bool set_other_text(const ValueType& as, Column& column, int64_t row, std::string_view text) {
  if (as.encoding == Encoding::nanos_remainder) return set_remainder(column, row, text);
  if (as.encoding == Encoding::unscaled || as.type == TypeId::binary || as.type == TypeId::fixed) {
    const std::optional<std::string> bytes = from_base64(text);
    return bytes && set_binary(as, column, row, *bytes);
  }
  switch (as.type) {
    case TypeId::timestamp:
    case TypeId::timestamptz:
      return set_if(column, row, timestamp_of(text, as)) || set_quoted_number(as, column, row, text);
    case TypeId::date: return set_if(column, row, parse_date(text));
    case TypeId::time: return set_if(column, row, parse_time_of_day(text));
    case TypeId::uuid: return set_if(column, row, uuid_of(text));
    case TypeId::decimal: return set_quoted_number(as, column, row, text);
    case TypeId::float32:
    case TypeId::float64: return set_special_float(as, column, row, text);
    default: return false;
  }
}

bool set_other_number(const ValueType& as, Column& column, int64_t row, const JsonNumber& number) {
  if (as.type == TypeId::float32) return set_if(column, row, number.to_float());
  if (as.type == TypeId::decimal) return set_if(column, row, number.to_scaled(as.scale, as.precision));
  if (as.encoding == Encoding::unscaled) {
    column.set_bytes(row, number.text());
    return true;
  }
  if (as.type == TypeId::int32 || as.is_from_schema) {
    const std::optional<int64_t> whole = number.to_long();
    return whole && set_other_integer(as, column, row, *whole);
  }
  return as.type == TypeId::timestamptz && set_if(column, row, epoch_micros_of(number, as.encoding));
}

bool set_other_integer(const ValueType& as, Column& column, int64_t row, int64_t number) {
  if (as.type != TypeId::int32 && !as.is_from_schema) return set_as_printed(as, column, row, number);
  if (as.encoding == Encoding::nanos_remainder) return set_remainder(column, row, number);
  if (as.type == TypeId::int32 || as.encoding == Encoding::epoch_days) {
    return std::in_range<int32_t>(number) && set_if(column, row, std::optional<int32_t>(number));
  }
  return as.encoding >= Encoding::epoch_millis && as.encoding <= Encoding::epoch_nanos &&
         set_counted_time(as, column, row, number);
}

bool set_other_real(const ValueType& as, Column& column, int64_t row, double number) {
  const bool is_in_range = !std::isfinite(number) || std::abs(number) <= std::numeric_limits<float>::max();
  if (as.type == TypeId::float32 && is_in_range &&
      (std::isnan(number) || static_cast<float>(number) == number)) {
    column.set(row, static_cast<float>(number));
    return true;
  }
  return set_as_printed(as, column, row, number);
}

bool set_binary(const ValueType& as, Column& column, int64_t row, std::string_view bytes) {
  if (as.encoding == Encoding::unscaled) return set_decimal(as, column, row, bytes, as.written_scale);
  if (as.type == TypeId::binary) {
    column.set_bytes(row, bytes);
  } else if (as.type == TypeId::uuid ? bytes.size() == 16
                                     : as.type == TypeId::fixed && std::ssize(bytes) == as.length) {
    column.set_fixed(row, bytes);
  } else {
    return false;
  }
  return true;
}

bool set_decimal(const ValueType& as, Column& column, int64_t row, Int128 unscaled, int32_t scale) {
  const int64_t shift = int64_t{as.type == TypeId::decimal ? as.scale : 0} - scale;
  if (unscaled != 0 && shift != 0) {
    if (std::abs(shift) >= std::ssize(powers_of_ten)) return false;
    const Int128 factor = powers_of_ten[std::abs(shift)];
    if (shift > 0 ? __builtin_mul_overflow(unscaled, factor, &unscaled) : unscaled % factor != 0)
      return false;
    if (shift < 0) unscaled /= factor;
  }
  if (as.type != TypeId::decimal) {
    return unscaled == static_cast<int64_t>(unscaled) &&
           set_integer(as, column, row, static_cast<int64_t>(unscaled));
  }
  const Int128 limit = powers_of_ten[as.precision];
  return unscaled > -limit && unscaled < limit && set_if(column, row, std::optional(unscaled));
}

bool set_decimal(const ValueType& as, Column& column, int64_t row, std::string_view big_endian,
                 int32_t scale) {
  if (as.type == TypeId::string) {
    const std::optional<std::string> text = format_big_decimal(big_endian, scale);
    if (text) column.set_bytes(row, *text);
    return text.has_value();
  }
  const std::optional<Int128> unscaled = parse_big_endian(big_endian);
  return unscaled && set_decimal(as, column, row, *unscaled, scale);
}

bool set_time(const ValueType& as, Column& column, int64_t row, int64_t seconds, int64_t nanos) {
  if (as.encoding == Encoding::nanos_remainder) return set_remainder(column, row, nanos);
  const Int128 micros = Int128{seconds} * 1'000'000 + nanos / 1000;
  const bool is_in_range = as.type == TypeId::time ? seconds >= 0 && seconds < seconds_a_day
                                                   : micros == static_cast<int64_t>(micros);
  return is_in_range && (as.drops_nanos || nanos % 1000 == 0) &&
         set_if(column, row, std::optional(static_cast<int64_t>(micros)));
}

std::optional<TypeId> natural_type(const JsonNumber& number) {
  if (!number.is_written_whole()) return number.to_double() ? std::optional(TypeId::float64) : std::nullopt;
  if (number.to_long()) return TypeId::int64;
  return number.to_scaled(0, 38) ? std::optional(TypeId::decimal) : std::nullopt;
}

}  // namespace calve::decode
