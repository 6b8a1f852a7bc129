#pragma once

#include <memory>
#include <vector>

#include <arrow/type_fwd.h>

#include "files/arrow_file.h"
#include "files/options.h"

namespace calve::files {

// A Parquet or ORC file, read once. Not thread-safe. Call it within ArrowFile::guard().
class BatchReader {
 public:
  virtual ~BatchReader() = default;
  // Of all the file's columns.
  [[nodiscard]] virtual std::shared_ptr<arrow::Schema> schema() const = 0;
  [[nodiscard]] virtual int64_t rows() const = 0;
  // Before the first batch, it can be limited to one column.
  virtual void select(int column) = 0;
  // At most about that many rows, or null at the end.
  virtual Result<std::shared_ptr<arrow::RecordBatch>> next(int64_t rows_wanted) = 0;
};

// Old writers' timestamps span more years than 64 bits of nanoseconds do, so their unit can be chosen.
Result<std::unique_ptr<BatchReader>> open_parquet(const std::shared_ptr<ArrowFile>& file,
                                                  arrow::TimeUnit::type int96_unit, const Options& options);
Result<std::unique_ptr<BatchReader>> open_orc(const std::shared_ptr<ArrowFile>& file);

}  // namespace calve::files
