#pragma once

#include <span>

#include "table/columns.h"
#include "table/scan_plan.h"

// From format version 3 each row has an id for life, and the sequence number of its last change. A file need
// not store either for a row that is new with it.
namespace calve::table {

iceberg::Field row_id_field();
// The two columns, or none before version 3.
std::vector<iceberg::Field> lineage_fields(const iceberg::TableMetadata& table);

// Fills the nulls of any such columns with what the rows, at these positions, inherit from their file.
Result<std::shared_ptr<arrow::RecordBatch>> inherit_lineage(std::shared_ptr<arrow::RecordBatch> rows,
                                                            std::span<const int64_t> positions,
                                                            const FileTask& task);

}  // namespace calve::table
