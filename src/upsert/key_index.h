#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "iceberg/deletion_vector.h"
#include "upsert/hash_slots.h"
#include "upsert/row_notes.h"

namespace calve::upsert {

// A data file or a file of tombstones, as the index has it.
struct IndexedFile {
  enum class Kind { rows, tombstones, parcels };

  IndexedFile(uint32_t own_number, iceberg::DataFile file, Kind own_kind, ScratchFile& disk)
      : number(own_number), description(std::move(file)), kind(own_kind), notes(disk) {}

  const uint32_t number;
  iceberg::DataFile
      description;  // Without metrics. While it is being written, only its location and partition.
  const Kind kind;
  bool is_staged = false;  // No commit has it yet.
  int64_t rank = 0;  // Of two files that both have a key, the one with the higher rank has the newer word.

  iceberg::Positions deleted;  // As committed.
  iceberg::Positions retired;  // By the changes that are staged.

  // These are the index's own.
  RowNotes notes;
  std::vector<bool> is_live;
  size_t live_count = 0;
};

// Finds the live rows that have a key. Memory has only hashes, and each answer is checked against the whole
// key on local disk, so it is exact. Not thread-safe.
class KeyIndex {
 public:
  explicit KeyIndex(const IndexLimits& limits);
  KeyIndex(const KeyIndex&) = delete;
  KeyIndex& operator=(const KeyIndex&) = delete;

  IndexedFile& add_file(iceberg::DataFile description, IndexedFile::Kind kind);
  // The notes of the file's next rows.
  Result<> add_rows(IndexedFile& file, std::span<const Note> notes);
  void drop_files(const std::function<bool(const IndexedFile&)>& is_gone);

  // Null if there is none.
  [[nodiscard]] IndexedFile* file_at(std::string_view location) const;
  [[nodiscard]] IndexedFile& file_of(RowAddress row) const { return *by_number_[row.file]; }
  [[nodiscard]] std::vector<IndexedFile*> files() const;

  // The rows are found no more.
  void retire(std::vector<RowAddress> rows);
  static void retire(IndexedFile& file, const iceberg::Positions& rows);
  // Likewise for those that a commit has deleted. False if it has brought any back, which the index cannot.
  [[nodiscard]] static bool set_deleted(IndexedFile& file, iceberg::Positions deleted);

  enum class Among { all, staged };
  // Visits each live row that has one of the keys, with the key's index. A note lasts for its visit.
  using Visitor = std::function<void(size_t key, RowAddress row, const Note& note)>;
  Result<> find(std::span<const std::string_view> keys, const Visitor& visit, Among among = Among::all);
  // Visits all of a file's live rows in order, with 0 for the key.
  static Result<> for_each_row(const IndexedFile& file, const Visitor& visit);

  Result<> tidy() { return slots_.tidy(live_rows()); }
  [[nodiscard]] size_t live_rows() const;
  [[nodiscard]] size_t memory_bytes() const;
  [[nodiscard]] size_t rows_on_disk() const { return slots_.rows_on_disk(); }

 private:
  [[nodiscard]] KeyHash hash_of(std::string_view key) const;

  uint64_t hash_mask_;
  ScratchFile disk_;
  std::map<std::string, std::unique_ptr<IndexedFile>, std::less<>> by_location_;
  std::vector<IndexedFile*> by_number_{nullptr};  // Null once it is dropped.
  HashSlots slots_;
};

}  // namespace calve::upsert
