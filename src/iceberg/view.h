#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "iceberg/json.h"
#include "iceberg/schema.h"
#include "iceberg/table_metadata.h"

// Views, which Calve keeps for the engines that run them.
namespace calve::iceberg {

struct ViewMetadata {
  struct LogEntry {
    int64_t timestamp_ms = 0;
    int32_t version_id = 0;
  };

  std::string uuid;
  std::string location;
  int32_t current_version_id = 0;
  std::vector<Schema> schemas;
  std::map<int32_t, json::Json> versions;  // By id, as clients gave them.
  std::vector<LogEntry> version_log;
  Properties properties;

  [[nodiscard]] std::string metadata_folder() const;
};

std::string to_json(const ViewMetadata& view);
// Plain or gzipped. Damage is `corrupt`.
Result<ViewMetadata> parse_view_metadata(std::string_view file);

// These take requests of the REST protocol. One that is malformed is `corrupt`, and one that asks for what
// cannot be is `invalid`. An unmet requirement is a `conflict`.
Result<ViewMetadata> define_view(std::string uuid, std::string location, const json::Json& request,
                                 Instant now);
Result<ViewMetadata> change_view(ViewMetadata view, const json::Json& request, Instant now);

}  // namespace calve::iceberg
