#pragma once

#include <string>
#include <vector>

#include "iceberg/table_metadata.h"

// The list of files in which a table keeps its idempotency keys. docs/formats.md describes the stored form.
namespace calve::table {

constexpr std::string_view key_files_property = "calve.idempotency-keys";

inline std::string key_folder(const iceberg::TableMetadata& table) {
  return table.location + "/_idempotency";
}

struct KeyFile {
  [[nodiscard]] std::string location(const iceberg::TableMetadata& table) const {
    return fmt::format("{}/{}.keys", key_folder(table), id);
  }
  bool operator==(const KeyFile&) const = default;

  std::string id;  // A UUID of version 7.
  int64_t key_count = 0;
  int64_t size_bytes = 0;
  int32_t level = 0;   // How often its keys have been merged.
  Instant expires_at;  // When the last of them does.
};

std::string to_json(std::span<const KeyFile> files);
Result<std::vector<KeyFile>> read_key_files(const iceberg::TableMetadata& table);

}  // namespace calve::table
