#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/random.h"
#include "catalog/catalog.h"
#include "iceberg/snapshot_builder.h"
#include "table/progress.h"

namespace calve::table {

// Moves one partition of a source forward, provided that it still stands at `expected`.
struct Advance {
  std::string source;
  int32_t partition = 0;
  int64_t expected = 0;
  Position next;
  Outcomes outcomes;
};

// Sets positions outright, provided that progress has not changed since they were chosen.
struct Restart {
  int64_t expected_sequence = 0;
  Sources sources;          // These replace the sources of the same names.
  bool is_rebuild = false;  // The commit accounts for every record anew.
};

// One atomic change to a table: files, and the progress that they account for.
struct Commit {
  std::string table_uuid;
  iceberg::FileChanges files;
  std::vector<Advance> advances;
  std::map<std::string, Identity> identities;  // What the advanced sources must still be.
  // The last restart when the advances were begun. A later one may have come back to the same offsets.
  std::optional<int64_t> restart_sequence;
  std::optional<Restart> restart;
  // Added to `pushed_source` wherever that stands, so `precondition` must keep the commit from applying
  // twice.
  std::optional<Outcomes> pushed;
  std::vector<DeadLetterFile> dead_letters;        // To list; the committer gives them their sequence.
  int64_t dead_letters_drained = 0;                // Files up to this sequence need be listed no longer.
  std::vector<std::shared_ptr<const Mark>> marks;  // Candidates for the complete-through time.
  bool accepts_any_history = false;
  // The table's last migration when the added rows were made. A later one may have moved their columns.
  std::optional<int64_t> migration;

  // One more guard, asked in each attempt about the version that it builds on.
  std::function<Result<bool>(const catalog::Table&)> precondition;
  // Checked and applied with the snapshot, which will have this sequence number.
  std::function<iceberg::TableChange(int64_t sequence)> extras;
  // Columns and partitioning that change with the snapshot, whose files already have them.
  iceberg::TableChange reshaping;
  // Properties that follow from those of the version that it builds on, such as running counts.
  std::function<iceberg::Properties(const iceberg::TableMetadata&, const iceberg::FileChanges&)> tally;
  iceberg::Properties summary;  // Added to the snapshot's.

  // Files of another table that this commit vouches for, as it does for `dead_letters`.
  std::vector<std::string> promised_files;
  // Another table has vouched for the added files, which keeps orphan removal off them however old they are.
  bool adds_promised_files = false;

  // Added to those of the progress or, where the commit brings other rows back, to `removals_before`.
  Removals removals{};
  std::optional<Removals> removals_before{};
};

// Orphan removal may delete any file that was begun before this time and that the table does not name.
constexpr std::string_view orphan_cutoff_property = "calve.orphan-cutoff-ms";
Instant orphan_cutoff(const iceberg::TableMetadata& table);

// The sequence number of the last commit that dropped or folded columns, rebuilt the table or began an
// erasure; 0 if there has been none.
constexpr std::string_view migration_property = "calve.migration-sequence";
inline int64_t last_migration(const iceberg::TableMetadata& table) {
  return table.number_property(migration_property, 0);
}
// For Commit::extras. Every batch that is under way is then void.
inline iceberg::TableChange mark_migration(int64_t sequence) {
  return {.updates = {iceberg::SetProperties{{{std::string(migration_property), std::to_string(sequence)}}}}};
}

// The progress after `commit`, or nothing if one of its guards does not hold.
std::optional<Progress> apply(Progress progress, const Commit& commit, int64_t sequence);

enum class CommitOutcome {
  applied,
  // A guard does not hold, so the commit is void. That may be its own doing, through an attempt
  // whose answer was lost and whose snapshot has expired, so its files must be left alone.
  superseded,
  // Its files were begun before the orphan cut-off, or their partition spec has been pruned. Write them
  // again.
  too_late,
};

struct Committed {
  CommitOutcome outcome;
  catalog::Table table;  // As it now is.
  Duration exposure{};   // How long another commit could have got ahead of the attempt that settled it.
  bool has_lost_a_race = false;
};

// The only way that Calve adds a snapshot to a table. Not thread-safe.
class Committer {
 public:
  Committer(catalog::Catalog& catalog, catalog::TableName name, Commit commit, Clock& clock, Random& random);

  // Checks the guards against the current table and commits, rebasing over other writers. After a
  // transient failure, `unknown_outcome` included, call it again: however many attempts are made
  // and whenever they land, the commit applies at most once. A table that was dropped, replaced or
  // rolled back is `needs_decision`.
  Result<Committed> run();

  // Calls run() again a few times after a transient failure.
  Result<Committed> run_patiently();

  [[nodiscard]] iceberg::SnapshotId snapshot_id() const { return snapshot_.snapshot_id(); }

  // Gives up. True if no attempt has landed or ever can, so that the added files may be removed.
  bool abandon(storage::ObjectStore& store) { return snapshot_.discard_all(store); }

 private:
  [[nodiscard]] bool is_too_late(const iceberg::TableMetadata& table) const;
  Result<Committed> attempt();
  Result<catalog::Table> send(const catalog::Table& base, Progress progress);

  catalog::Catalog& catalog_;
  catalog::TableName name_;
  Commit commit_;
  Clock& clock_;
  Random& random_;
  iceberg::SnapshotBuilder snapshot_;
};

inline std::optional<iceberg::SnapshotId> head_of(const catalog::Table& table) {
  const iceberg::Snapshot* head = table.metadata->current_snapshot();
  return head != nullptr ? std::optional(head->id) : std::nullopt;
}

// Loads a table that must still be the one with this UUID, or fails with `needs_decision`.
Result<catalog::Table> load_same_table(catalog::Catalog& catalog, const catalog::TableName& name,
                                       const std::string& uuid);

// `outcome` is of reading the files of `version`. If one was missing and the table has changed since, that is
// only a lost race.
template <typename T>
Result<T> unless_overtaken(catalog::Catalog& catalog, const catalog::Table& version, Result<T> outcome) {
  if (outcome || outcome.error().kind != ErrorKind::not_found) return outcome;
  const catalog::Table now = CALVE_TRY(load_same_table(catalog, version.name, version.metadata->uuid));
  if (now.metadata_location != version.metadata_location) outcome.error().kind = ErrorKind::conflict;
  return outcome;
}

}  // namespace calve::table
