#include "files/csv_syntax.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace calve::files {
namespace {

// A spreadsheet may pad each line with empty cells, up to its own width.
constexpr size_t empty_cells_max = 16'384;

// Finds line ends and one other byte. It marks them a window at a time, so most calls only shift the marks.
class Finder {
 public:
  Finder(char wanted, const char* start) : wanted_(wanted) { mark(start); }

  // The first at or after `at`, which never goes back.
  const char* from(const char* at) {
    if (const size_t offset = at - window_; offset < window_bytes) {
      if (const uint64_t ahead = marks_ >> offset; ahead != 0) return at + std::countr_zero(ahead);
      at = window_ + window_bytes;
    }
    for (mark(at); marks_ == 0;) mark(window_ + window_bytes);
    return window_ + std::countr_zero(marks_);
  }

 private:
  static constexpr size_t window_bytes = 64;
  static_assert(window_bytes <= csv_padding.size() && std::endian::native == std::endian::little);
  using Bytes = char __attribute__((ext_vector_type(window_bytes)));
  using Bits = bool __attribute__((ext_vector_type(window_bytes)));

  void mark(const char* window) {
    Bytes bytes;
    std::memcpy(&bytes, window, sizeof bytes);
    window_ = window;
    marks_ = __builtin_bit_cast(
        uint64_t, __builtin_convertvector((bytes == wanted_) | (bytes == '\n') | (bytes == '\r'), Bits));
  }

  char wanted_;
  const char* window_ = nullptr;
  uint64_t marks_ = 0;
};

bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }
const char* after_line_end(const char* at) { return at + (at[0] == '\r' && at[1] == '\n' ? 2 : 1); }

struct QuotedCell {
  const char* closing_quote;  // At or past the end, if there is none.
  int64_t line_ends = 0;
  bool has_doubled_quotes = false;
};

inline QuotedCell scan_quoted(Finder& quotes, const char* opening_quote, const char* end) {
  QuotedCell cell{opening_quote + 1};
  const char*& at = cell.closing_quote;
  while (at < end && (at = quotes.from(at)) < end) {
    if (*at != '"') {
      at = after_line_end(at);
      ++cell.line_ends;
    } else if (at[1] == '"') {
      at += 2;
      cell.has_doubled_quotes = true;
    } else {
      break;
    }
  }
  return cell;
}

class CsvParser {
 public:
  CsvParser(std::string_view text, int64_t first_line, CsvDialect dialect, const Options& options)
      : at_(text.begin()),
        end_(text.end()),
        line_(first_line),
        dialect_(dialect),
        options_(options),
        separators_(dialect.separator, at_),
        quotes_('"', at_) {}

  Result<> parse(const Grid::RowVisitor& visit) {
    while (at_ < end_) {
      const char* const start = at_;
      const int64_t first_line = line_;
      const std::span<const Cell> cells = CALVE_TRY(read_row());
      if (std::cmp_greater(at_ - start, options_.record_bytes_max))
        return row_too_large(first_line, options_);
      at_ = after_line_end(at_);
      ++line_;
      if (std::ranges::any_of(cells, &Cell::is_filled)) CALVE_TRY(visit({first_line, cells}));
    }
    return {};
  }

 private:
  // Stops at the line end.
  Result<std::span<const Cell>> read_row() {
    unescaped_.clear();
    // Copies, which stay in registers.
    const char* at = at_;
    Finder separators = separators_;
    for (size_t count = 0;; ++at) {
      if (count == cells_.size()) [[unlikely]] {
        CALVE_TRY(make_room());
      }
      if (dialect_.skips_spaces) {
        while (*at == ' ') ++at;
      }
      if (*at == '"') {
        at = CALVE_TRY(read_quoted(at, cells_[count++]));
      } else {
        const char* const start = at;
        at = separators.from(at);
        cells_[count++].text = {start, at};
      }
      if (is_line_end(*at)) {
        at_ = at;
        separators_ = separators;
        return std::span(cells_).first(count);
      }
    }
  }

  Result<> make_room() {
    const size_t cells_max = options_.columns_max + empty_cells_max;
    if (cells_.size() >= cells_max) {
      return fail(ErrorKind::invalid, "line {}: it has more cells than the limit of {}", line_,
                  format_count(static_cast<int64_t>(options_.columns_max), "column"));
    }
    cells_.resize(std::min(2 * cells_.size() + 16, cells_max));
    return {};
  }

  // Gives the separator or line end after the cell.
  Result<const char*> read_quoted(const char* opening_quote, Cell& cell) {
    const QuotedCell found = scan_quoted(quotes_, opening_quote, end_);
    if (found.closing_quote >= end_) {
      return fail(ErrorKind::invalid, "line {}: a quote opens a cell here and is never closed", line_);
    }
    cell.text = {opening_quote + 1, found.closing_quote};
    const char* after = found.closing_quote + 1;
    while (*after == ' ' && dialect_.separator != ' ') ++after;
    if (*after != dialect_.separator && !is_line_end(*after)) [[unlikely]] {
      // Much TSV knows no quoting, and has cells that merely begin with a quotation.
      if (dialect_.separator != '\t' || found.line_ends > 0 || cell.text.contains('\t')) {
        return fail(ErrorKind::invalid,
                    "line {}: text follows the closing quote of {}; close each quoted cell, and double any "
                    "quote within it",
                    line_, in_quotes(cell.text));
      }
      after = std::find_if(after, end_, [](char byte) { return byte == '\t' || is_line_end(byte); });
      cell.text = {opening_quote, after};
      return after;
    }
    line_ += found.line_ends;
    if (found.has_doubled_quotes) cell.text = unescape(cell.text);
    return after;
  }

  std::string_view unescape(std::string_view text) {
    // With room for all that is left, the row's earlier cells never move.
    unescaped_.reserve(end_ - at_);
    const size_t start = unescaped_.size();
    for (size_t quote = 0; (quote = text.find('"')) != std::string_view::npos;
         text.remove_prefix(quote + 2)) {
      unescaped_ += text.substr(0, quote + 1);
    }
    unescaped_ += text;
    return std::string_view(unescaped_).substr(start);
  }

  const char* at_;
  const char* end_;
  int64_t line_;
  CsvDialect dialect_;
  const Options& options_;
  Finder separators_;
  Finder quotes_;
  std::vector<Cell> cells_;
  std::string unescaped_;
};

}  // namespace

WholeRows find_whole_rows(std::string_view text, CsvDialect dialect) {
  WholeRows whole;
  int64_t lines = 0;
  Finder quotes('"', text.begin());
  const char* const end = text.end();
  for (const char* at = text.begin(); at < end && (at = quotes.from(at)) < end;) {
    if (*at != '"') {
      at = after_line_end(at);
      if (at <= end) whole = {static_cast<size_t>(at - text.begin()), ++lines};
      continue;
    }
    const char* start = at;
    while (dialect.skips_spaces && start != text.begin() && start[-1] == ' ') --start;
    if (start == text.begin() || start[-1] == dialect.separator || is_line_end(start[-1])) {
      const QuotedCell cell = scan_quoted(quotes, at, end);
      lines += cell.line_ends;
      at = cell.closing_quote;
    }
    ++at;
  }
  return whole;
}

Result<> parse_csv(std::string_view text, int64_t first_line, CsvDialect dialect, const Options& options,
                   const Grid::RowVisitor& visit) {
  return CsvParser(text, first_line, dialect, options).parse(visit);
}

std::unexpected<Error> row_too_large(int64_t line, const Options& options) {
  return fail(ErrorKind::invalid,
              "line {}: the row is larger than the limit of {}, or a quote in it is never closed", line,
              format_bytes(options.record_bytes_max));
}

}  // namespace calve::files
