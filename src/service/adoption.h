#pragma once

#include "service/config.h"
#include "service/finding.h"

namespace calve::service {

struct AdoptionRequest {
  std::vector<catalog::TableName> tables;  // Or routes. Empty: all of the configuration's.
  std::string group;                       // Empty: as each table's history says.
  std::string control_topic;               // Likewise.
  bool adds_columns = false;
  bool dry_run = false;
};

// Takes the configuration's tables over from the Kafka Connect Iceberg sink. If any cannot be, none is.
Result<std::vector<Finding>> adopt(const Config& config, const AdoptionRequest& request);

}  // namespace calve::service
