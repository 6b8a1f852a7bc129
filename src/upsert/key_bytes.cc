#include "upsert/key_bytes.h"

#include <cmath>

#include <arrow/api.h>

#include "base/encoding.h"
#include "decode/big_decimal.h"
#include "decode/scalar.h"
#include "table/arrow_schema.h"
#include "table/columns.h"

namespace calve::upsert {
namespace {

using iceberg::TypeId;

void append_varint(std::string& key, uint64_t number) {
  for (; number >= 0x80; number >>= 7) key += static_cast<char>(number | 0x80);
  key += static_cast<char>(number);
}

void append_integer(std::string& key, int64_t number) {
  key += 'i';
  append_varint(key, (static_cast<uint64_t>(number) << 1) ^ static_cast<uint64_t>(number >> 63));
}

void append_bytes(std::string& key, std::string_view bytes) {
  key += 's';
  append_varint(key, bytes.size());
  key += bytes;
}

void append_real(std::string& key, double number) {
  number =
      std::isnan(number) ? std::numeric_limits<double>::quiet_NaN() : number + 0.0;  // And no negative zero.
  (key += 'd').append(reinterpret_cast<const char*>(&number), sizeof number);
}

void append_struct(std::string& key, const arrow::StructArray& values, const iceberg::Type& type,
                   int64_t row) {
  key += '{';
  for (const auto [index, field] : std::views::enumerate(type.fields)) {
    const arrow::Array& member = *values.field(static_cast<int>(index));
    if (member.IsNull(row)) continue;
    append_varint(key, field.id.value);
    append_key_value(key, member, field.type, row);
  }
  key += '\0';
}

void append_list(std::string& key, const arrow::ListArray& values, const iceberg::Type& type, int64_t row) {
  key += '[';
  append_varint(key, values.value_length(row));
  for (int64_t at = values.value_offset(row); at < values.value_offset(row + 1); ++at) {
    if (values.values()->IsNull(at)) {
      key += '0';
    } else if (type.id == TypeId::map) {
      append_struct(key, static_cast<const arrow::StructArray&>(*values.values()), type, at);
    } else {
      append_key_value(key, *values.values(), type.fields[0].type, at);
    }
  }
}

}  // namespace

void append_key_value(std::string& key, const arrow::Array& values, const iceberg::Type& type, int64_t row) {
  switch (type.id) {
    case TypeId::boolean:
      return append_integer(key, static_cast<const arrow::BooleanArray&>(values).Value(row) ? 1 : 0);
    case TypeId::int32:
    case TypeId::date: return append_integer(key, values.data()->GetValues<int32_t>(1)[row]);
    case TypeId::int64:
    case TypeId::time:
    case TypeId::timestamp:
    case TypeId::timestamptz: return append_integer(key, values.data()->GetValues<int64_t>(1)[row]);
    case TypeId::float32: return append_real(key, values.data()->GetValues<float>(1)[row]);
    case TypeId::float64: return append_real(key, values.data()->GetValues<double>(1)[row]);
    case TypeId::structure:
      return append_struct(key, static_cast<const arrow::StructArray&>(values), type, row);
    case TypeId::list:
    case TypeId::map: return append_list(key, static_cast<const arrow::ListArray&>(values), type, row);
    default: return append_bytes(key, table::bytes_at(values, row));
  }
}

void append_key_nanos(std::string& key, int64_t nanos) {
  if (nanos != 0) append_varint(key += 'n', nanos);
}

bool append_key_from_text(std::string& key, const iceberg::Field& column, std::string_view text) {
  const auto as = decode::ValueType::of(column.type);
  decode::Column value(*table::to_arrow(column));
  decode::JsonNumber number;
  const bool fits =
      decode::set_text(as, value, 0, text) ||
      (number.parse(text) && decode::set_number(as, value, 0, number)) ||
      ((text == "true" || text == "false") && decode::set_boolean(as, value, 0, text == "true"));
  if (fits) append_key_value(key, *arrow::MakeArray(value.finish(1)), column.type, 0);
  return fits;
}

bool append_key_from_bytes(std::string& key, const iceberg::Field& column, std::string_view bytes) {
  const TypeId type = column.type.id;
  if (type == TypeId::binary || type == TypeId::fixed || (type == TypeId::uuid && bytes.size() == 16)) {
    append_bytes(key, bytes);
    return true;
  }
  const bool is_quoted =
      bytes.size() >= 2 && bytes.starts_with('"') && bytes.ends_with('"') && !bytes.contains('\\');
  if (append_key_from_text(key, column, is_quoted ? bytes.substr(1, bytes.size() - 2) : bytes)) return true;
  if ((type != TypeId::int32 && type != TypeId::int64) || (bytes.size() != 4 && bytes.size() != 8))
    return false;
  // Otherwise "abcd" would delete the row 1633837924.
  if (std::ranges::all_of(bytes, [](char byte) { return byte >= ' ' && byte <= '~'; })) return false;
  append_integer(key, static_cast<int64_t>(*decode::parse_big_endian(bytes)));
  return true;
}

}  // namespace calve::upsert
