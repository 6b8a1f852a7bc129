#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "files/byte_stream.h"
#include "files/options.h"

struct UConverter;

namespace calve::files {

bool is_known_encoding(const std::string& name);

// A lone surrogate gives bytes that are not valid UTF-8.
void append_code_point(std::string& utf8, char32_t code_point);
void append_utf16(std::string& utf8, std::u16string_view units);

// Turns text in one encoding into UTF-8, a part at a time. What is not valid in the encoding becomes the byte
// 0xFF, which is not valid in UTF-8 either, so that whoever counts lines can say where it is.
class Transcoder {
 public:
  // The encoding must be a known one.
  explicit Transcoder(const std::string& encoding);
  void append(std::string& utf8, std::string_view bytes, bool is_last);

 private:
  using Converter = std::unique_ptr<UConverter, void (*)(UConverter*)>;
  static Converter open(const std::string& encoding);

  Converter from_;
  Converter to_;
  std::u16string units_;
};

// Text as UTF-8, which is not checked, with no byte-order mark.
class TextStream final : public ByteStream {
 public:
  // Whether text with no mark that is not UTF-8 is taken to be in one of Windows's code pages.
  enum class CodePages { detected, ruled_out };

  // `options` must outlive it.
  TextStream(std::unique_ptr<ByteStream> bytes, const Options& options, CodePages code_pages);

  Result<size_t> read(std::span<char> into) override;
  [[nodiscard]] double progress() const override { return bytes_->progress(); }

  // Empty while the text is all ASCII.
  [[nodiscard]] const std::string& encoding() const { return encoding_; }

 private:
  Result<> refill();
  Result<> settle_encoding();

  std::unique_ptr<ByteStream> bytes_;
  const Options& options_;
  CodePages code_pages_;
  std::string encoding_;
  std::optional<Transcoder> transcoder_;
  std::string buffer_;
  std::string_view unread_;
  bool is_at_start_ = true;
  bool has_more_ = true;
};

}  // namespace calve::files
