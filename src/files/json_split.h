#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "files/options.h"

// Finds the records in one object, an array of objects, JSON Lines, or objects that follow one another in any
// layout. It does not check them: a malformed one is passed on for the decoder to refuse, and in JSON Lines
// it never takes a neighbour with it. Elsewhere, damage that hides where records end is `invalid`.
namespace calve::files {

struct JsonRecord {
  std::string_view text;
  int64_t line;  // Where it begins, counted from 1.
};

// For UTF-8 that is all in memory. Of the options it heeds only `format`, where `jsonl` rules out the rest.
Result<std::vector<JsonRecord>> split_json(std::string_view text, const Options& options = {});

// For UTF-8 that comes in parts.
class JsonSplitter {
 public:
  explicit JsonSplitter(const Options& options);

  // Adds the whole records of `text`, and says how many bytes it is done with. The next call's text must
  // begin with the others.
  Result<size_t> split(std::string_view text, bool is_last, std::vector<JsonRecord>& records);

  // Where the text that it is not done with begins.
  [[nodiscard]] int64_t line() const { return line_; }

 private:
  enum class Layout { unknown, lines, values };
  enum class Place { outside_array, array_start, after_element, after_comma };

  void detect_layout(std::string_view text, bool is_last);
  void split_lines(std::string_view& text, bool is_last, std::vector<JsonRecord>& records);
  Result<> split_values(std::string_view& text, bool is_last, std::vector<JsonRecord>& records);
  // Takes a bracket or comma of the outer array, if `next` is one.
  Result<bool> take_punctuation(char next);

  bool must_be_lines_;
  Layout layout_ = Layout::unknown;
  Place place_ = Place::outside_array;
  char line_end_ = '\n';
  int64_t line_ = 1;
};

}  // namespace calve::files
