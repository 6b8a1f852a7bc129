#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/scratch_file.h"

namespace calve::files {

// The texts that a workbook's cells refer to by number. What does not fit in memory goes to a scratch file.
class SharedStrings {
 public:
  explicit SharedStrings(size_t memory_bytes) : texts_(memory_bytes / 4 * 3), ends_(memory_bytes / 4) {}

  Result<> add(std::string_view text);
  // Replaces `text`. Thread-safe, once all have been added.
  Result<> get(uint64_t index, std::string& text) const;

 private:
  // Bytes that only grow: the first in memory, then those on disk, then the last few in memory again.
  class Spool {
   public:
    explicit Spool(size_t head_bytes_max) : head_bytes_max_(head_bytes_max) {}
    [[nodiscard]] uint64_t size() const { return head_.size() + spilled_bytes_ + tail_.size(); }
    Result<> append(std::string_view bytes);
    // Something that was appended in one call.
    Result<> read(uint64_t offset, std::span<char> into) const;

   private:
    size_t head_bytes_max_;
    std::string head_;
    ScratchFile file_;
    uint64_t spilled_bytes_ = 0;
    std::string tail_;
  };

  Spool texts_;
  Spool ends_;
};

// Keeps the strings of the workbook that was used last, so that its sheets share them, while any number of
// workbooks take the memory of one. Thread-safe.
class SharedStringsCache {
 public:
  using Load = std::function<Result<>(SharedStrings&)>;

  explicit SharedStringsCache(size_t memory_bytes) : memory_bytes_(memory_bytes) {}
  Result<std::shared_ptr<const SharedStrings>> get(const std::shared_ptr<const void>& workbook,
                                                   const Load& load);

 private:
  size_t memory_bytes_;
  std::mutex mutex_;
  std::weak_ptr<const void> workbook_;
  std::shared_ptr<const SharedStrings> strings_;
};

}  // namespace calve::files
