#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

// Bytes as text, and text as JSON.
namespace calve {

bool is_utf8_beyond_ascii(std::string_view text);

// Inline, as it runs for every string of a binary record, and most are short and ASCII.
inline bool is_utf8(std::string_view text) {
  uint64_t bits = 0;
  if (text.size() < sizeof bits) {
    for (const char byte : text) bits |= static_cast<uint8_t>(byte);
  } else {
    const auto word_at = [&](size_t position) {
      uint64_t word = 0;
      std::memcpy(&word, text.begin() + position, sizeof word);
      return word;
    };
    const size_t last = text.size() - sizeof bits;
    for (size_t position = 0; position < last; position += sizeof bits) bits |= word_at(position);
    bits |= word_at(last);
  }
  return (bits & 0x8080'8080'8080'8080) == 0 || is_utf8_beyond_ascii(text);
}

std::string to_base64(std::string_view bytes);
// Only the canonical spelling: a decoder that skips or ignores bits would change the value.
std::optional<std::string> from_base64(std::string_view text);
// With the alphabet for URLs, and no padding.
std::string to_base64url(std::string_view bytes);
std::optional<std::string> from_base64url(std::string_view text);
std::string to_hex(std::string_view bytes);

// Sixteen bytes in the usual 36 characters.
std::string format_uuid(std::string_view bytes);
bool is_uuid(std::string_view text);

// `text` is UTF-8.
void append_json_string(std::string& json, std::string_view text);
// JSON has no numbers for NaN and the infinities, so they are the strings "NaN", "Infinity" and "-Infinity".
void append_json_number(std::string& json, double number);
void append_json_number(std::string& json, float number);

// FNV-1a, which never changes, so it may be stored. To hash several texts, pass each result on.
constexpr uint64_t stable_hash(std::string_view bytes, uint64_t hash = 0xCBF2'9CE4'8422'2325) {
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100'0000'01B3;
  return hash;
}

}  // namespace calve
