#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/catalog.h"

// What a model's rows were computed from. It commits with them. docs/formats.md describes the stored form.
namespace calve::models {

constexpr std::string_view state_property = "calve.model";

struct InputState {
  catalog::TableName table;
  std::string uuid;
  std::optional<iceberg::SnapshotId> snapshot_id;  // Nothing: it had never been written.
  std::string columns;                             // A fingerprint of those that the SQL may read.

  bool operator==(const InputState&) const = default;
};

struct State {
  int64_t sequence = 0;  // Of the commit that wrote it.
  std::string fingerprint;
  std::vector<InputState> inputs;
  std::vector<std::string> columns;  // The model's own. Another engine may have added more.
};

std::string to_json(const State& state);
Result<std::optional<State>> read_state(const iceberg::TableMetadata& table);

// Whether the table still has the rows that the state accounts for, which a rollback would change.
Result<bool> still_holds(const State& state, const iceberg::TableMetadata& table);

// Whether the table is the same one, and nothing but compaction has happened to it since.
bool has_same_rows(const InputState& input, const iceberg::TableMetadata& table);

}  // namespace calve::models
