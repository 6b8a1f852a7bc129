#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace calve {

// Many short strings in one allocation.
class ByteStrings {
 public:
  // Append the next string to this, and then close() it.
  std::string& open() { return bytes_; }
  void close() { ends_.push_back(bytes_.size()); }
  // Takes back what has been appended since the last close().
  void discard() { bytes_.resize(ends_.empty() ? 0 : ends_.back()); }

  [[nodiscard]] size_t size() const { return ends_.size(); }
  // Empty past the last.
  std::string_view operator[](size_t index) const {
    if (index >= ends_.size()) return {};
    const size_t begin = index == 0 ? 0 : ends_[index - 1];
    return {bytes_.data() + begin, ends_[index] - begin};
  }
  [[nodiscard]] size_t memory_bytes() const { return bytes_.capacity() + ends_.capacity() * sizeof(size_t); }

 private:
  std::string bytes_;
  std::vector<size_t> ends_;
};

}  // namespace calve
