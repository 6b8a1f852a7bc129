#include "sql/scalar_text.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/time_text.h"
#include "iceberg/value.h"

namespace calve::sql {
namespace {

using iceberg::Int128;
using CellKind = Cell::Kind;

// The years 1 to 9999. RFC 3339 has no others, so those are left to DuckDB, as are the infinities.
constexpr int64_t first_second = -62'135'596'800;
constexpr int64_t last_second = 253'402'300'799;

template <typename T>
T load(const void* data, idx_t row) {
  T value;
  std::memcpy(&value, static_cast<const char*>(data) + (row * sizeof value), sizeof value);
  return value;
}

std::string_view bytes_in(void* data, idx_t row) {
  duckdb_string_t* bytes = static_cast<duckdb_string_t*>(data) + row;
  return {duckdb_string_t_data(bytes), duckdb_string_t_length(*bytes)};
}

Cell as_duckdb_writes(duckdb_value value) {
  return {CellKind::text, take_string(duckdb_get_varchar(DuckValue(value).get()))};
}

template <typename Integer>
Cell integer(const void* data, idx_t row) {
  return {CellKind::number, fmt::format("{}", load<Integer>(data, row))};
}

template <typename Number>
Cell floating(Number number) {
  if (std::isnan(number)) return {CellKind::not_finite, "NaN"};
  if (std::isinf(number)) return {CellKind::not_finite, number > 0 ? "Infinity" : "-Infinity"};
  std::string text = fmt::format("{}", number);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return {CellKind::number, std::move(text)};
}

// After a three-byte header, the magnitude in big-endian order. All is inverted if it is negative.
Cell big_number(std::string_view bytes) {
  const bool is_negative = (bytes[0] & 0x80) == 0;
  std::string digits(1, 0);  // Least significant first.
  for (const char byte : bytes.substr(3)) {
    int carry = static_cast<uint8_t>(is_negative ? ~byte : byte);
    for (size_t at = 0; at < digits.size() || carry > 0; ++at, carry /= 10) {
      if (at == digits.size()) digits += '\0';
      carry += digits[at] * 256;
      digits[at] = static_cast<char>(carry % 10);
    }
  }
  for (char& digit : digits) digit += '0';
  if (is_negative) digits += '-';
  std::ranges::reverse(digits);
  return {CellKind::number, std::move(digits)};
}

Cell blob(std::string_view bytes) {
  Cell cell{.kind = CellKind::text};
  for (const char byte : bytes) {
    if (byte >= ' ' && byte <= '~' && byte != '\\') {
      cell.text += byte;
    } else {
      cell.text += fmt::format("\\x{:02X}", static_cast<uint8_t>(byte));
    }
  }
  return cell;
}

Cell uuid(duckdb_hugeint stored) {
  const uint64_t upper = static_cast<uint64_t>(stored.upper) ^ (uint64_t{1} << 63);
  return {CellKind::text,
          fmt::format("{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", upper >> 32, (upper >> 16) & 0xFFFF,
                      upper & 0xFFFF, stored.lower >> 48, stored.lower & 0xFFFF'FFFF'FFFF)};
}

Cell date(int32_t days) {
  const int64_t seconds = int64_t{days} * 86'400;
  if (seconds < first_second || seconds > last_second) return as_duckdb_writes(duckdb_create_date({days}));
  return {CellKind::text, format_date(days)};
}

// Nothing if it lies outside the years that RFC 3339 has.
std::optional<Cell> timestamp(int64_t ticks, int64_t ticks_per_second, bool has_zone) {
  const int64_t fraction = ((ticks % ticks_per_second) + ticks_per_second) % ticks_per_second;
  const int64_t seconds = (ticks / ticks_per_second) - (ticks < 0 && fraction != 0 ? 1 : 0);
  const bool is_infinite =
      ticks == std::numeric_limits<int64_t>::max() || ticks <= -std::numeric_limits<int64_t>::max();
  if (is_infinite || seconds < first_second || seconds > last_second) return std::nullopt;
  std::string text = format_instant(Instant{std::chrono::seconds{seconds}});
  text.pop_back();
  if (fraction != 0) {
    text += fmt::format(".{:09}", fraction * (1'000'000'000 / ticks_per_second));
    while (text.ends_with("000")) text.resize(text.size() - 3);
  }
  return Cell{CellKind::text, has_zone ? text + 'Z' : text};
}

}  // namespace

bool is_plain_scalar(duckdb_type type) {
  // The first range is booleans, numbers, dates, times, intervals, text and blobs.
  return (type >= DUCKDB_TYPE_BOOLEAN && type <= DUCKDB_TYPE_BLOB) ||
         std::ranges::contains(
             std::array{DUCKDB_TYPE_TIMESTAMP_S, DUCKDB_TYPE_TIMESTAMP_MS, DUCKDB_TYPE_TIMESTAMP_NS,
                        DUCKDB_TYPE_TIMESTAMP_TZ, DUCKDB_TYPE_TIME_TZ, DUCKDB_TYPE_TIME_NS,
                        DUCKDB_TYPE_UHUGEINT, DUCKDB_TYPE_UUID, DUCKDB_TYPE_BIT, DUCKDB_TYPE_BIGNUM,
                        DUCKDB_TYPE_SQLNULL},
             type);
}

Cell scalar_cell(duckdb_type type, void* data, idx_t row) {
  const auto instant = [&]<typename Stored>(int64_t ticks_per_second, duckdb_value (*create)(Stored)) {
    const auto ticks = load<int64_t>(data, row);
    auto cell = timestamp(ticks, ticks_per_second, type == DUCKDB_TYPE_TIMESTAMP_TZ);
    return cell ? *std::move(cell) : as_duckdb_writes(create({ticks}));
  };
  switch (type) {
    case DUCKDB_TYPE_BOOLEAN: return {CellKind::json, load<uint8_t>(data, row) != 0 ? "true" : "false"};
    case DUCKDB_TYPE_TINYINT: return integer<int8_t>(data, row);
    case DUCKDB_TYPE_SMALLINT: return integer<int16_t>(data, row);
    case DUCKDB_TYPE_INTEGER: return integer<int32_t>(data, row);
    case DUCKDB_TYPE_BIGINT: return integer<int64_t>(data, row);
    case DUCKDB_TYPE_HUGEINT: return integer<Int128>(data, row);
    case DUCKDB_TYPE_UTINYINT: return integer<uint8_t>(data, row);
    case DUCKDB_TYPE_USMALLINT: return integer<uint16_t>(data, row);
    case DUCKDB_TYPE_UINTEGER: return integer<uint32_t>(data, row);
    case DUCKDB_TYPE_UBIGINT: return integer<uint64_t>(data, row);
    case DUCKDB_TYPE_UHUGEINT: return integer<unsigned __int128>(data, row);
    case DUCKDB_TYPE_BIGNUM: return big_number(bytes_in(data, row));
    case DUCKDB_TYPE_FLOAT: return floating(load<float>(data, row));
    case DUCKDB_TYPE_DOUBLE: return floating(load<double>(data, row));
    case DUCKDB_TYPE_VARCHAR: return {CellKind::text, std::string(bytes_in(data, row))};
    case DUCKDB_TYPE_BLOB: return blob(bytes_in(data, row));
    case DUCKDB_TYPE_UUID: return uuid(load<duckdb_hugeint>(data, row));
    case DUCKDB_TYPE_DATE: return date(load<int32_t>(data, row));
    case DUCKDB_TYPE_TIMESTAMP_S: return instant(1, duckdb_create_timestamp_s);
    case DUCKDB_TYPE_TIMESTAMP_MS: return instant(1'000, duckdb_create_timestamp_ms);
    case DUCKDB_TYPE_TIMESTAMP:
    case DUCKDB_TYPE_TIMESTAMP_TZ: return instant(1'000'000, duckdb_create_timestamp);
    case DUCKDB_TYPE_TIMESTAMP_NS: return instant(1'000'000'000, duckdb_create_timestamp_ns);
    case DUCKDB_TYPE_TIME: return as_duckdb_writes(duckdb_create_time(load<duckdb_time>(data, row)));
    case DUCKDB_TYPE_TIME_NS: return as_duckdb_writes(duckdb_create_time_ns(load<duckdb_time_ns>(data, row)));
    case DUCKDB_TYPE_TIME_TZ:
      return as_duckdb_writes(duckdb_create_time_tz_value(load<duckdb_time_tz>(data, row)));
    case DUCKDB_TYPE_INTERVAL:
      return as_duckdb_writes(duckdb_create_interval(load<duckdb_interval>(data, row)));
    case DUCKDB_TYPE_BIT: {
      std::string bits(bytes_in(data, row));
      return as_duckdb_writes(duckdb_create_bit({reinterpret_cast<uint8_t*>(bits.data()), bits.size()}));
    }
    default: return {};
  }
}

}  // namespace calve::sql
