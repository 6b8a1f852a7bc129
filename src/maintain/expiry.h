#pragma once

#include "maintain/live_files.h"
#include "maintain/policy.h"

namespace calve::maintain {

// What a table's metadata can do without at some time, and the history tags that it is to gain first.
struct Expiry {
  static Expiry plan(const iceberg::TableMetadata& table, const Policy& policy, Instant now);

  [[nodiscard]] bool is_empty() const { return change.updates.empty(); }

  iceberg::TableChange change;  // It asserts every ref.
  control::Disposal disposal;
  std::string to_do;  // "expire 3 snapshots"
  std::string done;   // "expired 3 snapshots"
  // Each commit rewrites all the metadata, so a little waits until there is more.
  bool is_worth_a_commit = false;
};

// Plans from the latest version and commits. It deletes nothing, but records what may go after the grace
// period.
Result<std::string> expire(const catalog::Table& table, const Options& options, Environment environment);

// Partition specs that no snapshot has files of. The inventory is of `table`.
Result<std::vector<int32_t>> find_unused_specs(const catalog::Table& table, const Inventory& inventory);
Result<std::string> prune_specs(const catalog::Table& table, std::vector<int32_t> spec_ids,
                                Environment environment);

}  // namespace calve::maintain
