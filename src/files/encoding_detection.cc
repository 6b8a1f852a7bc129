#include "files/encoding_detection.h"

#include <algorithm>
#include <array>

#include <unicode/ucsdet.h>

#include "base/encoding.h"

namespace calve::files {
namespace {

// Words with letters beyond ASCII. In Western text those stand among Latin letters, and in Cyrillic text they
// make up whole words. That tells the two apart from one word on, where ICU's detector needs sentences.
struct WordCounts {
  size_t western = 0;
  size_t cyrillic = 0;
  size_t lone_letters = 0;
  size_t runs_in_utf8 = 0;  // Runs of bytes beyond ASCII.
  size_t other_runs = 0;
  std::string foreign_words;
};

bool is_beyond_ascii(char byte) { return static_cast<uint8_t>(byte) >= 0x80; }
bool is_latin_letter(char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; }
// Leaves out the signs for multiplication and division.
bool is_code_page_letter(unsigned char byte) { return byte >= 0xC0 && (byte | 0x20) != 0xF7; }

void for_each_run(std::string_view text, auto belongs, auto visit) {
  for (const char* at = text.begin(); (at = std::find_if(at, text.end(), belongs)) != text.end();) {
    const char* end = std::find_if_not(at, text.end(), belongs);
    visit(std::string_view(at, end));
    at = end;
  }
}

WordCounts count_words(std::string_view sample) {
  WordCounts counts;
  for_each_run(sample, is_beyond_ascii, [&](std::string_view run) {
    // The sample may end within a character.
    if (run.end() == sample.end() && run.size() > 3) {
      while (!run.empty() && (run.back() & 0xC0) == 0x80) run.remove_suffix(1);
      if (!run.empty()) run.remove_suffix(1);
    }
    ++(is_utf8(run) ? counts.runs_in_utf8 : counts.other_runs);
  });
  const auto is_in_word = [](char byte) { return is_beyond_ascii(byte) || is_latin_letter(byte); };
  for_each_run(sample, is_in_word, [&](std::string_view word) {
    const auto letters = std::ranges::count_if(word, is_code_page_letter);
    const auto latin_letters = std::ranges::count_if(word, is_latin_letter);
    if (std::ranges::count_if(word, is_beyond_ascii) > 2) counts.foreign_words.append(word) += ' ';
    if (letters == 0) return;
    ++(latin_letters > 0 ? counts.western : letters > 1 ? counts.cyrillic : counts.lone_letters);
  });
  return counts;
}

// An encoding of another script that ICU is fairly sure of, or nothing.
std::string other_script_encoding(const std::string& words) {
  constexpr int confidence_min = 40;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), words.data(), static_cast<int32_t>(words.size()), &status);
  const UCharsetMatch* match = ucsdet_detect(detector.getAlias(), &status);
  if (match == nullptr || words.size() < 40 || ucsdet_getConfidence(match, &status) < confidence_min)
    return "";
  const std::string_view name = ucsdet_getName(match, &status);
  constexpr std::array<std::string_view, 12> others{
      "Shift_JIS",  "GB18030",    "EUC-JP",     "EUC-KR",       "Big5",         "KOI8-R",
      "ISO-8859-6", "ISO-8859-7", "ISO-8859-8", "windows-1253", "windows-1255", "windows-1256"};
  return std::ranges::contains(others, name) ? std::string(name) : "";
}

}  // namespace

std::string_view marked_encoding(std::string_view start) {
  using namespace std::string_view_literals;
  if (start.starts_with("\xEF\xBB\xBF")) return "utf-8";
  if (start.starts_with("\xFF\xFE\0\0"sv)) return "utf-32le";
  if (start.starts_with("\0\0\xFE\xFF"sv)) return "utf-32be";
  if (start.starts_with("\xFF\xFE")) return "utf-16le";
  return start.starts_with("\xFE\xFF") ? "utf-16be" : "";
}

std::string_view unmarked_utf16(std::string_view start) {
  start = start.substr(0, 4_KiB);
  // The high byte of a Latin, Greek or Cyrillic character is below any byte of other text.
  std::array<size_t, 2> low_bytes{};
  for (size_t i = 0; i < start.size(); ++i) low_bytes[i % 2] += static_cast<uint8_t>(start[i]) < '\t' ? 1 : 0;
  const auto is_high_half = [&](size_t half) {
    return low_bytes[half] > start.size() / 4 && low_bytes[half] > 4 * low_bytes[1 - half];
  };
  return is_high_half(1) ? "utf-16le" : is_high_half(0) ? "utf-16be" : "";
}

Result<std::string> detect_encoding(std::string_view sample, const Options& options) {
  if (is_utf8(sample)) return "utf-8";
  const WordCounts counts = count_words(sample);
  // A code page seldom spells UTF-8 by chance, so this is UTF-8 with some damage, which the reader will name.
  if (counts.runs_in_utf8 * 4 >= counts.other_runs) return "utf-8";
  if (const std::string other = other_script_encoding(counts.foreign_words); !other.empty()) {
    return fail(ErrorKind::invalid,
                "it is not UTF-8, and seems to be {0}; give {1}, or the encoding that it has", other,
                options.spell("encoding", other));
  }
  if (counts.cyrillic > 3 * counts.western) return "windows-1251";
  if (counts.western > 3 * counts.cyrillic || counts.cyrillic + counts.lone_letters == 0)
    return "windows-1252";
  return fail(ErrorKind::invalid, "it is not UTF-8, and its encoding is unclear; give {}, {} or another",
              options.spell("encoding", "windows-1252"), options.spell("encoding", "windows-1251"));
}

}  // namespace calve::files
