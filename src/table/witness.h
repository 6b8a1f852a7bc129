#pragma once

#include <functional>
#include <span>

#include "iceberg/data_file.h"
#include "table/columns.h"

// Writers sort rows and share them out among files. To learn where each went, give the rows labels: a last
// column of numbers, which goes with them but is not written.
namespace calve::table {

// Hears the labels of each file's rows in the file's order. Only the file's location and partition are known
// yet.
using Witness = std::function<Result<>(const iceberg::DataFile& file, std::span<const int64_t> labels)>;

std::shared_ptr<arrow::RecordBatch> with_labels(const arrow::RecordBatch& rows, std::vector<int64_t> labels);
std::shared_ptr<arrow::RecordBatch> without_labels(const arrow::RecordBatch& rows);

// Gives the next rows of `file` as they are to be written. With no witness they have no labels.
Result<Batches> show(const Witness& witness, const iceberg::DataFile& file, Batches batches);

}  // namespace calve::table
