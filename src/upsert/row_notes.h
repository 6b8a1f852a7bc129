#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/scratch_file.h"

namespace calve::upsert {

// What the index knows of a row or a tombstone. RowKeys says how the bytes are made.
struct Note {
  std::string_view key;  // Empty for a row that has none, which is never found.
  std::string_view order;
  std::string_view place;
  int64_t row_id = -1;  // If its file stores one.
  // For a delete: its order is that of the row which it deleted, so the delete itself came later.
  bool inherits_order = false;
};

// The notes of one file's rows, on local disk. Not thread-safe.
class RowNotes {
 public:
  explicit RowNotes(ScratchFile& disk) : disk_(disk) {}
  RowNotes(const RowNotes&) = delete;
  RowNotes& operator=(const RowNotes&) = delete;
  ~RowNotes();

  Result<> append(std::span<const Note> notes);
  // `positions` do not fall. A note lasts for its visit, which is given its index among them.
  Result<> read(std::span<const uint32_t> positions,
                const std::function<void(size_t, const Note&)>& visit) const;

  [[nodiscard]] size_t memory_bytes() const { return blocks_.capacity() * sizeof(Block); }

 private:
  struct Block {
    uint64_t offset;
    uint32_t size;
    uint32_t end;  // The position after its last note.
  };

  ScratchFile& disk_;
  std::vector<ScratchFile::Extent> extents_;
  std::vector<Block> blocks_;
};

}  // namespace calve::upsert
