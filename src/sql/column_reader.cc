#include "sql/column_reader.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/clock.h"
#include "iceberg/value.h"

namespace calve::sql {
namespace {

using iceberg::Int128;
using iceberg::TypeId;

std::optional<TypeId> plain_type_of(duckdb_type id) {
  switch (id) {
    case DUCKDB_TYPE_BOOLEAN: return TypeId::boolean;
    case DUCKDB_TYPE_SQLNULL:
    case DUCKDB_TYPE_TINYINT:
    case DUCKDB_TYPE_UTINYINT:
    case DUCKDB_TYPE_SMALLINT:
    case DUCKDB_TYPE_USMALLINT:
    case DUCKDB_TYPE_INTEGER: return TypeId::int32;
    case DUCKDB_TYPE_UINTEGER:
    case DUCKDB_TYPE_BIGINT:
    case DUCKDB_TYPE_HUGEINT: return TypeId::int64;  // Every sum of whole numbers is a HUGEINT.
    case DUCKDB_TYPE_FLOAT: return TypeId::float32;
    case DUCKDB_TYPE_DOUBLE: return TypeId::float64;
    case DUCKDB_TYPE_DATE: return TypeId::date;
    case DUCKDB_TYPE_TIME: return TypeId::time;
    case DUCKDB_TYPE_TIMESTAMP_S:
    case DUCKDB_TYPE_TIMESTAMP_MS:
    case DUCKDB_TYPE_TIMESTAMP: return TypeId::timestamp;
    case DUCKDB_TYPE_TIMESTAMP_TZ: return TypeId::timestamptz;
    case DUCKDB_TYPE_VARCHAR:
    case DUCKDB_TYPE_ENUM: return TypeId::string;
    case DUCKDB_TYPE_BLOB: return TypeId::binary;
    case DUCKDB_TYPE_UUID: return TypeId::uuid;
    default: return std::nullopt;
  }
}

// Any of DuckDB's types that are stored as whole numbers.
Int128 whole_at(duckdb_type storage, const void* data, idx_t index) {
  switch (storage) {
    case DUCKDB_TYPE_TINYINT: return static_cast<const int8_t*>(data)[index];
    case DUCKDB_TYPE_UTINYINT: return static_cast<const uint8_t*>(data)[index];
    case DUCKDB_TYPE_SMALLINT: return static_cast<const int16_t*>(data)[index];
    case DUCKDB_TYPE_USMALLINT: return static_cast<const uint16_t*>(data)[index];
    case DUCKDB_TYPE_DATE:
    case DUCKDB_TYPE_INTEGER: return static_cast<const int32_t*>(data)[index];
    case DUCKDB_TYPE_UINTEGER: return static_cast<const uint32_t*>(data)[index];
    case DUCKDB_TYPE_UBIGINT: return static_cast<const uint64_t*>(data)[index];
    case DUCKDB_TYPE_UUID:
    case DUCKDB_TYPE_HUGEINT: return std::bit_cast<Int128>(static_cast<const duckdb_hugeint*>(data)[index]);
    default: return static_cast<const int64_t*>(data)[index];
  }
}

std::string_view text_at(void* data, idx_t index) {
  duckdb_string_t* text = static_cast<duckdb_string_t*>(data) + index;
  return {duckdb_string_t_data(text), duckdb_string_t_length(*text)};
}

// DuckDB's infinities are the ends of the range.
template <typename Number>
bool is_within(Int128 value, bool has_infinities) {
  const Int128 highest = std::numeric_limits<Number>::max();
  return has_infinities ? value < highest && value > -highest : value <= highest && value >= -highest - 1;
}

}  // namespace

Result<> ColumnReader::add_child(const DuckType& type, std::string name) {
  const ColumnReader& child = children_.emplace_back(CALVE_TRY(make(type.get())));
  type_.fields.push_back({.name = std::move(name), .type = child.type_});
  return {};
}

Result<ColumnReader> ColumnReader::make(duckdb_logical_type type) {
  ColumnReader reader;
  reader.storage_ = reader.id_ = duckdb_get_type_id(type);
  if (const std::optional<TypeId> plain = plain_type_of(reader.id_)) {
    reader.type_ = {*plain};
    if (reader.id_ != DUCKDB_TYPE_ENUM) return reader;
    reader.storage_ = duckdb_enum_internal_type(type);
    for (idx_t index = 0; index < duckdb_enum_dictionary_size(type); ++index)
      reader.symbols_.push_back(take_string(duckdb_enum_dictionary_value(type, index)));
    return reader;
  }
  switch (reader.id_) {
    case DUCKDB_TYPE_UBIGINT: reader.type_ = iceberg::decimal_of(20, 0); break;
    case DUCKDB_TYPE_DECIMAL:
      reader.type_ = iceberg::decimal_of(duckdb_decimal_width(type), duckdb_decimal_scale(type));
      reader.storage_ = duckdb_decimal_internal_type(type);
      break;
    case DUCKDB_TYPE_STRUCT:
      reader.type_ = {TypeId::structure};
      for (idx_t index = 0; index < duckdb_struct_type_child_count(type); ++index) {
        CALVE_TRY(reader.add_child(DuckType(duckdb_struct_type_child_type(type, index)),
                                   take_string(duckdb_struct_type_child_name(type, index))));
      }
      break;
    case DUCKDB_TYPE_ARRAY:
      reader.array_size_ = duckdb_array_type_array_size(type);
      CALVE_TRY(reader.add_child(DuckType(duckdb_array_type_child_type(type)), ""));
      reader.type_ = iceberg::list_of(reader.children_[0].type_);
      break;
    case DUCKDB_TYPE_LIST:
      CALVE_TRY(reader.add_child(DuckType(duckdb_list_type_child_type(type)), ""));
      reader.type_ = iceberg::list_of(reader.children_[0].type_);
      break;
    case DUCKDB_TYPE_MAP: {
      // To both, a map is a list of structs of a key and a value.
      CALVE_TRY(reader.add_child(DuckType(duckdb_list_type_child_type(type)), ""));
      const std::vector<iceberg::Field>& entry = reader.children_[0].type_.fields;
      reader.type_ = iceberg::map_of(entry[0].type, entry[1].type);
      break;
    }
    case DUCKDB_TYPE_INTERVAL:
      return fail(ErrorKind::invalid, "Iceberg has no intervals; epoch(...) gives one in seconds");
    default: return fail(ErrorKind::invalid, "Iceberg has no such type; cast it, as with ::varchar");
  }
  return reader;
}

Result<> ColumnReader::copy_fields(duckdb_vector vector, idx_t first, idx_t count, decode::Column& column,
                                   int64_t row) const {
  for (idx_t index = 0; index < children_.size(); ++index) {
    CALVE_TRY(children_[index].copy(duckdb_struct_vector_get_child(vector, index), first, count,
                                    column.child(index), row));
  }
  return {};
}

Result<> ColumnReader::copy_elements(duckdb_vector elements, duckdb_list_entry range, decode::Column& column,
                                     int64_t row) const {
  const int64_t begin = column.next_element();
  CALVE_TRY(children_[0].copy(elements, range.offset, range.length, column.child(0), begin));
  column.set_list(row, begin + static_cast<int64_t>(range.length));
  return {};
}

Result<> ColumnReader::copy(duckdb_vector vector, idx_t first, idx_t count, decode::Column& column,
                            int64_t row) const {
  if (id_ == DUCKDB_TYPE_SQLNULL) return {};
  void* data = duckdb_vector_get_data(vector);
  const uint64_t* validity = duckdb_vector_get_validity(vector);
  const auto each = [&](auto set) -> Result<> {
    for (idx_t index = first; index < first + count; ++index) {
      if (validity != nullptr && ((validity[index / 64] >> (index % 64)) & 1U) == 0) continue;
      const int64_t at = row + static_cast<int64_t>(index - first);
      if constexpr (std::is_void_v<decltype(set(index, at))>) {
        set(index, at);
      } else {
        CALVE_TRY(set(index, at));
      }
    }
    return {};
  };
  const auto as_stored = [&]<typename Value>(Value) {
    return each([&](idx_t index, int64_t at) { column.set(at, static_cast<const Value*>(data)[index]); });
  };
  const auto as_whole = [&]<typename Value>(Value unit, bool has_infinities) {
    return each([&](idx_t index, int64_t at) -> Result<> {
      const Int128 value = whole_at(storage_, data, index) * unit;
      if (!is_within<Value>(value, has_infinities)) [[unlikely]] {
        return fail(ErrorKind::invalid, "{}",
                    has_infinities ? "a time is infinite" : "a number has over 64 bits; cast it to decimal");
      }
      if (id_ == DUCKDB_TYPE_TIME && value >= Duration(24h).count())
        return fail(ErrorKind::invalid, "a time of day is 24:00");
      column.set(at, static_cast<Value>(value));
      return {};
    });
  };

  switch (type_.id) {
    case TypeId::boolean: return as_stored(bool{});
    case TypeId::float32: return as_stored(float{});
    case TypeId::float64: return as_stored(double{});
    case TypeId::int32: return as_whole(int32_t{1}, false);
    case TypeId::date: return as_whole(int32_t{1}, true);
    case TypeId::time:
    case TypeId::int64: return id_ == DUCKDB_TYPE_BIGINT ? as_stored(int64_t{}) : as_whole(int64_t{1}, false);
    case TypeId::timestamptz:
    case TypeId::timestamp:
      return as_whole(int64_t{id_ == DUCKDB_TYPE_TIMESTAMP_S    ? 1'000'000
                              : id_ == DUCKDB_TYPE_TIMESTAMP_MS ? 1000
                                                                : 1},
                      true);
    case TypeId::decimal:
      return each([&](idx_t index, int64_t at) { column.set(at, whole_at(storage_, data, index)); });
    case TypeId::uuid:
      return each([&](idx_t index, int64_t at) {
        auto bytes = std::bit_cast<std::array<char, 16>>(whole_at(storage_, data, index));
        std::ranges::reverse(bytes);
        bytes[0] = static_cast<char>(bytes[0] ^ 0x80);
        column.set_fixed(at, {bytes.data(), bytes.size()});
      });
    case TypeId::structure:
      CALVE_TRY(each([&](idx_t, int64_t at) { column.set_struct(at); }));
      return copy_fields(vector, first, count, column, row);
    case TypeId::list:
    case TypeId::map:
      return each([&](idx_t index, int64_t at) {
        return id_ == DUCKDB_TYPE_ARRAY
                   ? copy_elements(duckdb_array_vector_get_child(vector), {index * array_size_, array_size_},
                                   column, at)
                   : copy_elements(duckdb_list_vector_get_child(vector),
                                   static_cast<const duckdb_list_entry*>(data)[index], column, at);
      });
    default:
      return each([&](idx_t index, int64_t at) {
        column.set_bytes(at, id_ == DUCKDB_TYPE_ENUM
                                 ? symbols_[static_cast<size_t>(whole_at(storage_, data, index))]
                                 : text_at(data, index));
      });
  }
}

size_t ColumnReader::weigh(duckdb_vector vector, idx_t count) const {
  size_t bytes = count * 8;
  if (id_ == DUCKDB_TYPE_VARCHAR || id_ == DUCKDB_TYPE_BLOB) {
    const auto* texts = static_cast<const duckdb_string_t*>(duckdb_vector_get_data(vector));
    const uint64_t* validity = duckdb_vector_get_validity(vector);
    for (idx_t index = 0; index < count; ++index) {
      if (validity == nullptr || ((validity[index / 64] >> (index % 64)) & 1U) != 0)
        bytes += texts[index].value.inlined.length;  // NOLINT(*-union-access): both members begin with it
    }
  } else if (id_ == DUCKDB_TYPE_STRUCT) {
    for (idx_t index = 0; index < children_.size(); ++index)
      bytes += children_[index].weigh(duckdb_struct_vector_get_child(vector, index), count);
  } else if (id_ == DUCKDB_TYPE_ARRAY) {
    bytes += children_[0].weigh(duckdb_array_vector_get_child(vector), count * array_size_);
  } else if (!children_.empty()) {
    bytes += children_[0].weigh(duckdb_list_vector_get_child(vector), duckdb_list_vector_get_size(vector));
  }
  return bytes;
}

}  // namespace calve::sql
