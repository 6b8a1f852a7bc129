#include "files/biff_reader.h"

#include <algorithm>

namespace calve::files {
namespace {

constexpr size_t biff_header_bytes = 4;

uint16_t word_at(std::string_view bytes, size_t at) {
  return static_cast<uint8_t>(bytes[at]) | static_cast<uint8_t>(bytes[at + 1]) << 8;
}

}  // namespace

BiffReader::BiffReader(std::shared_ptr<const storage::ObjectReader> stream, int64_t position)
    : stream_(std::move(stream)), position_(position) {}

std::string_view BiffReader::bytes_at(int64_t position, size_t count) {
  const int64_t end = position + static_cast<int64_t>(count);
  if (!status_ || end > stream_->size()) return {};
  if (position < window_start_ || end > window_start_ + std::ssize(window_)) {
    window_start_ = position;
    window_.resize(std::min<int64_t>(256_KiB, stream_->size() - position));
    status_ = stream_->read_at(position, window_);
  }
  return status_ ? std::string_view(window_).substr(position - window_start_, count) : "";
}

void BiffReader::reject() {
  if (status_)
    status_ = fail(ErrorKind::invalid, "the workbook is damaged or cut short; save or download it again");
  body_ = {};
}

Result<BiffId> BiffReader::next() {
  const std::string_view header = bytes_at(position_, biff_header_bytes);
  if (header.empty()) reject();
  CALVE_TRY(status_);
  const auto id = static_cast<BiffId>(word_at(header, 0));
  const size_t size = word_at(header, 2);
  body_ = bytes_at(position_ + int64_t{biff_header_bytes}, size);
  if (body_.size() != size) reject();
  position_ += static_cast<int64_t>(biff_header_bytes + size);
  return status_.transform([id] { return id; });
}

bool BiffReader::has_more() {
  while (body_.empty()) {
    const std::string_view header = bytes_at(position_, biff_header_bytes);
    if (header.empty() || static_cast<BiffId>(word_at(header, 0)) != BiffId::continuation || !next())
      return false;
  }
  return true;
}

bool BiffReader::require_more() {
  if (!has_more()) reject();
  return status_.has_value();
}

void BiffReader::skip(size_t count) {
  while (count > 0 && require_more()) {
    const size_t step = std::min(count, body_.size());
    body_.remove_prefix(step);
    count -= step;
  }
}

void BiffReader::read_text(size_t length, std::string& text) {
  text.clear();
  if (code_page_) {
    std::string bytes(length, '\0');
    for (char& byte : bytes) byte = read<char>();
    code_page_->append(text, bytes, /*is_last=*/true);
    return;
  }
  // Some writers leave the flags out of an empty text.
  if (length == 0 && !has_more()) return;
  constexpr uint8_t is_wide = 1;
  constexpr uint8_t has_phonetics = 4;
  constexpr uint8_t has_runs = 8;
  auto flags = read<uint8_t>();
  const size_t run_bytes = (flags & has_runs) != 0 ? 4 * size_t{read<uint16_t>()} : 0;
  const size_t phonetic_bytes = (flags & has_phonetics) != 0 ? read<uint32_t>() : 0;
  units_.clear();
  while (units_.size() < length && status_) {
    // Each continuation says anew how wide its characters are.
    if (body_.empty()) flags = read<uint8_t>();
    units_ += (flags & is_wide) != 0 ? read<char16_t>() : static_cast<char16_t>(read<uint8_t>());
  }
  skip(run_bytes + phonetic_bytes);
  append_utf16(text, units_);
}

}  // namespace calve::files
