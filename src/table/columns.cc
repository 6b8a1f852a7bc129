#include "table/columns.h"

#include <cmath>
#include <limits>

#include <arrow/api.h>
#include <arrow/extension_type.h>

#include <arrow/compute/api_vector.h>

#include <arrow/array/concatenate.h>
#include "table/arrow_result.h"
#include "table/arrow_schema.h"

namespace calve::table {
namespace {

using iceberg::Int128;
using iceberg::TypeId;
using iceberg::Value;

template <typename Number>
void append_number(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

template <typename Number>
Number number_at(const arrow::Array& array, int64_t row) {
  Number number{};
  bytes_at(array, row).copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

arrow::Result<std::shared_ptr<arrow::Scalar>> to_scalar(const Value& value, const iceberg::Type& type) {
  const auto arrow_type = to_arrow(type);
  switch (type.id) {
    case TypeId::boolean: return arrow::MakeScalar(std::get<bool>(value));
    case TypeId::int32:
    case TypeId::date: return arrow::MakeScalar(arrow_type, static_cast<int32_t>(std::get<int64_t>(value)));
    case TypeId::float32: return arrow::MakeScalar(static_cast<float>(std::get<double>(value)));
    case TypeId::float64: return arrow::MakeScalar(std::get<double>(value));
    case TypeId::decimal: {
      const Int128 unscaled = std::get<Int128>(value);
      return arrow::MakeScalar(arrow_type, arrow::Decimal128(static_cast<int64_t>(unscaled >> 64),
                                                             static_cast<uint64_t>(unscaled)));
    }
    case TypeId::string:
    case TypeId::uuid:
    case TypeId::fixed:
    case TypeId::binary:
      return arrow::MakeScalar(type.id == TypeId::uuid ? arrow::fixed_size_binary(16) : arrow_type,
                               arrow::Buffer::FromString(std::get<std::string>(value)));
    default: return arrow::MakeScalar(arrow_type, std::get<int64_t>(value));
  }
}

// Parquet's writer refuses a null in a required field even under a null struct, where it means nothing.
void unmask_required_children(arrow::ArrayData& nulls) {
  for (size_t index = 0; index < nulls.child_data.size(); ++index) {
    auto& child = nulls.child_data[index] = nulls.child_data[index]->Copy();
    unmask_required_children(*child);
    if (nulls.type->field(static_cast<int>(index))->nullable()) continue;
    child->buffers[0] = nullptr;
    child->null_count = 0;
  }
}

size_t array_bytes(const arrow::ArrayData& data) {
  size_t bytes = 400;
  for (const auto& buffer : data.buffers) bytes += buffer ? static_cast<size_t>(buffer->capacity()) : 0;
  for (const auto& child : data.child_data) bytes += array_bytes(*child);
  return bytes;
}

}  // namespace

std::optional<ColumnPath> find_column(std::span<const iceberg::Field> fields, iceberg::FieldId id) {
  for (int index = 0; const auto& field : fields) {
    if (field.id == id) return ColumnPath{index};
    if (field.type.id == TypeId::structure) {
      if (auto path = find_column(field.type.fields, id)) {
        path->insert(path->begin(), index);
        return path;
      }
    }
    ++index;
  }
  return std::nullopt;
}

const iceberg::Field& field_at(std::span<const iceberg::Field> fields, const ColumnPath& path) {
  const iceberg::Field* field = &fields[path.front()];
  for (const int index : std::span(path).subspan(1)) field = &field->type.fields[index];
  return *field;
}

Result<std::shared_ptr<arrow::Array>> column_at(const arrow::RecordBatch& batch, const ColumnPath& path) {
  auto column = batch.column(path.front());
  for (const int index : std::span(path).subspan(1)) {
    column = CALVE_TRY(from_arrow(static_cast<const arrow::StructArray&>(*column).GetFlattenedField(index)));
  }
  return column;
}

std::string_view bytes_at(const arrow::Array& array, int64_t row) {
  if (arrow::is_binary_like(array.type_id())) {
    return static_cast<const arrow::BinaryArray&>(array).GetView(row);
  }
  const arrow::ArrayData& data = *array.data();
  const int width = data.type->byte_width();
  return {data.GetValues<char>(1, (data.offset + row) * width), static_cast<size_t>(width)};
}

Value value_at(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return {};
  switch (array.type_id()) {
    case arrow::Type::BOOL: return static_cast<const arrow::BooleanArray&>(array).Value(row);
    case arrow::Type::INT32:
    case arrow::Type::DATE32: return int64_t{number_at<int32_t>(array, row)};
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP: return number_at<int64_t>(array, row);
    case arrow::Type::FLOAT: return double{number_at<float>(array, row)};
    case arrow::Type::DOUBLE: return number_at<double>(array, row);
    case arrow::Type::DECIMAL128: return number_at<Int128>(array, row);
    default: return std::string(bytes_at(array, row));
  }
}

Result<std::shared_ptr<arrow::Array>> repeat(const Value& value, const iceberg::Type& type, int64_t length) {
  if (iceberg::is_null(value)) {
    auto nulls = CALVE_TRY(from_arrow(arrow::MakeArrayOfNull(to_arrow(type), length)))->data()->Copy();
    unmask_required_children(*nulls);
    return arrow::MakeArray(nulls);
  }
  const auto scalar = CALVE_TRY(from_arrow(to_scalar(value, type)));
  auto array = CALVE_TRY(from_arrow(arrow::MakeArrayFromScalar(*scalar, length)));
  return type.id == TypeId::uuid ? arrow::ExtensionType::WrapArray(to_arrow(type), array) : array;
}

size_t memory_bytes_of(const arrow::RecordBatch& batch) {
  size_t bytes = 0;
  for (const auto& column : batch.column_data()) bytes += array_bytes(*column);
  return bytes;
}

Result<std::shared_ptr<arrow::RecordBatch>> take_rows(const arrow::RecordBatch& batch,
                                                      std::span<const int64_t> rows) {
  const arrow::Int64Array indexes(std::ssize(rows), arrow::Buffer::Wrap(rows.data(), rows.size()));
  arrow::ArrayVector columns = batch.columns();
  for (auto& column : columns) {
    column = CALVE_TRY(
        from_arrow(arrow::compute::Take(*column, indexes, arrow::compute::TakeOptions::NoBoundsCheck())));
  }
  return arrow::RecordBatch::Make(batch.schema(), std::ssize(rows), std::move(columns));
}

Result<std::shared_ptr<arrow::RecordBatch>> select_rows(std::shared_ptr<arrow::RecordBatch> batch,
                                                        std::span<const int64_t> rows) {
  if (std::ranges::equal(rows, std::views::iota(int64_t{0}, batch->num_rows()))) return batch;
  // Long runs of neighbours are copied whole.
  constexpr size_t run_length_min = 16;
  const auto runs = rows | std::views::chunk_by([](int64_t row, int64_t next) { return next == row + 1; }) |
                    std::ranges::to<std::vector>();
  if (rows.empty() || runs.size() * run_length_min > rows.size()) return take_rows(*batch, rows);
  arrow::ArrayVector columns = batch->columns();
  for (auto& column : columns) {
    arrow::ArrayVector parts;
    parts.reserve(runs.size());
    for (const auto& run : runs) parts.push_back(column->Slice(run.front(), std::ssize(run)));
    column = CALVE_TRY(from_arrow(arrow::Concatenate(parts)));
  }
  return arrow::RecordBatch::Make(batch->schema(), std::ssize(rows), std::move(columns));
}

void append_bytes_to_key(std::string& key, std::string_view bytes) {
  key += 's';
  append_number(key, static_cast<uint32_t>(bytes.size()));
  key += bytes;
}

void append_to_key(std::string& key, const Value& value) {
  std::visit(
      [&]<typename Held>(const Held& held) {
        if constexpr (std::is_same_v<Held, std::monostate>) {
          key += '0';
        } else if constexpr (std::is_same_v<Held, std::string>) {
          append_bytes_to_key(key, held);
        } else if constexpr (std::is_same_v<Held, double>) {
          key += 'd';
          append_number(key, std::isnan(held) ? std::numeric_limits<double>::quiet_NaN() : held);
        } else {
          key += 'n';
          append_number(key, held);
        }
      },
      value);
}

}  // namespace calve::table
