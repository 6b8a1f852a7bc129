#pragma once

#include <memory>
#include <span>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/random.h"
#include "catalog/catalog.h"
#include "iceberg/data_file.h"
#include "table/witness.h"

namespace calve::table {

// Turns rows into Parquet files for one version of a table's schema and one partition spec.
// Not thread-safe. After a failure it can only be destroyed, which abandons the files still open.
class DataWriter {
 public:
  // Rows for more partitions than this close files early, which makes more and smaller files.
  static constexpr size_t open_files_max = 64;

  struct Extras {
    std::vector<iceberg::Field> fields;  // Written after the table's own.
    Witness witness;
  };

  DataWriter(catalog::Table table, int32_t spec_id, const Clock& clock, Random& random, Extras extras = {});
  ~DataWriter();

  // Writes the rows now, as one row group in each partition that they touch, and keeps none of them.
  // The batches have the schema to_arrow(table.metadata->schema().fields), and then any extras.
  Result<> write(std::span<const std::shared_ptr<arrow::RecordBatch>> batches);

  // Makes every file durable and describes it.
  Result<std::vector<iceberg::DataFile>> close();

  // An estimate of what the open files' footers and the finished files' descriptions hold.
  [[nodiscard]] size_t memory_bytes() const;

 private:
  class Files;
  // An error if the table cannot be written, which every call then returns.
  Result<std::unique_ptr<Files>> files_;
};

}  // namespace calve::table
