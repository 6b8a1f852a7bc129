#include "files/xml_reader.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "files/text_decoding.h"

namespace calve::files {
namespace {

constexpr int xml_depth_max = 100;

std::unexpected<Error> broken_xml(std::string_view reason) {
  return fail(ErrorKind::invalid, "the workbook is damaged: its XML {}", reason);
}

bool is_xml_blank(char byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'; }

std::string_view without_prefix(std::string_view name) {
  const auto* colon = std::ranges::find(name, ':');
  return colon == name.end() ? name : std::string_view(colon + 1, name.end());
}

std::optional<char32_t> entity_named(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, char32_t>, 5> named{
      {{"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}}};
  for (const auto& [spelling, character] : named) {
    if (name == spelling) return character;
  }
  if (!name.starts_with('#')) return std::nullopt;
  const bool is_hex = name.starts_with("#x");
  uint32_t code_point = 0;
  const auto [end, error] =
      std::from_chars(name.begin() + (is_hex ? 2 : 1), name.end(), code_point, is_hex ? 16 : 10);
  if (error != std::errc{} || end != name.end() || code_point > 0x10FFFF) return std::nullopt;
  return code_point;
}

// False at an unknown entity.
bool append_unescaped(std::string& text, std::string_view xml) {
  while (true) {
    const auto* special = std::ranges::find_if(xml, [](char byte) { return byte == '&' || byte == '\r'; });
    text.append(xml.begin(), special);
    xml = {special, xml.end()};
    if (xml.empty()) return true;
    if (xml[0] == '\r') {
      text += '\n';
      xml.remove_prefix(xml.starts_with("\r\n") ? 2 : 1);
      continue;
    }
    const size_t end = xml.find(';');
    const auto character =
        end == std::string_view::npos ? std::nullopt : entity_named(xml.substr(1, end - 1));
    if (!character) return false;
    append_code_point(text, *character);
    xml.remove_prefix(end + 1);
  }
}

}  // namespace

XmlReader::XmlReader(std::unique_ptr<ByteStream> text, size_t token_bytes_max)
    : stream_(std::move(text)), token_bytes_max_(token_bytes_max) {}

Result<bool> XmlReader::next_within(int depth) {
  while (depth_ >= depth) {
    const Token token = CALVE_TRY(next_token());
    if (token == Token::start) return true;
    if (token == Token::end_of_document) break;
  }
  return false;
}

std::optional<std::string> XmlReader::attribute(std::string_view wanted) const {
  for (const char* at = content_.begin(); true;) {
    const char* const start = std::find_if_not(at, content_.end(), is_xml_blank);
    const char* const name_end =
        std::find_if(start, content_.end(), [](char byte) { return byte == '=' || is_xml_blank(byte); });
    const char* const opening =
        std::find_if(name_end, content_.end(), [](char byte) { return byte == '"' || byte == '\''; });
    if (opening == content_.end()) return std::nullopt;
    const char* const closing = std::find(opening + 1, content_.end(), *opening);
    if (closing == content_.end()) return std::nullopt;
    if (without_prefix({start, name_end}) == wanted) {
      std::string value;
      return append_unescaped(value, {opening + 1, closing}) ? value : std::string(opening + 1, closing);
    }
    at = closing + 1;
  }
}

Result<> XmlReader::append_text(std::string& text) {
  for (const int depth = depth_; depth_ >= depth;) {
    const Token token = CALVE_TRY(next_token());
    if (token == Token::raw_text) text += content_;
    if (token == Token::text && !append_unescaped(text, content_)) return broken_xml("has an unknown entity");
    if (text.size() > token_bytes_max_) {
      return fail(ErrorKind::invalid, "a cell is larger than the limit of {}",
                  format_bytes(token_bytes_max_));
    }
  }
  return {};
}

Result<> XmlReader::skip_element() {
  for (const int depth = depth_; CALVE_TRY(next_within(depth));) continue;
  return {};
}

Result<XmlReader::Token> XmlReader::next_token() {
  if (std::exchange(is_self_closing_, false)) {
    --depth_;
    return Token::end;
  }
  while (true) {
    if (const auto token = CALVE_TRY(take_token())) return *token;
    if (!has_more_) {
      if (depth_ != 0 || unread_.starts_with('<')) return broken_xml("is cut short");
      return Token::end_of_document;
    }
    if (unread_.size() > token_bytes_max_) {
      return fail(ErrorKind::invalid, "a cell or tag is larger than the limit of {}",
                  format_bytes(token_bytes_max_));
    }
    buffer_.erase(0, buffer_.size() - unread_.size());
    has_more_ = CALVE_TRY(stream_->append_to(buffer_, std::max(64_KiB, buffer_.size())));
    unread_ = buffer_;
  }
}

Result<std::optional<XmlReader::Token>> XmlReader::take_token() {
  if (unread_.size() < 2) return std::nullopt;
  if (unread_[0] != '<') {
    const size_t size = unread_.find('<');
    if (size == std::string_view::npos) return std::nullopt;
    content_ = unread_.substr(0, size);
    unread_.remove_prefix(size);
    return Token::text;
  }
  if (unread_[1] == '?') return take_until(2, "?>", Token::other);
  if (unread_[1] == '!') {
    constexpr std::string_view raw_start = "<![CDATA[";
    if (unread_.starts_with("<!--")) return take_until(4, "-->", Token::other);
    if (unread_.starts_with(raw_start)) return take_until(raw_start.size(), "]]>", Token::raw_text);
    if (unread_.size() < raw_start.size()) return std::nullopt;
    return broken_xml("has a DTD");
  }
  const std::optional<Token> token = take_tag();
  if (depth_ < 0) return broken_xml("closes more than it opens");
  if (depth_ > xml_depth_max) return broken_xml(fmt::format("nests more than {} deep", xml_depth_max));
  return token;
}

std::optional<XmlReader::Token> XmlReader::take_tag() {
  const char* const end = unread_.end();
  const char* const start = unread_.begin() + 1;
  const char* const name_end = std::find_if(
      start + 1, end, [](char byte) { return byte == '>' || byte == '/' || is_xml_blank(byte); });
  const char* at = name_end;
  for (; at != end && *at != '>'; ++at) {
    if (*at != '"' && *at != '\'') continue;
    at = std::find(at + 1, end, *at);
    if (at == end) break;
  }
  if (at == end) return std::nullopt;
  unread_ = {at + 1, end};
  if (*start == '/') {
    --depth_;
    return Token::end;
  }
  ++depth_;
  name_ = without_prefix({start, name_end});
  content_ = {name_end, at};
  is_self_closing_ = at[-1] == '/';
  return Token::start;
}

std::optional<XmlReader::Token> XmlReader::take_until(size_t skipped, std::string_view ending, Token token) {
  const size_t end = unread_.find(ending, skipped);
  if (end == std::string_view::npos) return std::nullopt;
  content_ = unread_.substr(skipped, end - skipped);
  unread_.remove_prefix(end + ending.size());
  return token;
}

}  // namespace calve::files
