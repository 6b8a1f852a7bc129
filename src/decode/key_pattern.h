#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace calve::decode {

// Compares a known key with keys in padded memory, without a call for the usual short ones.
class KeyPattern {
 public:
  KeyPattern() = default;
  explicit KeyPattern(std::string_view key) : key_(key), size_(key.size()) {
    const size_t head = key.copy(reinterpret_cast<char*>(&head_), sizeof head_);
    std::memset(&mask_, 0xFF, head);
  }

  // Of the key's two ends, which is where similar keys differ.
  [[gnu::always_inline]] static uint32_t hash(std::string_view key) {
    uint64_t head = 0;
    uint64_t tail = key.size();
    if (key.size() >= sizeof head) {
      std::memcpy(&head, key.begin(), sizeof head);
      std::memcpy(&tail, key.end() - sizeof tail, sizeof tail);
    } else {
      for (const char each : key) head = (head << 8) | static_cast<uint8_t>(each);
    }
    const Word product = Word{head ^ 0x9E3779B97F4A7C15} * (tail ^ 0xC2B2AE3D27D4EB4F);
    return static_cast<uint32_t>((product >> 64) ^ (product >> 32));
  }

  [[nodiscard, gnu::always_inline]] bool matches(std::string_view key) const {
    Word head = 0;
    std::memcpy(&head, key.begin(), sizeof head);
    return key.size() == size_ && (head & mask_) == head_ && (size_ <= sizeof head || key == key_);
  }

 private:
  using Word = unsigned __int128;

  std::string_view key_;
  size_t size_ = std::string_view::npos;  // By default it matches nothing.
  Word head_ = 0;
  Word mask_ = 0;
};

}  // namespace calve::decode
