#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/random.h"
#include "catalog/catalog.h"
#include "control/control.h"

namespace calve::maintain {

// What a user has said about a table's upkeep. Policy fills in the rest.
struct Settings {
  std::optional<Duration> quiet_after;
  std::optional<Duration> history;
  std::optional<int64_t> snapshots_max;
  std::optional<Duration> tag_interval;
  std::optional<Duration> tags_kept;
  std::optional<Duration> grace;
  std::optional<Duration> orphan_age;
  std::optional<bool> deletes;
  bool publishes_delta = false;
  bool operator==(const Settings&) const = default;
};

// Rows whose column is further in the past than `age`.
struct AgeLimit {
  Duration age{};
  std::string column = "_ingested_at";
};

struct Archive {
  AgeLimit limit;
  catalog::TableName table;
  std::string location;  // Of its data files. Empty: its own folder.
};

struct Options {
  catalog::TableName name;
  bool runs_in_background = true;
  // Calve makes the table when it is needed, so that its absence is no error.
  bool may_be_absent = false;
  // Nobody has asked for this name, so a table that takes it is left alone unless Calve has made it.
  bool must_be_own = false;
  // For dead letters and archives. A table of that name that it does not feed is someone else's, and is left
  // alone.
  std::optional<catalog::TableName> feeder;
  std::optional<Duration> freshness;  // If Calve feeds it.
  // Nothing: those that the table was last configured with, so that a command run without the configuration
  // cannot expire what the configuration keeps.
  std::optional<Settings> settings;

  std::optional<std::vector<iceberg::PartitionTerm>> partition_by;
  std::optional<std::vector<iceberg::SortTerm>> sort_by;
  iceberg::Properties properties;

  std::optional<AgeLimit> retention;
  std::optional<Archive> archive;
};

// The outside world. All of it is thread-safe, and outlives the work that uses it.
struct Environment {
  catalog::Catalog& catalog;
  control::Control& control;
  Clock& clock;
  Random& random;
  size_t memory_bytes;     // For the rows that a rewrite holds.
  bool is_remote = false;  // Requests are slow and may be paid for, so tables are looked at less often.
};

}  // namespace calve::maintain
