#include "upsert/hash_slots.h"

namespace calve::upsert {
namespace {

constexpr size_t slots_min = 16;
constexpr int same_hash_max = 16;
constexpr size_t prefetch_distance = 12;

KeyHash significant(KeyHash hash) { return hash >> 24 << 24; }

}  // namespace

HashSlots::HashSlots(IsLive is_live, std::shared_ptr<MemoryBudget> budget)
    : is_live_(std::move(is_live)), budget_(std::move(budget)), disk_(is_live_) {}

HashSlots::~HashSlots() { budget_->give_back(memory_bytes()); }

void HashSlots::prefetch(KeyHash hash) {
  const Shard& shard = shard_of(hash);
  if (!shard.slots.empty()) __builtin_prefetch(&shard.slots[shard.home_of(tag_of(hash))]);
}

Result<> HashSlots::insert(std::span<const HashedRow> rows) {
  for (size_t index = 0; index < rows.size(); ++index) {
    if (index + prefetch_distance < rows.size()) prefetch(rows[index + prefetch_distance].hash);
    CALVE_TRY(insert(rows[index]));
  }
  return {};
}

Result<> HashSlots::insert(HashedRow entry) {
  Shard& shard = shard_of(entry.hash);
  if (!shard.is_on_disk && shard.used * 5 >= shard.slots.size() * 4) CALVE_TRY(resize(shard));
  if (shard.is_on_disk) return disk_.insert(entry);

  const uint32_t tag = tag_of(entry.hash);
  size_t at = shard.home_of(tag);
  for (int same_hash = 0; shard.slots[at].row.file != 0; at = shard.after(at)) {
    if (shard.slots[at].tag != tag) continue;
    if (!is_live_(shard.slots[at].row)) {
      --shard.used;
      break;
    }
    if (++same_hash == same_hash_max) {
      crowds_[significant(entry.hash)].push_back(entry.row);
      return {};
    }
  }
  shard.slots[at] = {tag, entry.row};
  ++shard.used;
  return {};
}

Result<> HashSlots::resize(Shard& shard) {
  std::vector<Slot> live;
  std::ranges::copy_if(shard.slots, std::back_inserter(live),
                       [&](const Slot& slot) { return slot.row.file != 0 && is_live_(slot.row); });
  const size_t before = shard.slots.size();
  const size_t count = std::max(2 * live.size(), slots_min);
  if (count <= before || budget_->try_take((count - before) * sizeof(Slot))) {
    shard = {std::vector<Slot>(count), live.size()};
    for (const Slot& slot : live) {
      size_t at = shard.home_of(slot.tag);
      while (shard.slots[at].row.file != 0) at = shard.after(at);
      shard.slots[at] = slot;
    }
  } else {
    const auto number = static_cast<uint64_t>(&shard - shards_.data());
    for (const Slot& slot : live)
      CALVE_TRY(disk_.insert({number << 56 | uint64_t{slot.tag} << 24, slot.row}));
    shard = {.is_on_disk = true};
  }
  if (shard.slots.size() < before) budget_->give_back((before - shard.slots.size()) * sizeof(Slot));
  slot_count_ += shard.slots.size() - before;
  return {};
}

Result<std::vector<Candidate>> HashSlots::find(std::span<const KeyHash> hashes) {
  std::vector<Candidate> candidates;
  candidates.reserve(hashes.size());
  std::vector<SoughtHash> on_disk;
  for (uint32_t index = 0; index < hashes.size(); ++index) {
    if (index + prefetch_distance < hashes.size()) prefetch(hashes[index + prefetch_distance]);
    const KeyHash hash = hashes[index];
    const Shard& shard = shard_of(hash);
    if (shard.is_on_disk) on_disk.push_back({hash, index});
    if (const auto crowd = crowds_.empty() ? crowds_.end() : crowds_.find(significant(hash));
        crowd != crowds_.end()) {
      std::erase_if(crowd->second, std::not_fn(std::ref(is_live_)));
      for (const RowAddress row : crowd->second) candidates.push_back({row, index});
    }
    if (shard.slots.empty()) continue;
    const uint32_t tag = tag_of(hash);
    for (size_t at = shard.home_of(tag); shard.slots[at].row.file != 0; at = shard.after(at)) {
      if (shard.slots[at].tag == tag && is_live_(shard.slots[at].row))
        candidates.push_back({shard.slots[at].row, index});
    }
  }
  CALVE_TRY(disk_.find(std::move(on_disk), candidates));
  return candidates;
}

Result<> HashSlots::tidy(size_t live_rows) {
  for (auto& [hash, rows] : crowds_) std::erase_if(rows, std::not_fn(std::ref(is_live_)));
  std::erase_if(crowds_, [](const auto& crowd) { return crowd.second.empty(); });

  const auto in_memory = static_cast<size_t>(std::ranges::count(shards_, false, &Shard::is_on_disk));
  const size_t live_in_memory = live_rows * in_memory / shards_.size();
  if (slot_count_ > live_in_memory * 5 / 2 + 2 * slots_min * shards_.size()) {
    for (Shard& shard : shards_) {
      if (!shard.slots.empty()) CALVE_TRY(resize(shard));
    }
  }
  return disk_.size() > 2 * (live_rows - live_in_memory) + 10'000 ? disk_.sweep() : Result<>();
}

}  // namespace calve::upsert
