#include "push/key_file.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/crypto.h"

namespace calve::push {
namespace {

static_assert(std::endian::native == std::endian::little);

struct FileHeader {
  std::array<char, 4> magic{'C', 'L', 'V', 'K'};
  uint32_t version = 1;
  uint32_t count = 0;
  uint32_t reserved = 0;
};

// The header is followed by these, sorted by hash, and then by their answers.
struct Slot {
  KeyHash hash{};
  int64_t expires_us = 0;
  uint64_t fingerprint = 0;
  uint32_t answer_offset = 0;
  uint32_t answer_size = 0;
};
static_assert(sizeof(FileHeader) == 16 && sizeof(Slot) == 40);

class HeldBytes final : public storage::ObjectReader {
 public:
  explicit HeldBytes(std::string_view bytes) : bytes_(bytes) {}
  [[nodiscard]] int64_t size() const override { return std::ssize(bytes_); }
  Result<> read_at(int64_t position, std::span<char> into) const override {
    bytes_.copy(into.data(), into.size(), position);
    return {};
  }

 private:
  std::string_view bytes_;
};

template <typename Item>
Result<std::vector<Item>> read_items(const storage::ObjectReader& file, uint64_t position, uint64_t count) {
  if (std::cmp_greater(position + count * sizeof(Item), file.size()))
    return fail(ErrorKind::corrupt, "it is cut short");
  std::vector<Item> items(count);
  if (count > 0)
    CALVE_TRY(file.read_at(position, {reinterpret_cast<char*>(items.data()), count * sizeof(Item)}));
  return items;
}

Result<std::vector<Slot>> read_slots(const storage::ObjectReader& file) {
  const FileHeader header = CALVE_TRY(read_items<FileHeader>(file, 0, 1))[0];
  if (header.magic != FileHeader().magic || header.version != FileHeader().version)
    return fail(ErrorKind::corrupt, "it is damaged, or from a newer Calve");
  return read_items<Slot>(file, sizeof header, header.count);
}

Result<KeyEntry> read_entry(const storage::ObjectReader& file, const Slot& slot) {
  const std::vector<char> answer = CALVE_TRY(read_items<char>(file, slot.answer_offset, slot.answer_size));
  return KeyEntry{
      slot.hash, from_epoch_micros(slot.expires_us), slot.fingerprint, {answer.begin(), answer.end()}};
}

uint32_t prefix_of(const KeyHash& hash) {
  uint32_t prefix = 0;
  std::memcpy(&prefix, hash.data(), sizeof prefix);
  return std::byteswap(prefix);
}

}  // namespace

KeyHash hash_key(std::string_view key) {
  KeyHash hash{};
  std::memcpy(hash.data(), crypto::sha256(key).data(), hash.size());
  return hash;
}

std::string encode_key_file(std::vector<KeyEntry> entries) {
  std::ranges::sort(entries, {}, &KeyEntry::hash);
  std::string bytes;
  const auto append = [&](const auto& item) {
    bytes.append(reinterpret_cast<const char*>(&item), sizeof item);
  };
  append(FileHeader{.count = static_cast<uint32_t>(entries.size())});
  size_t offset = sizeof(FileHeader) + entries.size() * sizeof(Slot);
  for (const KeyEntry& entry : entries) {
    append(Slot{entry.hash, epoch_micros(entry.expires_at), entry.fingerprint, static_cast<uint32_t>(offset),
                static_cast<uint32_t>(entry.answer.size())});
    offset += entry.answer.size();
  }
  for (const KeyEntry& entry : entries) bytes += entry.answer;
  return bytes;
}

Result<std::vector<KeyEntry>> decode_key_file(std::string_view bytes) {
  const HeldBytes file(bytes);
  std::vector<KeyEntry> entries;
  size_t answer_bytes = 0;
  for (const Slot& slot : CALVE_TRY(read_slots(file))) {
    answer_bytes += slot.answer_size;
    if (answer_bytes > bytes.size()) return fail(ErrorKind::corrupt, "its answers overlap");
    entries.push_back(CALVE_TRY(read_entry(file, slot)));
  }
  return entries;
}

Result<KeyDigest> KeyDigest::read(const storage::ObjectReader& file) {
  KeyDigest digest;
  const std::vector<Slot> slots = CALVE_TRY(read_slots(file));
  digest.prefixes_.reserve(slots.size());
  for (const Slot& slot : slots) digest.prefixes_.push_back(prefix_of(slot.hash));
  if (!std::ranges::is_sorted(digest.prefixes_)) return fail(ErrorKind::corrupt, "its keys are out of order");
  return digest;
}

KeyDigest::KeyDigest(std::span<const KeyEntry> entries) {
  prefixes_.reserve(entries.size());
  for (const KeyEntry& entry : entries) prefixes_.push_back(prefix_of(entry.hash));
  std::ranges::sort(prefixes_);
}

bool KeyDigest::may_have(const KeyHash& hash) const {
  return std::ranges::binary_search(prefixes_, prefix_of(hash));
}

Result<std::vector<KeyEntry>> KeyDigest::find(const KeyHash& hash, const storage::ObjectReader& file) const {
  const auto near = std::ranges::equal_range(prefixes_, prefix_of(hash));
  const size_t position = sizeof(FileHeader) + (near.begin() - prefixes_.begin()) * sizeof(Slot);
  std::vector<KeyEntry> entries;
  for (const Slot& slot : CALVE_TRY(read_items<Slot>(file, position, near.size()))) {
    if (slot.hash == hash) entries.push_back(CALVE_TRY(read_entry(file, slot)));
  }
  return entries;
}

}  // namespace calve::push
