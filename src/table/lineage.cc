#include "table/lineage.h"

#include <arrow/api.h>

#include "table/arrow_result.h"
#include "table/arrow_schema.h"

namespace calve::table {
namespace {

iceberg::Field last_updated_field() {
  return {iceberg::FieldId{2147483539}, "_last_updated_sequence_number", {iceberg::TypeId::int64}};
}

}  // namespace

iceberg::Field row_id_field() { return {iceberg::FieldId{2147483540}, "_row_id", {iceberg::TypeId::int64}}; }

std::vector<iceberg::Field> lineage_fields(const iceberg::TableMetadata& table) {
  if (!table.is_version_3()) return {};
  return {row_id_field(), last_updated_field()};
}

Result<std::shared_ptr<arrow::RecordBatch>> inherit_lineage(std::shared_ptr<arrow::RecordBatch> rows,
                                                            std::span<const int64_t> positions,
                                                            const FileTask& task) {
  if (!task.file.first_row_id) return rows;
  static const auto row_id = to_arrow(row_id_field());
  static const auto last_updated = to_arrow(last_updated_field());
  for (int index = 0; index < rows->num_columns(); ++index) {
    const auto field = rows->schema()->field(index);
    const bool is_id = field->Equals(row_id, /*check_metadata=*/true);
    if (!is_id && !field->Equals(last_updated, /*check_metadata=*/true)) continue;
    const auto stored = std::static_pointer_cast<arrow::Int64Array>(rows->column(index));
    if (stored->null_count() == 0) continue;
    std::vector<int64_t> values(positions.size());
    for (const auto [row, position] : std::views::enumerate(positions)) {
      values[row] = stored->IsValid(row) ? stored->Value(row)
                    : is_id              ? *task.file.first_row_id + position
                                         : task.data_sequence_number;
    }
    const auto filled =
        std::make_shared<arrow::Int64Array>(rows->num_rows(), arrow::Buffer::FromVector(std::move(values)));
    rows = CALVE_TRY(from_arrow(rows->SetColumn(index, field, filled)));
  }
  return rows;
}

}  // namespace calve::table
