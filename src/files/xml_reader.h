#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "files/byte_stream.h"

namespace calve::files {

// Pulls tags and text from the XML of a workbook, holding one of them at a time. It takes no DTD, so there
// are no entities but XML's own, and it knows names without their prefixes.
class XmlReader {
 public:
  // `text` is UTF-8.
  XmlReader(std::unique_ptr<ByteStream> text, size_t token_bytes_max);

  // Moves to the next element that begins more than `depth` deep, or returns false once the element at that
  // depth, or with 0 the document, has ended.
  Result<bool> next_within(int depth);

  // These three are about the element that has just begun.
  [[nodiscard]] int depth() const { return depth_; }
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::optional<std::string> attribute(std::string_view wanted) const;

  // Appends that element's text, and moves to its end.
  Result<> append_text(std::string& text);
  Result<> skip_element();

  [[nodiscard]] double progress() const { return stream_->progress(); }

 private:
  enum class Token { start, end, text, raw_text, other, end_of_document };

  Result<Token> next_token();
  // Nothing if the token is not all in the buffer.
  Result<std::optional<Token>> take_token();
  std::optional<Token> take_tag();
  std::optional<Token> take_until(size_t skipped, std::string_view ending, Token token);

  std::unique_ptr<ByteStream> stream_;
  size_t token_bytes_max_;
  std::string buffer_;
  std::string_view unread_;
  std::string_view name_;
  std::string_view content_;  // A tag's attributes, or text.
  int depth_ = 0;
  bool has_more_ = true;
  bool is_self_closing_ = false;
};

}  // namespace calve::files
