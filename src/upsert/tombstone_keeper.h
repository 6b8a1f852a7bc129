#pragma once

#include "table/committer.h"
#include "table/tombstones.h"
#include "upsert/changes.h"
#include "upsert/key_index.h"

namespace calve::upsert {

// Keeps a table's tombstones in its index, and in files that commit with it. Not thread-safe.
class TombstoneKeeper {
 public:
  // The first two must outlive it.
  TombstoneKeeper(KeyIndex& index, const Options& options, Environment environment)
      : index_(index), options_(options), environment_(environment) {}

  // Begins a commit on this version.
  Result<> follow(const catalog::Table& table);
  // Has the next follow() read every file again, as a rollback may have brought back what was retired.
  void unload();
  table::Tombstones& state() { return state_; }

  Result<> add(std::span<const Note> tombstones);
  // Tombstones that hold the rows of `target` which they stand for.
  Result<> add_parcels(const catalog::Table& target, const arrow::RecordBatch& rows,
                       std::span<const Note> notes);

  // Writes what has been added, merges small files and forgets old ones.
  Result<> close(const table::Progress& progress);
  // Has the commit store the state after close(), if that has changed.
  void add_to(table::Commit& commit) const;
  void on_committed();
  // Removes the new files, which no commit may name.
  void abandon();

 private:
  Result<> load(const table::TombstoneFile& stored, int64_t rank);
  IndexedFile& begin_file(IndexedFile::Kind kind, int64_t rank);
  Result<table::TombstoneFile> write(std::span<const IndexedFile* const> sources, IndexedFile& file);
  Result<> merge_latest(int64_t held_through);
  Result<> tidy_former();
  [[nodiscard]] Instant next_time() const;
  void forget(const std::function<bool(const table::TombstoneFile&)>& goes);
  Result<Instant> last_delete_in(const table::TombstoneFile& file) const;
  void note_forgotten(Instant through);

  KeyIndex& index_;
  const Options& options_;
  Environment environment_;
  catalog::Table table_;
  table::Tombstones stored_;
  table::Tombstones state_;
  IndexedFile* open_ = nullptr;
  std::vector<std::string> new_files_;
  std::vector<std::string> unneeded_files_;  // Once the commit has applied.
};

// Writes anew the files that have a key for which `goes` is true, without those. Returns the table's
// tombstones as they are then to be committed.
Result<table::Tombstones> drop_tombstones(const catalog::Table& table,
                                          const std::function<bool(std::string_view key)>& goes,
                                          Environment environment);

}  // namespace calve::upsert
