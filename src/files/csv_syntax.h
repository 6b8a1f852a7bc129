#pragma once

#include <array>
#include <string_view>

#include "files/grid.h"
#include "files/options.h"

// RFC 4180, with any separator and any line end. A quote is special only at the start of a cell.
namespace calve::files {

struct CsvDialect {
  char separator = ',';       // A line feed, if lines are not divided.
  bool skips_spaces = false;  // Those at the start of a cell.
};

// Text is searched 64 bytes at a time, and never checked for its end, so this must follow it in memory.
inline constexpr auto csv_padding_bytes = [] {
  std::array<char, 64> bytes{};
  bytes.fill('\n');
  return bytes;
}();
constexpr std::string_view csv_padding(csv_padding_bytes);

struct WholeRows {
  size_t bytes = 0;
  int64_t lines = 0;
};

// The rows at the start of `text` that more text could not change.
WholeRows find_whole_rows(std::string_view text, CsvDialect dialect);

// Visits the rows that have something in them.
Result<> parse_csv(std::string_view text, int64_t first_line, CsvDialect dialect, const Options& options,
                   const Grid::RowVisitor& visit);

std::unexpected<Error> row_too_large(int64_t line, const Options& options);

}  // namespace calve::files
