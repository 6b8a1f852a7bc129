#include "files/json_split.h"

#include <algorithm>

#include "base/text.h"

namespace calve::files {
namespace {

constexpr std::string_view json_blanks = " \t\r\n";

struct JsonExtent {
  enum class End { found, not_yet, broken };
  End end;
  size_t size;
  int64_t line_ends;
};

// Follows the brackets and quotes of the value that `text` begins with.
JsonExtent measure_json(std::string_view text, char line_end) {
  using enum JsonExtent::End;
  if (!std::string_view("{[\"").contains(text.front())) {
    const size_t size = text.find_first_of(",]} \t\r\n");
    return {size == std::string_view::npos ? not_yet : size == 0 ? broken : found, size, 0};
  }
  int64_t depth = 0;
  int64_t line_ends = 0;
  char previous = ',';
  for (size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (next <= ' ' && next >= 0) {
      line_ends += next == line_end ? 1 : 0;
      continue;
    }
    if (next == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) {
        if (text[at] == line_end) return {broken, at, line_ends};
        if (text[at] == '\\') ++at;
      }
      if (at >= text.size()) break;
    } else if (next == '{' || next == '[') {
      if (previous != ':' && previous != ',' && previous != '[') return {broken, at, line_ends};
      ++depth;
    } else if (next == '}' || next == ']') {
      --depth;
    }
    if (depth == 0) return {found, at + 1, line_ends};
    previous = next;
  }
  return {not_yet, text.size(), line_ends};
}

std::string_view after_json_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(json_blanks), text.size()));
}

}  // namespace

Result<std::vector<JsonRecord>> split_json(std::string_view text, const Options& options) {
  std::vector<JsonRecord> records;
  CALVE_TRY(JsonSplitter(options).split(text, /*is_last=*/true, records));
  return records;
}

JsonSplitter::JsonSplitter(const Options& options) : must_be_lines_(options.format == Format::jsonl) {}

Result<size_t> JsonSplitter::split(std::string_view text, bool is_last, std::vector<JsonRecord>& records) {
  const size_t size = text.size();
  if (layout_ == Layout::unknown) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    detect_layout(after_json_blanks(text), is_last);
  }
  if (layout_ == Layout::lines) split_lines(text, is_last, records);
  if (layout_ == Layout::values) CALVE_TRY(split_values(text, is_last, records));
  return size - text.size();
}

// The first value decides, so that JSON Lines need only be searched for line ends.
void JsonSplitter::detect_layout(std::string_view text, bool is_last) {
  if (text.empty()) return;
  line_end_ = text.contains('\n') || !text.substr(0, text.size() - 1).contains('\r') ? '\n' : '\r';
  if (must_be_lines_ || text.front() != '{') {
    const bool is_array = !must_be_lines_ && text.front() == '[';
    if (is_array || is_last || text.contains(line_end_)) layout_ = is_array ? Layout::values : Layout::lines;
    return;
  }
  const JsonExtent first = measure_json(text, line_end_);
  const size_t line_size = std::min(text.find(line_end_), text.size());
  if (first.end == JsonExtent::End::found) {
    const std::string_view beside = trim(text.substr(0, line_size).substr(std::min(first.size, line_size)));
    if (first.line_ends > 0 || beside.starts_with('{')) {
      layout_ = Layout::values;
    } else if (is_last || line_size < text.size()) {
      layout_ = Layout::lines;
    }
    return;
  }
  // It is either a bad line among others, or a damaged object of several lines.
  const std::string_view later = after_json_blanks(text.substr(line_size));
  if (!is_last && (first.end == JsonExtent::End::not_yet || later.empty())) return;
  const bool continues = later.starts_with('"') || later.starts_with(',');
  layout_ = continues ? Layout::values : Layout::lines;
}

void JsonSplitter::split_lines(std::string_view& text, bool is_last, std::vector<JsonRecord>& records) {
  while (!text.empty()) {
    const size_t size = text.find(line_end_);
    if (size == std::string_view::npos && !is_last) return;
    std::string_view record = text.substr(0, size);
    text.remove_prefix(std::min(record.size() + 1, text.size()));
    if (!record.starts_with('{') || !record.ends_with('}')) {
      // Files that were joined keep their marks.
      if (record.starts_with("\xEF\xBB\xBF")) record.remove_prefix(3);
      record = trim(record);
    }
    if (!record.empty()) records.push_back({record, line_});
    ++line_;
  }
}

Result<> JsonSplitter::split_values(std::string_view& text, bool is_last, std::vector<JsonRecord>& records) {
  while (!text.empty()) {
    if (json_blanks.contains(text.front()) || CALVE_TRY(take_punctuation(text.front()))) {
      line_ += text.front() == line_end_ ? 1 : 0;
      text.remove_prefix(1);
      continue;
    }
    const JsonExtent value = measure_json(text, line_end_);
    if (value.end == JsonExtent::End::not_yet && !is_last) return {};
    if (value.end == JsonExtent::End::not_yet) {
      return fail(ErrorKind::invalid, "line {}: the JSON ends in the middle of the value that begins here",
                  line_);
    }
    if (value.end == JsonExtent::End::broken) {
      return fail(ErrorKind::invalid,
                  "line {}: the JSON is broken: a value, quote, comma or bracket is missing",
                  line_ + value.line_ends);
    }
    records.push_back({text.substr(0, value.size), line_});
    line_ += value.line_ends;
    text.remove_prefix(value.size);
    if (place_ != Place::outside_array) place_ = Place::after_element;
  }
  if (is_last && place_ != Place::outside_array) {
    return fail(ErrorKind::invalid, "line {}: the JSON ends before its array does", line_);
  }
  return {};
}

Result<bool> JsonSplitter::take_punctuation(char next) {
  const Place before = place_;
  if (place_ == Place::outside_array) {
    if (next == '[') place_ = Place::array_start;
    if (next == '[' || next == '{') return next == '[';
    return fail(ErrorKind::invalid, "line {}: the JSON is broken: expected an object or the end", line_);
  }
  if (next == ']' && place_ != Place::after_comma) place_ = Place::outside_array;
  if (next == ',' && place_ == Place::after_element) place_ = Place::after_comma;
  if (place_ == Place::after_element) {
    return fail(ErrorKind::invalid, "line {}: the JSON is broken: expected ',' or ']'", line_);
  }
  return place_ != before;
}

}  // namespace calve::files
