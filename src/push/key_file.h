#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/clock.h"
#include "storage/object_store.h"

// One file of idempotency keys. docs/formats.md describes it.
namespace calve::push {

using KeyHash = std::array<uint8_t, 16>;
KeyHash hash_key(std::string_view key);

struct KeyEntry {
  KeyHash hash{};
  Instant expires_at;
  uint64_t fingerprint = 0;  // Of what was sent with the key.
  std::string answer;
  bool operator==(const KeyEntry&) const = default;
};

std::string encode_key_file(std::vector<KeyEntry> entries);
// Damage is `corrupt`.
Result<std::vector<KeyEntry>> decode_key_file(std::string_view bytes);

// Four bytes of memory for each key of a file, which spare reading it for nearly every key that it lacks.
class KeyDigest {
 public:
  static Result<KeyDigest> read(const storage::ObjectReader& file);
  explicit KeyDigest(std::span<const KeyEntry> entries);

  [[nodiscard]] bool may_have(const KeyHash& hash) const;
  // `file` is the one that this is of.
  [[nodiscard]] Result<std::vector<KeyEntry>> find(const KeyHash& hash,
                                                   const storage::ObjectReader& file) const;

 private:
  KeyDigest() = default;

  std::vector<uint32_t> prefixes_;  // In the file's order, which is theirs too.
};

}  // namespace calve::push
