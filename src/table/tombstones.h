#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "iceberg/table_change.h"
#include "iceberg/table_metadata.h"

// What a keyed table remembers of rows that are gone, so that no late change brings one back. docs/formats.md
// describes the stored form.
namespace calve::table {

struct TombstoneFile {
  std::string location;
  int64_t record_count = 0;
  int64_t size_bytes = 0;
  Instant newest;           // When its last tombstone was made. It rises along the list.
  int32_t level = 0;        // How often its tombstones have been merged.
  bool holds_rows = false;  // Those of keys that have changed, until the new key takes them over.
  bool has_orders = true;   // Otherwise they are from another `order_by`.
  int64_t since = 0;        // The sequence number from which it has been listed; 0 if that is not known.

  bool operator==(const TombstoneFile&) const = default;
};

// A file that has been merged, spent or forgotten, and is kept in case the table is rolled back.
struct FormerFile {
  TombstoneFile file;
  int64_t until = 0;  // The first sequence number at which it was no longer listed.
  std::string ordered_by;

  bool operator==(const FormerFile&) const = default;
};

struct Tombstones {
  std::vector<TombstoneFile> files;  // Oldest first.
  std::string ordered_by;            // What their order values are of.
  // Those made up to this time may have been forgotten.
  std::optional<Instant> forgotten_through;
  std::string truncation;  // The order value of the latest; empty if there has been none.
  // What `truncation` was before each of the last commits that changed it, by their sequence numbers.
  std::map<int64_t, std::string> earlier_truncations;
  // By topic and partition: the key of the last change, if that was a delete that came too late to count. The
  // null value that follows it must not count either.
  using VoidDeletes = std::map<std::pair<std::string, int32_t>, std::string>;
  VoidDeletes void_deletes;
  std::map<int64_t, VoidDeletes> earlier_void_deletes;  // As `earlier_truncations`.

  std::vector<FormerFile> former;
  std::string former_list;  // A file with more of them; empty if there is none.
  // No file is missing for a snapshot from this sequence number on. If empty, that holds from the next
  // change.
  std::optional<int64_t> restorable_from = 0;

  [[nodiscard]] bool has_former_keys() const {
    return !former.empty() || !former_list.empty() || !earlier_void_deletes.empty();
  }
  // Snapshots before `sequence` give up their keys, and their files become orphans.
  void forget_former(int64_t sequence);
  // Empty, too, if that was too long ago.
  [[nodiscard]] const std::string& truncation_at(int64_t sequence) const;
  [[nodiscard]] const VoidDeletes& void_deletes_at(int64_t sequence) const;

  bool operator==(const Tombstones&) const = default;
};

// `ordered_by` has the columns' names and, if those were known, their ids, each after a '#'.
inline bool is_same_order(const std::string& earlier, const std::string& later) {
  return later == earlier || later.starts_with(earlier + '#');
}

constexpr std::string_view tombstones_property = "calve.tombstones";

// Other engines leave a folder whose name begins with "_" alone when they remove orphans.
inline std::string tombstone_folder(const iceberg::TableMetadata& table) {
  return table.location + "/_tombstones";
}

std::string to_json(const Tombstones& tombstones);
// For the commit with this sequence number. Each file that it lets go becomes a former one.
iceberg::SetProperties replace_tombstones(const Tombstones& before, Tombstones after, int64_t sequence);
Result<Tombstones> read_tombstones(const iceberg::TableMetadata& table);

// The contents of a `former_list`.
std::string to_json(const std::vector<FormerFile>& former);
Result<std::vector<FormerFile>> parse_former_list(std::string_view text);

}  // namespace calve::table
