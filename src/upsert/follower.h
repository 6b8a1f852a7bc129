#pragma once

#include <map>

#include "table/inventory.h"
#include "table/scan_reader.h"
#include "upsert/changes.h"
#include "upsert/key_index.h"

namespace calve::upsert {

// Keeps an index true to its table, whoever changes that. It compares states and walks no history, so one
// path serves a restart, compaction, another engine's commit and a rollback: files that have gone are
// dropped, and of new ones the key columns are read. Not thread-safe.
class Follower {
 public:
  // The first two must outlive it.
  Follower(KeyIndex& index, const Options& options, Purpose purpose, const Clock& clock)
      : index_(index), options_(options), purpose_(purpose), clock_(clock) {}

  // A new row whose key has a staged change is retired, as its forerunner was. After a failure, call it
  // again.
  Result<> follow(const catalog::Table& table);
  // A table that removes duplicates has only the files indexed that may hold a row within the window of one
  // of `times`, or have lately.
  Result<> cover(std::vector<int64_t> times);
  // What was staged has been committed, as this snapshot, on the version last followed.
  void on_committed(iceberg::SnapshotId snapshot);

  table::Inventory& inventory() { return inventory_; }

 private:
  struct EqualityDeletes {
    std::vector<std::string> files;
    iceberg::Positions rows;
  };

  Result<iceberg::Positions> deleted_rows(table::LiveFile entry);
  Result<> load(std::span<const table::LiveFile> entries);
  Result<> load(table::LiveFile entry, IndexedFile& file, table::ScanReader& scan, const RowKeys& keys);
  Result<> retire_replaced(IndexedFile& file, std::span<const Note> notes);

  KeyIndex& index_;
  const Options& options_;
  Purpose purpose_;
  const Clock& clock_;
  catalog::Table table_;
  table::Inventory inventory_;
  std::optional<iceberg::SnapshotId> reflected_;
  bool has_staged_ = false;
  std::map<std::string, EqualityDeletes> equality_deletes_;  // By data file.
  std::map<std::string, Duration> last_needed_;              // Likewise; an uptime.
};

}  // namespace calve::upsert
