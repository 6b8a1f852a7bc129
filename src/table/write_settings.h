#pragma once

#include <optional>
#include <string>
#include <vector>

#include <arrow/util/type_fwd.h>

#include "iceberg/table_metadata.h"
#include "table/parquet_schema.h"

namespace calve::table {

constexpr std::string_view target_file_size_property = "write.target-file-size-bytes";
constexpr int64_t target_file_bytes_usual = 256 << 20;

// How much a manifest says about one column.
struct MetricsMode {
  enum class Level { none, size, counts, bounds };

  Level level = Level::bounds;
  size_t bound_length_max = 16;  // In code points for a string, and in bytes for binary.
};

// What a table's properties and schema say about its new files.
struct WriteSettings {
  // A property with a value that makes no sense is `invalid`.
  static Result<WriteSettings> of(const iceberg::TableMetadata& table, const iceberg::PartitionSpec& spec) {
    return of(table, spec, table.schema().fields);
  }
  // For files with other columns than the table's.
  static Result<WriteSettings> of(const iceberg::TableMetadata& table, const iceberg::PartitionSpec& spec,
                                  const std::vector<iceberg::Field>& fields);

  std::shared_ptr<arrow::Schema> arrow_schema;
  ParquetSchema parquet_schema;
  std::vector<MetricsMode> metrics_modes;  // For each leaf.
  arrow::Compression::type codec = arrow::Compression::ZSTD;
  std::optional<int> compression_level;
  int64_t file_bytes_target = 0;
  std::string data_folder;
};

// Fails as WriteSettings::of() would for any table with these properties.
Result<> check_write_properties(const iceberg::Properties& properties);

}  // namespace calve::table
