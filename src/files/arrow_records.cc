#include "files/arrow_records.h"

#include <algorithm>

#include <arrow/api.h>
#include <arrow/extension_type.h>
#include <arrow/util/float16.h>

#include "avro/encoder.h"
#include "avro/schema.h"
#include "base/text.h"
#include "files/avro_types.h"
#include "files/grid.h"

namespace calve::files {
namespace {

using Put = std::function<void(avro::Encoder&, int64_t row)>;
using ArrayPointer = std::shared_ptr<arrow::Array>;

// An array's Avro type, and how to write one of its values.
struct Mapping {
  nlohmann::json type;
  Put put;
};

// `put` is given the encoder and the value.
template <typename Array>
Mapping map_values(nlohmann::json type, const ArrayPointer& array, auto put) {
  return {std::move(type),
          [values = std::static_pointer_cast<Array>(array), put](avro::Encoder& out, int64_t row) {
            std::invoke(put, out, values->GetView(row));
          }};
}

template <typename Array>
Mapping map_whole(nlohmann::json type, const ArrayPointer& array, int64_t times = 1, int64_t over = 1) {
  return map_values<Array>(std::move(type), array, [=](avro::Encoder& out, int64_t value) {
    // What overflows is out of any column's range, and stays so.
    out.write_long(__builtin_mul_overflow(value, times, &value) ? INT64_MAX : value / over);
  });
}

void put_little_endian_decimal(avro::Encoder& out, std::string_view bytes) {
  std::array<char, 32> reversed{};
  std::ranges::reverse_copy(bytes, reversed.begin());
  out.write_bytes({reversed.data(), bytes.size()});
}

template <typename Array>
Mapping map_to_decimal(const ArrayPointer& array, int precision, int scale) {
  return map_values<Array>(decimal_type(precision, scale), array, [](avro::Encoder& out, __int128 value) {
    put_little_endian_decimal(out, {reinterpret_cast<const char*>(&value), sizeof value});
  });
}

// Maps one column.
class Mapper {
 public:
  Mapper(int column, bool keeps_nanos, size_t record_bytes_max)
      : column_(column), keeps_nanos_(keeps_nanos), record_bytes_max_(record_bytes_max) {}

  // The type is without its null, and `put` writes the union.
  Result<Mapping> map_nullable(const ArrayPointer& array) {
    if (array->type_id() == arrow::Type::NA) return Mapping{"null", [](avro::Encoder&, int64_t) {}};
    if (array->type_id() == arrow::Type::DICTIONARY)
      return map_dictionary(std::static_pointer_cast<arrow::DictionaryArray>(array));
    if (array->type_id() == arrow::Type::EXTENSION) {
      const auto& extension = static_cast<const arrow::ExtensionArray&>(*array);
      Mapping stored = CALVE_TRY(map_nullable(extension.storage()));
      if (extension.extension_type()->extension_name() == "arrow.uuid") stored.type["logicalType"] = "uuid";
      return stored;
    }
    Mapping value = CALVE_TRY(map(array));
    return Mapping{std::move(value.type),
                   [array, put = std::move(value.put)](avro::Encoder& out, int64_t row) {
                     const bool is_valid = array->IsValid(row);
                     out.write_long(is_valid ? 1 : 0);
                     if (is_valid) put(out, row);
                   }};
  }

 private:
  Result<Mapping> map(const ArrayPointer& array) {
    using arrow::Type;
    using avro::Encoder;
    switch (array->type_id()) {
      case Type::BOOL: return map_values<arrow::BooleanArray>("boolean", array, &Encoder::write_boolean);
      case Type::INT8: return map_values<arrow::Int8Array>("int", array, &Encoder::write_long);
      case Type::UINT8: return map_values<arrow::UInt8Array>("int", array, &Encoder::write_long);
      case Type::INT16: return map_values<arrow::Int16Array>("int", array, &Encoder::write_long);
      case Type::UINT16: return map_values<arrow::UInt16Array>("int", array, &Encoder::write_long);
      case Type::INT32: return map_values<arrow::Int32Array>("int", array, &Encoder::write_long);
      case Type::UINT32: return map_values<arrow::UInt32Array>("long", array, &Encoder::write_long);
      case Type::INT64: return map_values<arrow::Int64Array>("long", array, &Encoder::write_long);
      case Type::UINT64: return map_to_decimal<arrow::UInt64Array>(array, 20, 0);
      case Type::HALF_FLOAT:
        return map_values<arrow::HalfFloatArray>("float", array, [](Encoder& out, uint16_t bits) {
          out.write_float(arrow::util::Float16::FromBits(bits).ToFloat());
        });
      case Type::FLOAT: return map_values<arrow::FloatArray>("float", array, &Encoder::write_float);
      case Type::DOUBLE: return map_values<arrow::DoubleArray>("double", array, &Encoder::write_double);
      case Type::STRING: return map_values<arrow::StringArray>("string", array, &Encoder::write_bytes);
      case Type::LARGE_STRING:
        return map_values<arrow::LargeStringArray>("string", array, &Encoder::write_bytes);
      case Type::STRING_VIEW:
        return map_values<arrow::StringViewArray>("string", array, &Encoder::write_bytes);
      case Type::BINARY: return map_values<arrow::BinaryArray>("bytes", array, &Encoder::write_bytes);
      case Type::LARGE_BINARY:
        return map_values<arrow::LargeBinaryArray>("bytes", array, &Encoder::write_bytes);
      case Type::BINARY_VIEW:
        return map_values<arrow::BinaryViewArray>("bytes", array, &Encoder::write_bytes);
      case Type::FIXED_SIZE_BINARY:
        return map_values<arrow::FixedSizeBinaryArray>(
            {{"type", "fixed"}, {"name", new_name()}, {"size", array->type()->byte_width()}}, array,
            &Encoder::write_fixed);
      case Type::DECIMAL32:
      case Type::DECIMAL64:
      case Type::DECIMAL128:
      case Type::DECIMAL256: {
        const auto& type = static_cast<const arrow::DecimalType&>(*array->type());
        if (type.scale() < 0) break;
        return map_values<arrow::FixedSizeBinaryArray>(
            decimal_type(std::max(type.precision(), type.scale()), type.scale()), array,
            put_little_endian_decimal);
      }
      case Type::DATE32: return map_whole<arrow::Date32Array>(logical_type("int", "date"), array);
      case Type::DATE64:
        return map_whole<arrow::Date64Array>(logical_type("int", "date"), array, 1, 86'400'000);
      case Type::TIME32: return map_time<arrow::Time32Array>(array, "time-micros");
      case Type::TIME64: return map_time<arrow::Time64Array>(array, "time-micros");
      case Type::TIMESTAMP: {
        const bool is_local = static_cast<const arrow::TimestampType&>(*array->type()).timezone().empty();
        return map_time<arrow::TimestampArray>(array,
                                               is_local ? "local-timestamp-micros" : "timestamp-micros");
      }
      case Type::DURATION:
        return map_to_decimal<arrow::DurationArray>(array, 28, 3 * unit_of<arrow::DurationArray>(array));
      case Type::LIST: return map_list<arrow::ListArray>(array);
      case Type::LARGE_LIST: return map_list<arrow::LargeListArray>(array);
      case Type::FIXED_SIZE_LIST: return map_list<arrow::FixedSizeListArray>(array);
      case Type::MAP: return map_map(std::static_pointer_cast<arrow::MapArray>(array));
      case Type::STRUCT: return map_struct(static_cast<const arrow::StructArray&>(*array));
      default: break;
    }
    return fail(ErrorKind::invalid, "its type, {}, has no equal in a table; write the file without it",
                in_quotes(array->type()->ToString()));
  }

  template <typename Array>
  static arrow::TimeUnit::type unit_of(const ArrayPointer& array) {
    return static_cast<const typename Array::TypeClass&>(*array->type()).unit();
  }

  template <typename Array>
  Mapping map_time(const ArrayPointer& array, std::string name) {
    const arrow::TimeUnit::type unit = unit_of<Array>(array);
    if (unit != arrow::TimeUnit::NANO)
      return map_whole<Array>(logical_type("long", name), array, std::array{1'000'000, 1000, 1}[unit]);
    if (!keeps_nanos_) return map_whole<Array>(logical_type("long", name), array, 1, 1000);
    // Avro has no name for a time of day in nanoseconds, but Debezium has.
    if (name == "time-micros")
      return map_whole<Array>({{"type", "long"}, {"connect.name", "io.debezium.time.NanoTime"}}, array);
    return map_whole<Array>(logical_type("long", name.replace(name.rfind('-'), std::string::npos, "-nanos")),
                            array);
  }

  Result<Mapping> map_dictionary(const std::shared_ptr<arrow::DictionaryArray>& array) {
    Mapping entry = CALVE_TRY(map_nullable(array->dictionary()));
    if (entry.type == "null") return entry;
    return Mapping{std::move(entry.type),
                   [array, put = std::move(entry.put)](avro::Encoder& out, int64_t row) {
                     if (array->IsNull(row)) return out.write_long(0);
                     put(out, array->GetValueIndex(row));
                   }};
  }

  // It stops once the record is too large, for the caller to refuse.
  template <typename List>
  Put put_items(std::shared_ptr<List> list, Put put_item) const {
    return [lists = std::move(list), put = std::move(put_item), bytes_max = record_bytes_max_](
               avro::Encoder& out, int64_t row) {
      const int64_t first = lists->value_offset(row);
      const int64_t count = lists->value_length(row);
      out.begin_items(count);
      for (int64_t i = 0; i < count && out.bytes().size() <= bytes_max; ++i) put(out, first + i);
      out.end_items();
    };
  }

  template <typename List>
  Result<Mapping> map_list(const ArrayPointer& array) {
    const auto list = std::static_pointer_cast<List>(array);
    Mapping item = CALVE_TRY(map_nullable(list->values()));
    return Mapping{{{"type", "array"}, {"items", or_null(item.type)}}, put_items(list, std::move(item.put))};
  }

  Result<Mapping> map_map(const std::shared_ptr<arrow::MapArray>& array) {
    // Avro's keys are strings, so other maps become lists of entries.
    if (array->keys()->type_id() != arrow::Type::STRING) return map_list<arrow::ListArray>(array);
    Mapping value = CALVE_TRY(map_nullable(array->items()));
    const auto put_entry = [keys = std::static_pointer_cast<arrow::StringArray>(array->keys()),
                            put = std::move(value.put)](avro::Encoder& out, int64_t entry) {
      out.write_bytes(keys->GetView(entry));
      put(out, entry);
    };
    return Mapping{{{"type", "map"}, {"values", or_null(value.type)}}, put_items(array, put_entry)};
  }

  Result<Mapping> map_struct(const arrow::StructArray& array) {
    nlohmann::json::array_t fields;
    std::vector<Put> puts;
    for (int i = 0; i < array.num_fields(); ++i) {
      Mapping field = CALVE_TRY(map_nullable(array.field(i)));
      fields.push_back(nullable_field(array.type()->field(i)->name(), field.type));
      puts.push_back(std::move(field.put));
    }
    return Mapping{record_type(new_name(), fields), [all = std::move(puts)](avro::Encoder& out, int64_t row) {
                     for (const Put& put : all) put(out, row);
                   }};
  }

  std::string new_name() { return fmt::format("type{}_{}", column_, names_++); }

  int column_;
  bool keeps_nanos_;
  size_t record_bytes_max_;
  int names_ = 0;
};

Result<std::vector<Mapping>> map_columns(const arrow::RecordBatch& batch, const std::set<int>& with_nanos,
                                         size_t record_bytes_max) {
  std::vector<Mapping> mappings;
  for (int i = 0; i < batch.num_columns(); ++i) {
    Mapper mapper(i, with_nanos.contains(i), record_bytes_max);
    mappings.push_back(CALVE_TRY(
        in_context("column " + in_quotes(batch.column_name(i)), mapper.map_nullable(batch.column(i)))));
  }
  return mappings;
}

}  // namespace

Result<std::string> ArrowRecords::avro_schema(const std::shared_ptr<arrow::Schema>& schema) const {
  const auto empty = arrow::RecordBatch::MakeEmpty(schema);
  if (!empty.ok()) return fail(ErrorKind::invalid, "its schema cannot be read: {}", empty.status().message());
  nlohmann::json::array_t fields;
  for (int i = 0; const Mapping& mapping : CALVE_TRY(map_columns(**empty, columns_with_nanos, 0))) {
    fields.push_back(nullable_field(schema->field(i++)->name(), mapping.type));
  }
  std::string json =
      record_type("row", fields).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  // It refuses repeated names and deep nesting.
  CALVE_TRY(avro::Schema::parse(json));
  return json;
}

Result<Records> ArrowRecords::encode(const arrow::RecordBatch& batch, int64_t first_place,
                                     const Options& options) const {
  if (const arrow::Status status = batch.ValidateFull(); !status.ok()) {
    return fail(ErrorKind::invalid, "rows {} to {} are damaged: {}", first_place,
                first_place + batch.num_rows() - 1, printable(status.message()));
  }
  const std::vector<Mapping> mappings =
      CALVE_TRY(map_columns(batch, columns_with_nanos, options.record_bytes_max));
  Records records;
  avro::Encoder out;
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    out.clear();
    for (const Mapping& mapping : mappings) mapping.put(out, row);
    if (out.bytes().size() > options.record_bytes_max) {
      return fail(ErrorKind::invalid, "row {}: it is larger than the limit of {}", first_place + row,
                  format_bytes(options.record_bytes_max));
    }
    records.values.open() += out.bytes();
    records.values.close();
    records.places.push_back(first_place + row);
  }
  return records;
}

}  // namespace calve::files
