#pragma once

#include "maintain/options.h"

// For an erasure: what a table no longer has goes at once, whatever its settings would keep.
namespace calve::maintain {

// A manifest lists the files that its snapshot removed, with their bounds. This commits a snapshot whose
// manifests list none.
Result<> forget_removed_files(const catalog::Table& table, Environment environment);

// The table's stored settings, but with no history and no grace period.
Result<Options> keeping_nothing(const catalog::Table& table);

struct Purged {
  int64_t tags = 0;
  int64_t snapshots = 0;
  std::vector<std::string> leftovers;  // A sentence for each thing that may still hold old rows.
};
// Changes nothing.
Result<Purged> plan_purge(const catalog::Table& table);
enum class DeltaLog { current, stopped };  // A table without one counts as current.
// Removes every tag and every snapshot of main but the last, and deletes the files that only they had. A
// Delta log must have been cut down first.
Result<Purged> purge_history(const catalog::Table& table, DeltaLog log, Environment environment);

}  // namespace calve::maintain
