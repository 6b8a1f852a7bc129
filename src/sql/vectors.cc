#include "sql/vectors.h"

#include <algorithm>
#include <cstring>

#include <arrow/api.h>
#include <arrow/util/bitmap_ops.h>

#include "base/text.h"
#include "table/arrow_result.h"
#include "table/columns.h"

namespace calve::sql {
namespace {

using iceberg::Type;
using iceberg::TypeId;

DuckType struct_type(const Type& type) {
  // DuckDB has no struct without fields. No file can hold one either, so it is always null.
  if (type.fields.empty()) return DuckType(duckdb_create_logical_type(DUCKDB_TYPE_BOOLEAN));
  std::vector<DuckType> owners;
  std::vector<duckdb_logical_type> types;
  std::vector<const char*> names;
  for (const auto& field : type.fields) {
    types.push_back(owners.emplace_back(to_duckdb(field.type)).get());
    names.push_back(field.name.c_str());
  }
  return DuckType(duckdb_create_struct_type(types.data(), names.data(), types.size()));
}

uint8_t* writable_validity(duckdb_vector vector) {
  duckdb_vector_ensure_validity_writable(vector);
  return reinterpret_cast<uint8_t*>(duckdb_vector_get_validity(vector));
}

void fill_decimals(char* out, const Type& type, const arrow::Array& array) {
  // DuckDB keeps the narrowest integer that holds the precision: the low bytes of Arrow's.
  const size_t width = type.precision <= 4 ? 2 : type.precision <= 9 ? 4 : type.precision <= 18 ? 8 : 16;
  for (int64_t row = 0; row < array.length(); ++row) {
    table::bytes_at(array, row).copy(out + (row * width), width);
  }
}

void fill_uuids(char* out, const arrow::Array& array) {
  // A little-endian number, with its top bit flipped so that the signed order is that of the text.
  for (int64_t row = 0; row < array.length(); ++row) {
    out = std::ranges::reverse_copy(table::bytes_at(array, row), out).out;
    out[-1] = static_cast<char>(out[-1] ^ 0x80);
  }
}

Result<> fill_struct(duckdb_vector vector, const Type& type, const Type& read,
                     const arrow::StructArray& array) {
  int read_index = 0;
  for (idx_t index = 0; index < type.fields.size(); ++index) {
    duckdb_vector child = duckdb_struct_vector_get_child(vector, index);
    if (read_index == std::ssize(read.fields) || read.fields[read_index].id != type.fields[index].id) {
      fill_with_nulls(child, type.fields[index].type, array.length());
      continue;
    }
    // DuckDB needs the fields of a null struct to be null themselves.
    const auto values = CALVE_TRY(table::from_arrow(array.GetFlattenedField(read_index)));
    CALVE_TRY(fill_vector(child, type.fields[index].type, read.fields[read_index++].type, *values));
  }
  return {};
}

// To both, a map is a list of structs of a key and a value.
Result<> fill_list(duckdb_vector vector, const Type& type, const Type& read, const arrow::ListArray& array) {
  const int32_t first = array.value_offset(0);
  auto* entries = static_cast<duckdb_list_entry*>(duckdb_vector_get_data(vector));
  for (int64_t row = 0; row < array.length(); ++row) {
    entries[row] = {static_cast<uint64_t>(array.value_offset(row) - first),
                    static_cast<uint64_t>(array.value_length(row))};
  }
  const auto elements = array.values()->Slice(first, array.value_offset(array.length()) - first);
  duckdb_list_vector_reserve(vector, elements->length());
  duckdb_list_vector_set_size(vector, elements->length());
  duckdb_vector child = duckdb_list_vector_get_child(vector);
  if (type.id == TypeId::list) return fill_vector(child, type.fields[0].type, read.fields[0].type, *elements);
  return fill_struct(child, type, read, static_cast<const arrow::StructArray&>(*elements));
}

}  // namespace

DuckType to_duckdb(const Type& type) {
  const auto plain = [](duckdb_type id) { return DuckType(duckdb_create_logical_type(id)); };
  switch (type.id) {
    case TypeId::boolean: return plain(DUCKDB_TYPE_BOOLEAN);
    case TypeId::int32: return plain(DUCKDB_TYPE_INTEGER);
    case TypeId::int64: return plain(DUCKDB_TYPE_BIGINT);
    case TypeId::float32: return plain(DUCKDB_TYPE_FLOAT);
    case TypeId::float64: return plain(DUCKDB_TYPE_DOUBLE);
    case TypeId::decimal: return DuckType(duckdb_create_decimal_type(type.precision, type.scale));
    case TypeId::date: return plain(DUCKDB_TYPE_DATE);
    case TypeId::time: return plain(DUCKDB_TYPE_TIME);
    case TypeId::timestamp: return plain(DUCKDB_TYPE_TIMESTAMP);
    case TypeId::timestamptz: return plain(DUCKDB_TYPE_TIMESTAMP_TZ);
    case TypeId::string: return plain(DUCKDB_TYPE_VARCHAR);
    case TypeId::uuid: return plain(DUCKDB_TYPE_UUID);
    case TypeId::fixed:
    case TypeId::binary: return plain(DUCKDB_TYPE_BLOB);
    case TypeId::structure: return struct_type(type);
    case TypeId::list: return DuckType(duckdb_create_list_type(to_duckdb(type.fields[0].type).get()));
    case TypeId::map:
      return DuckType(
          duckdb_create_map_type(to_duckdb(type.fields[0].type).get(), to_duckdb(type.fields[1].type).get()));
  }
  broken_invariant("a type without a DuckDB form");
}

void add_result_columns(duckdb_bind_info info, std::span<const iceberg::Field> fields) {
  std::set<std::string> taken;
  for (const iceberg::Field& field : fields) {
    std::string name = field.name;
    for (int number = 1; !taken.insert(fold_case(name)).second; ++number)
      name = fmt::format("{}_{}", field.name, number);
    duckdb_bind_add_result_column(info, name.c_str(), to_duckdb(field.type).get());
  }
}

Result<> fill_vector(duckdb_vector vector, const Type& type, const Type& read, const arrow::Array& array) {
  const int64_t length = array.length();
  if (length == 0) return {};
  if (array.null_count() > 0) {
    arrow::internal::CopyBitmap(array.null_bitmap_data(), array.offset(), length, writable_validity(vector),
                                0);
  }
  auto* out = static_cast<char*>(duckdb_vector_get_data(vector));
  switch (type.id) {
    case TypeId::structure:
      return fill_struct(vector, type, read, static_cast<const arrow::StructArray&>(array));
    case TypeId::list:
    case TypeId::map: return fill_list(vector, type, read, static_cast<const arrow::ListArray&>(array));
    case TypeId::boolean:
      for (int64_t row = 0; row < length; ++row) {
        out[row] = static_cast<const arrow::BooleanArray&>(array).Value(row) ? 1 : 0;
      }
      break;
    case TypeId::decimal: fill_decimals(out, type, array); break;
    case TypeId::uuid: fill_uuids(out, array); break;
    case TypeId::string:
    case TypeId::fixed:
    case TypeId::binary:
      for (int64_t row = 0; row < length; ++row) {
        if (array.IsNull(row)) continue;
        const std::string_view bytes = table::bytes_at(array, row);
        duckdb_vector_assign_string_element_len(vector, row, bytes.data(), bytes.size());
      }
      break;
    default: {
      const std::string_view first = table::bytes_at(array, 0);
      std::memcpy(out, first.data(), first.size() * length);
    }
  }
  return {};
}

void fill_with_nulls(duckdb_vector vector, const Type& type, int64_t length) {
  arrow::bit_util::SetBitsTo(writable_validity(vector), 0, length, false);
  for (idx_t index = 0; type.id == TypeId::structure && index < type.fields.size(); ++index) {
    fill_with_nulls(duckdb_struct_vector_get_child(vector, index), type.fields[index].type, length);
  }
}

}  // namespace calve::sql
