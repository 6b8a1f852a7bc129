#include "files/text_decoding.h"

#include <algorithm>
#include <array>

#include <unicode/ucnv.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include "files/encoding_detection.h"

namespace calve::files {
namespace {

constexpr size_t decoding_step_bytes = 64_KiB;

bool is_all_ascii(std::string_view bytes) {
  uint8_t bits = 0;
  for (const char byte : bytes) bits |= static_cast<uint8_t>(byte);
  return bits < 0x80;
}

}  // namespace

bool is_known_encoding(const std::string& name) {
  UErrorCode status = U_ZERO_ERROR;
  return !name.empty() && ucnv_countAliases(name.c_str(), &status) > 0 &&
         icu::LocalUConverterPointer(ucnv_open(name.c_str(), &status)).isValid() != 0;
}

void append_code_point(std::string& utf8, char32_t code_point) {
  std::array<uint8_t, U8_MAX_LENGTH> bytes{};
  size_t size = 0;
  U8_APPEND_UNSAFE(bytes, size, code_point);
  utf8.append(bytes.begin(), bytes.begin() + size);
}

void append_utf16(std::string& utf8, std::u16string_view units) {
  for (size_t at = 0; at < units.size();) {
    char32_t code_point = 0;
    U16_NEXT(units, at, units.size(), code_point);
    append_code_point(utf8, code_point);
  }
}

Transcoder::Transcoder(const std::string& encoding) : from_(open(encoding)), to_(open("utf-8")) {}

Transcoder::Converter Transcoder::open(const std::string& encoding) {
  UErrorCode status = U_ZERO_ERROR;
  Converter converter(ucnv_open(encoding.c_str(), &status), ucnv_close);
  ucnv_setToUCallBack(converter.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  CALVE_CHECK(U_SUCCESS(status));
  return converter;
}

void Transcoder::append(std::string& utf8, std::string_view bytes, bool is_last) {
  units_.resize(std::min(bytes.size(), decoding_step_bytes) + 16);
  const char* next = bytes.empty() ? "" : bytes.begin();
  const char* const end = next + bytes.size();
  for (UErrorCode status = U_BUFFER_OVERFLOW_ERROR; U_FAILURE(status) != 0;) {
    status = U_ZERO_ERROR;
    char16_t* units_end = units_.data();
    ucnv_toUnicode(from_.get(), &units_end, units_.data() + units_.size(), &next, end, nullptr,
                   static_cast<UBool>(is_last), &status);
    const size_t start = utf8.size();
    const size_t room = 3 * (units_end - units_.data()) + 4;
    utf8.resize_and_overwrite(start + room, [&](char* data, size_t) {
      char* out = data + start;
      const char16_t* unit = units_.data();
      UErrorCode ignored = U_ZERO_ERROR;
      ucnv_fromUnicode(to_.get(), &out, out + room, &unit, units_end, nullptr, 0, &ignored);
      return out - data;
    });
    if (U_FAILURE(status) != 0 && status != U_BUFFER_OVERFLOW_ERROR) {
      utf8 += '\xFF';
      ucnv_resetToUnicode(from_.get());
    }
  }
}

TextStream::TextStream(std::unique_ptr<ByteStream> bytes, const Options& options, CodePages code_pages)
    : bytes_(std::move(bytes)), options_(options), code_pages_(code_pages) {}

Result<size_t> TextStream::read(std::span<char> into) {
  while (unread_.empty()) {
    if (!has_more_) return 0;
    if (!encoding_.empty() && !transcoder_) return bytes_->read(into);
    CALVE_TRY(refill());
  }
  const size_t size = unread_.copy(into.data(), into.size());
  unread_.remove_prefix(size);
  return size;
}

Result<> TextStream::refill() {
  buffer_.clear();
  has_more_ = CALVE_TRY(bytes_->append_to(buffer_, 4 * decoding_step_bytes));
  if (encoding_.empty()) CALVE_TRY(settle_encoding());
  if (transcoder_) {
    std::string utf8;
    transcoder_->append(utf8, buffer_, !has_more_);
    buffer_ = std::move(utf8);
  }
  unread_ = buffer_;
  if (std::exchange(is_at_start_, false) && unread_.starts_with("\xEF\xBB\xBF")) unread_.remove_prefix(3);
  return {};
}

// ASCII is the same in all the encodings that have no mark, so the choice waits for the first other byte.
Result<> TextStream::settle_encoding() {
  if (is_at_start_) {
    encoding_ = marked_encoding(buffer_);
    if (encoding_.empty()) encoding_ = options_.encoding;
    if (encoding_.empty()) encoding_ = unmarked_utf16(buffer_);
    if (encoding_.empty() && code_pages_ == CodePages::ruled_out) encoding_ = "utf-8";
  }
  if (encoding_.empty()) {
    if (is_all_ascii(buffer_)) return {};
    if (has_more_) has_more_ = CALVE_TRY(bytes_->append_to(buffer_, decoding_step_bytes));
    encoding_ = CALVE_TRY(detect_encoding(buffer_, options_));
  }
  if (ucnv_compareNames(encoding_.c_str(), "utf-8") != 0) transcoder_.emplace(encoding_);
  return {};
}

}  // namespace calve::files
