#include "files/shared_strings.h"

#include <algorithm>

#include "base/units.h"

namespace calve::files {

Result<> SharedStrings::Spool::append(std::string_view bytes) {
  const bool fits_head = size() == head_.size() && head_.size() + bytes.size() <= head_bytes_max_;
  (fits_head ? head_ : tail_) += bytes;
  if (tail_.size() < 64_KiB) return {};
  // Nothing is released, so each write follows the last.
  spilled_bytes_ += CALVE_TRY(file_.write(tail_)).size;
  tail_.clear();
  return {};
}

Result<> SharedStrings::Spool::read(uint64_t offset, std::span<char> into) const {
  if (offset < head_.size()) {
    head_.copy(into.data(), into.size(), offset);
    return {};
  }
  offset -= head_.size();
  if (offset < spilled_bytes_) return file_.read(offset, into);
  tail_.copy(into.data(), into.size(), offset - spilled_bytes_);
  return {};
}

Result<> SharedStrings::add(std::string_view text) {
  CALVE_TRY(texts_.append(text));
  const uint64_t end = texts_.size();
  return ends_.append({reinterpret_cast<const char*>(&end), sizeof end});
}

Result<> SharedStrings::get(uint64_t index, std::string& text) const {
  if (index >= ends_.size() / sizeof(uint64_t)) {
    return fail(ErrorKind::invalid, "the workbook is damaged: it lacks the cell's text");
  }
  const auto end_of = [this](uint64_t which) {
    uint64_t end = 0;
    return ends_.read(which * sizeof end, {reinterpret_cast<char*>(&end), sizeof end}).transform([&] {
      return end;
    });
  };
  const uint64_t start = index == 0 ? 0 : CALVE_TRY(end_of(index - 1));
  text.resize(CALVE_TRY(end_of(index)) - start);
  return texts_.read(start, text);
}

Result<std::shared_ptr<const SharedStrings>> SharedStringsCache::get(
    const std::shared_ptr<const void>& workbook, const Load& load) {
  const std::scoped_lock lock(mutex_);
  if (workbook_.lock() == workbook) return strings_;
  workbook_.reset();
  strings_.reset();
  auto strings = std::make_shared<SharedStrings>(memory_bytes_);
  CALVE_TRY(load(*strings));
  workbook_ = workbook;
  return strings_ = std::move(strings);
}

}  // namespace calve::files
