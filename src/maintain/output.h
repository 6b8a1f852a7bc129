#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "iceberg/data_file.h"
#include "maintain/options.h"
#include "table/columns.h"
#include "table/witness.h"

namespace calve::maintain {

// Turns a stream of rows into large files of a table, in its sort order, with one file open at a time.
// Not thread-safe.
class Output {
 public:
  struct Layout {
    int32_t spec_id = 0;
    // If every row is known to be in one partition. Otherwise they are sorted into theirs.
    std::optional<std::vector<iceberg::Value>> partition;
    int64_t file_bytes = 0;                      // A file ends with the row group that reaches this.
    std::vector<iceberg::Field> extra_fields{};  // Written after the table's own.
    table::Witness witness{};
  };

  // Each file is added to `files` as soon as it is durable, so that the owner can remove it after a failure.
  static Result<std::unique_ptr<Output>> make(const catalog::Table& table, Layout layout,
                                              Environment environment, const std::stop_token& stop,
                                              std::vector<iceberg::DataFile>& files);
  virtual ~Output() = default;

  // The rows have the table's current schema, and then the layout's extras.
  virtual Result<> write(const std::shared_ptr<arrow::RecordBatch>& rows) = 0;
  virtual Result<> close() = 0;
};

}  // namespace calve::maintain
