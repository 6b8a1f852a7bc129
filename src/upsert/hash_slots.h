#pragma once

#include <array>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "upsert/disk_slots.h"
#include "upsert/options.h"

namespace calve::upsert {

// From the hash of a key to the live rows that may have it. Nothing is ever erased: a row that has died is
// passed over, and its slot goes to the next row with its hash, which is nearly always its successor.
//
// A slot takes 12 bytes, and from 50% to 80% of them are in use. They are in 256 shards, so that growing
// copies little at a time; and a shard that the budget has no room for moves to disk. Not thread-safe.
class HashSlots {
 public:
  HashSlots(IsLive is_live, std::shared_ptr<MemoryBudget> budget);
  HashSlots(const HashSlots&) = delete;
  HashSlots& operator=(const HashSlots&) = delete;
  ~HashSlots();

  Result<> insert(std::span<const HashedRow> rows);
  // In no order.
  Result<std::vector<Candidate>> find(std::span<const KeyHash> hashes);
  // Gives up the room of dead rows, if it is much beside that of the live ones.
  Result<> tidy(size_t live_rows);

  [[nodiscard]] size_t memory_bytes() const { return slot_count_ * sizeof(Slot); }
  [[nodiscard]] size_t rows_on_disk() const { return disk_.size(); }

 private:
  struct Slot {
    uint32_t tag = 0;  // The 32 bits of the hash after the shard's.
    RowAddress row;
  };
  struct Shard {
    [[nodiscard]] size_t home_of(uint32_t tag) const { return (uint64_t{tag} * slots.size()) >> 32; }
    [[nodiscard]] size_t after(size_t at) const { return at + 1 == slots.size() ? 0 : at + 1; }

    std::vector<Slot> slots;
    size_t used = 0;
    bool is_on_disk = false;
  };

  static uint32_t tag_of(KeyHash hash) { return static_cast<uint32_t>(hash >> 24); }
  Shard& shard_of(KeyHash hash) { return shards_[hash >> 56]; }
  void prefetch(KeyHash hash);
  Result<> insert(HashedRow entry);
  Result<> resize(Shard& shard);

  IsLive is_live_;
  std::shared_ptr<MemoryBudget> budget_;
  std::vector<Shard> shards_ = std::vector<Shard>(256);
  size_t slot_count_ = 0;
  // Where very many live rows have one hash, as duplicates from another writer do, those past the first few.
  std::unordered_map<KeyHash, std::vector<RowAddress>> crowds_;
  DiskSlots disk_;
};

}  // namespace calve::upsert
