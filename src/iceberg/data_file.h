#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "iceberg/schema.h"
#include "iceberg/value.h"

namespace calve::iceberg {

// What is known of one primitive column in one file.
struct ColumnMetrics {
  FieldId id;
  std::optional<int64_t> size_bytes;
  std::optional<int64_t> value_count;  // Includes nulls and NaNs.
  std::optional<int64_t> null_count;
  std::optional<int64_t> nan_count;
  // In the specification's single-value serialization.
  std::optional<std::string> lower_bound;
  std::optional<std::string> upper_bound;

  bool operator==(const ColumnMetrics&) const = default;
};

enum class FileContent { data = 0, position_deletes = 1, equality_deletes = 2 };

// A data or delete file, as a manifest describes it.
struct DataFile {
  FileContent content = FileContent::data;
  std::string location;
  std::string format = "PARQUET";
  int32_t spec_id = 0;
  std::vector<Value> partition;  // One for each field of the spec.
  int64_t record_count = 0;
  int64_t size_bytes = 0;
  std::vector<ColumnMetrics> metrics;  // Sorted by id.
  std::vector<int64_t> split_offsets;
  std::vector<FieldId> equality_ids;
  std::optional<int32_t> sort_order_id;
  std::optional<std::string> referenced_data_file;
  std::optional<std::string> key_metadata;
  // From version 3: the id of a data file's first row, once a commit has given it one.
  std::optional<int64_t> first_row_id;
  // From version 3: where a deletion vector lies in its file.
  std::optional<int64_t> content_offset;
  std::optional<int64_t> content_bytes;

  [[nodiscard]] bool is_deletion_vector() const {
    return content == FileContent::position_deletes && format == "PUFFIN";
  }
  // What tells it from a table's other files. Deletion vectors may share a location.
  [[nodiscard]] std::string identity() const {
    return is_deletion_vector() ? location + '\0' + referenced_data_file.value_or("") : location;
  }
  bool operator==(const DataFile&) const = default;
};

}  // namespace calve::iceberg
