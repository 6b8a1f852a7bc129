#include "table/witness.h"

#include <arrow/api.h>

namespace calve::table {

std::shared_ptr<arrow::RecordBatch> with_labels(const arrow::RecordBatch& rows, std::vector<int64_t> labels) {
  const auto column =
      std::make_shared<arrow::Int64Array>(rows.num_rows(), arrow::Buffer::FromVector(std::move(labels)));
  return rows.AddColumn(rows.num_columns(), "", column).ValueOrDie();
}

std::shared_ptr<arrow::RecordBatch> without_labels(const arrow::RecordBatch& rows) {
  return rows.RemoveColumn(rows.num_columns() - 1).ValueOrDie();
}

Result<Batches> show(const Witness& witness, const iceberg::DataFile& file, Batches batches) {
  if (!witness) return batches;
  std::vector<int64_t> labels;
  for (auto& rows : batches) {
    const auto* first = rows->column_data().back()->GetValues<int64_t>(1);
    labels.insert(labels.end(), first, first + rows->num_rows());
    rows = without_labels(*rows);
  }
  return witness(file, labels).transform([&] { return std::move(batches); });
}

}  // namespace calve::table
