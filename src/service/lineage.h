#pragma once

#include <optional>
#include <string>
#include <vector>

#include "service/config.h"
#include "shape/history.h"
#include "table/progress.h"
#include "table/provenance.h"

namespace calve::service {

// Where a table's rows have come from, by what the table itself says.
struct Lineage {
  struct Input {
    std::string table;
    std::optional<iceberg::SnapshotId> snapshot_id;  // For a model: the one that it was last computed from.
  };

  catalog::TableName name;
  std::string owner;
  std::string description;
  table::Provenance logic;
  table::Progress progress;
  shape::History schemas;
  std::vector<Input> inputs;
};

// The table's, and then those of all that it comes from, each once.
Result<std::vector<Lineage>> read_lineage(const Config& config, const std::string& table);

}  // namespace calve::service
