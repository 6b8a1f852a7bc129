#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "table/row_deletes.h"
#include "table/scan_plan.h"

namespace calve::table {

// Live rows of one data file, in the file's order.
struct ScanBatch {
  std::shared_ptr<arrow::RecordBatch> batch;
  std::vector<int64_t> positions;  // Of each row in the file, counting from 0.
};

// The rows of one task. Not thread-safe.
class TaskRows {
 public:
  TaskRows(const FileTask& task, std::unique_ptr<ParquetReader> file, RowDeletes deletes,
           std::shared_ptr<arrow::Schema> schema)
      : task_(&task), file_(std::move(file)), deletes_(std::move(deletes)), schema_(std::move(schema)) {}

  // At least one row and, unless single rows are larger, some megabytes at most. Nothing at the end.
  Result<std::optional<ScanBatch>> next();

 private:
  const FileTask* task_;
  std::unique_ptr<ParquetReader> file_;
  RowDeletes deletes_;
  std::shared_ptr<arrow::Schema> schema_;
};

// Reads the tasks of a plan, in any order and on any threads. A damaged file is `corrupt`.
class ScanReader {
 public:
  // Batches have the schema to_arrow(fields). The fields are the version's or lineage_fields(), in any order;
  // a struct may leave out some of its own, and only the leaves that remain are read. With no fields at all,
  // rows are only counted. `filter` is the plan's. It skips row groups and not rows, so the caller still
  // tests each row.
  ScanReader(Version version, std::vector<iceberg::Field> fields, Predicate filter = {},
             size_t delete_bytes_max = 64 << 20);

  // This reader and the task must outlive the result.
  Result<TaskRows> open(const FileTask& task);

  // Of the rows that no delete takes. Deletes by position alone need no look at the data file.
  Result<roaring::Roaring64Map> live_positions(const FileTask& task);

  [[nodiscard]] int64_t bytes_read() const { return bytes_read_; }

 private:
  Version version_;
  std::vector<iceberg::Field> fields_;
  std::shared_ptr<arrow::Schema> schema_;
  Predicate filter_;
  Result<std::optional<iceberg::NameMapping>> name_mapping_;
  std::atomic<int64_t> bytes_read_ = 0;
  DeleteLoader deletes_;
};

}  // namespace calve::table
