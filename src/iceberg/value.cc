#include "iceberg/value.h"

#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include <utf8proc.h>

namespace calve::iceberg {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t uuid_size = 16;

template <typename Number>
std::string to_little_endian(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(Number)};
}

template <typename Number>
Number from_little_endian(std::string_view bytes) {
  Number number{};
  bytes.copy(reinterpret_cast<char*>(&number), sizeof(Number));
  return number;
}

// The fewest bytes of two's complement that hold `number`.
int32_t width_of(Int128 number) {
  int32_t width = 1;
  for (number >>= 7; number != 0 && number != -1; number >>= 8) ++width;
  return width;
}

Int128 from_big_endian(std::string_view bytes) {
  Int128 number = (bytes.front() & 0x80) != 0 ? -1 : 0;
  for (const char byte : bytes) number = (number << 8) | static_cast<uint8_t>(byte);
  return number;
}

bool starts_code_point(char byte) { return (byte & 0xC0) != 0x80; }

// The least text above everything that starts with `text`, in no more code points.
std::optional<std::string> increment_text(std::string text) {
  while (!text.empty()) {
    size_t start = text.size() - 1;
    while (start > 0 && !starts_code_point(text[start])) --start;
    int32_t code_point = 0;
    const auto decoded = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()) + start,
                                          static_cast<utf8proc_ssize_t>(text.size() - start), &code_point);
    text.resize(start);
    if (decoded < 0) return std::nullopt;
    if (code_point == 0x10FFFF) continue;
    std::array<uint8_t, 4> next{};
    const auto length = utf8proc_encode_char(code_point == 0xD7FF ? 0xE000 : code_point + 1, next.data());
    return text.append(next.begin(), next.begin() + length);
  }
  return std::nullopt;
}

std::optional<std::string> increment_bytes(std::string bytes) {
  while (bytes.ends_with('\xFF')) bytes.pop_back();
  if (bytes.empty()) return std::nullopt;
  bytes.back() = static_cast<char>(static_cast<uint8_t>(bytes.back()) + 1);
  return bytes;
}

}  // namespace

bool is_nan(const Value& value) {
  const auto* number = std::get_if<double>(&value);
  return number != nullptr && std::isnan(*number);
}

bool fits(const Value& value, const Type& type) {
  if (is_null(value)) return true;
  const auto* integer = std::get_if<int64_t>(&value);
  const auto* unscaled = std::get_if<Int128>(&value);
  const auto* bytes = std::get_if<std::string>(&value);
  switch (type.id) {
    case TypeId::boolean: return std::holds_alternative<bool>(value);
    case TypeId::int32:
    case TypeId::date: return integer != nullptr && std::in_range<int32_t>(*integer);
    case TypeId::int64:
    case TypeId::time:
    case TypeId::timestamp:
    case TypeId::timestamptz: return integer != nullptr;
    case TypeId::float32:
    case TypeId::float64: return std::holds_alternative<double>(value);
    // By width, not digits: truncating a negative decimal can add a digit.
    case TypeId::decimal: return unscaled != nullptr && width_of(*unscaled) <= decimal_width(type.precision);
    case TypeId::string:
    case TypeId::binary: return bytes != nullptr;
    case TypeId::uuid: return bytes != nullptr && bytes->size() == uuid_size;
    case TypeId::fixed: return bytes != nullptr && std::cmp_equal(bytes->size(), type.length);
    default: return false;
  }
}

std::strong_ordering compare(const Value& left, const Value& right) {
  if (left.index() != right.index()) return left.index() <=> right.index();
  if (is_nan(left) || is_nan(right)) return is_nan(left) <=> is_nan(right);
  return std::visit(
      [&]<typename T>(const T& value) -> std::strong_ordering {
        if constexpr (std::is_same_v<T, double>) {
          return std::strong_order(value, std::get<T>(right));
        } else {
          return value <=> std::get<T>(right);
        }
      },
      left);
}

std::string to_bound(const Value& value, const Type& type) {
  CALVE_CHECK(!is_null(value));
  if (const auto* flag = std::get_if<bool>(&value)) return to_little_endian(*flag);
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    const bool is_narrow = type.id == TypeId::int32 || type.id == TypeId::date;
    return is_narrow ? to_little_endian(static_cast<int32_t>(*integer)) : to_little_endian(*integer);
  }
  if (const auto* number = std::get_if<double>(&value)) {
    return type.id == TypeId::float32 ? to_little_endian(static_cast<float>(*number))
                                      : to_little_endian(*number);
  }
  if (const auto* unscaled = std::get_if<Int128>(&value)) {
    std::string bytes;
    for (int32_t i = width_of(*unscaled) - 1; i >= 0; --i) bytes += static_cast<char>(*unscaled >> (8 * i));
    return bytes;
  }
  return std::get<std::string>(value);
}

Result<Value> from_bound(std::string_view bytes, const Type& type) {
  switch (type.id) {
    case TypeId::boolean:
      if (bytes.size() == 1) return Value(bytes[0] != 0);
      break;
    case TypeId::int32:
    case TypeId::int64:
    case TypeId::date:
      if (bytes.size() == 4) return Value(int64_t{from_little_endian<int32_t>(bytes)});
      [[fallthrough]];
    case TypeId::time:
    case TypeId::timestamp:
    case TypeId::timestamptz:
      if (bytes.size() == 8) return Value(from_little_endian<int64_t>(bytes));
      break;
    case TypeId::float32:
    case TypeId::float64:
      if (bytes.size() == 4) return Value(double{from_little_endian<float>(bytes)});
      if (bytes.size() == 8) return Value(from_little_endian<double>(bytes));
      break;
    case TypeId::decimal:
      if (!bytes.empty() && bytes.size() <= sizeof(Int128)) return Value(from_big_endian(bytes));
      break;
    case TypeId::uuid:
      if (bytes.size() == uuid_size) return Value(std::string(bytes));
      break;
    // Some writers shorten the bounds of a fixed as they do a binary's.
    case TypeId::string:
    case TypeId::fixed:
    case TypeId::binary: return Value(std::string(bytes));
    default: break;
  }
  return fail(ErrorKind::corrupt, "{} bytes are not a value of type {}", bytes.size(), to_string(type));
}

std::string truncate_lower_bound(std::string_view bound, const Type& type, size_t length) {
  if (type.id == TypeId::binary) return std::string(bound.substr(0, length));
  return std::string(type.id == TypeId::string ? first_code_points(bound, length) : bound);
}

std::optional<std::string> truncate_upper_bound(std::string_view bound, const Type& type, size_t length) {
  std::string start = truncate_lower_bound(bound, type, length);
  if (start.size() == bound.size()) return start;
  return type.id == TypeId::string ? increment_text(std::move(start)) : increment_bytes(std::move(start));
}

std::string_view first_code_points(std::string_view text, size_t count) {
  if (text.size() <= count) return text;
  for (size_t i = 0; i < text.size(); ++i) {
    if (starts_code_point(text[i]) && count-- == 0) return text.substr(0, i);
  }
  return text;
}

int32_t decimal_width(int32_t precision) {
  Int128 largest = 0;
  for (int32_t digit = 0; digit < precision; ++digit) largest = largest * 10 + 9;
  return width_of(largest);
}

}  // namespace calve::iceberg
