#pragma once

#include <optional>
#include <string>
#include <vector>

#include "service/config.h"
#include "service/finding.h"
#include "service/schema_files.h"

namespace calve::service {

struct CheckRequest {
  std::optional<catalog::TableName> table;  // Nothing: all of them.
  int64_t sample_size = 0;                  // For each table.
  std::optional<SchemaSource> candidate;
};

// Tries the warehouse, each cluster and each table as `run` would, and says what it would change.
// It changes nothing.
Result<std::vector<Finding>> check(const Config& given, const CheckRequest& request = {});

}  // namespace calve::service
