#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "catalog/catalog.h"

// How far a table has read each of its sources. docs/formats.md describes the stored form.
namespace calve::table {

// What became of the records consumed. Each is counted exactly once.
struct Outcomes {
  int64_t rows = 0;
  int64_t dead_letters = 0;
  int64_t null_values = 0;
  int64_t deletes = 0;
  int64_t superseded = 0;  // By a newer change that came first.
  int64_t duplicates = 0;
  int64_t filtered = 0;   // A transform gave no row for them.
  int64_t discarded = 0;  // Dead letters that a user gave up.

  [[nodiscard]] int64_t total() const;
  Outcomes& operator+=(const Outcomes& more);
  bool operator==(const Outcomes&) const = default;
};

// Each, with the name that it is stored under.
constexpr auto outcome_kinds = std::to_array<std::pair<const char*, int64_t Outcomes::*>>({
    {"rows", &Outcomes::rows},
    {"dead-letters", &Outcomes::dead_letters},
    {"null-values", &Outcomes::null_values},
    {"deletes", &Outcomes::deletes},
    {"superseded", &Outcomes::superseded},
    {"duplicates", &Outcomes::duplicates},
    {"discarded", &Outcomes::discarded},
    {"filtered", &Outcomes::filtered},
});

// Rows that Calve has since taken out of the table on purpose.
struct Removals {
  int64_t expired = 0;  // By retention, or to an archive.
  int64_t erased = 0;

  [[nodiscard]] int64_t total() const { return expired + erased; }
  bool operator==(const Removals&) const = default;
};

struct Position {
  int64_t next = 0;    // Everything before it is accounted for.
  int32_t epoch = -1;  // Lets the source prove that what came before is unchanged; -1 if unknown.

  bool operator==(const Position&) const = default;
};

struct PartitionProgress {
  Position position;
  Outcomes outcomes;
  // A rollback has had records before this read again, and dead letters from the first time may remain.
  int64_t undone_end = 0;

  bool operator==(const PartitionProgress&) const = default;
};

// What tells a source from a later one of the same name, such as a cluster id and a topic id.
using Identity = std::map<std::string, std::string>;

struct SourceProgress {
  Identity identity;
  std::map<int32_t, PartitionProgress> partitions;  // One that is absent is at 0.

  bool operator==(const SourceProgress&) const = default;
};

using Sources = std::map<std::string, SourceProgress>;

// A file of dead letters that is accounted for here, but may not be in the dead-letter table yet.
struct DeadLetterFile {
  int64_t sequence = 0;  // Of the commit that listed it.
  std::string location;
  int64_t record_count = 0;
  int64_t size_bytes = 0;

  bool operator==(const DeadLetterFile&) const = default;
};

// Where every partition of every source ended, as seen at or after `time`.
struct Mark {
  Instant time;
  std::map<std::string, std::vector<int64_t>> ends;
};

// A topic's name follows.
constexpr std::string_view topic_source_prefix = "kafka:";
// Records that came by HTTP or from files. Its one partition counts them.
constexpr const char* pushed_source = "pushed";
// The dead letters that have been retried or discarded.
constexpr const char* retries_source = "retries";

struct Progress {
  // The snapshot that committed this record, and its sequence number; 0 if there has been none.
  iceberg::SnapshotId snapshot_id;
  int64_t sequence = 0;
  int64_t restart_sequence = 0;     // Of the last commit that set positions instead of advancing them.
  std::optional<Instant> moved_at;  // When a position last changed. Maintenance repeats the record.
  // Every record that had reached a source by this time is accounted for.
  std::optional<Instant> complete_through;
  Sources sources;
  std::vector<DeadLetterFile> dead_letters;
  int64_t rebuild_sequence = 0;  // Dead letters from before that commit are void.
  Removals removals{};

  [[nodiscard]] PartitionProgress at(const std::string& source, int32_t partition) const;
  [[nodiscard]] Position position(const std::string& source, int32_t partition) const {
    return at(source, partition).position;
  }
  [[nodiscard]] bool covers(const Mark& mark) const;
  [[nodiscard]] Outcomes outcomes() const;
  // Whether it has a source that it can lag behind, or read again.
  [[nodiscard]] bool follows_a_source() const;
  [[nodiscard]] bool follows_a_topic() const;
  // It has gone back, and some partition has yet to come to where it was.
  [[nodiscard]] bool is_reading_again() const;
  // Of the last commit that has changed what the table of dead letters should hold.
  [[nodiscard]] int64_t last_letters_sequence() const {
    return dead_letters.empty() ? rebuild_sequence : dead_letters.back().sequence;
  }
  bool operator==(const Progress&) const = default;
};

constexpr std::string_view progress_key = "calve.progress";
constexpr std::string_view progress_file_key = "calve.progress-file";
constexpr std::string_view complete_through_key = "calve.complete-through";

std::string to_json(const Progress& progress);

// The record in the table's properties; an empty one if there is none.
Result<Progress> read_progress(const iceberg::TableMetadata& table);
// For whoever goes by its complete-through time: one in the future, from a wrong clock, is left out.
Result<Progress> read_progress(const iceberg::TableMetadata& table, Instant now);

// The record in `head`, or in the nearest of its ancestors that has one.
Result<std::optional<Progress>> read_progress_from_history(const catalog::Table& table,
                                                           const iceberg::Snapshot* head);

// Whether another engine has removed the property, of which main's history still has a copy.
bool has_lost_progress(const iceberg::TableMetadata& table);
// The property or that copy. Ingestion must not go by it, since a rollback may have come too.
Result<Progress> read_last_progress(const catalog::Table& table);

// For a table that another may feed. Nothing stops dead letters or an archive when they lose the property, so
// they go by their history until the next commit has restored it.
Result<Progress> read_or_recover_progress(const catalog::Table& table);

// Fails with `needs_decision` if main does not hold the rows that `progress` accounts for, as after
// a rollback. History that has merely expired is no disagreement.
Result<> check_history(const iceberg::TableMetadata& table, const Progress& progress);

// Fails with `needs_decision` if rows of Calve's may have been cherry-picked onto `head` since the record in
// its history, which then falls short of them.
Result<> check_nothing_picked(const iceberg::TableMetadata& table, const iceberg::Snapshot* head);

}  // namespace calve::table
