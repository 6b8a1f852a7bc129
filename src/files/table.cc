#include "files/table.h"

#include <algorithm>

#include "files/byte_stream.h"

namespace calve::files {
namespace {

Result<> check_width(const Row& row, const Header& header, const Options& options) {
  const bool is_long = row.cells.size() > header.cells() &&
                       std::ranges::any_of(row.cells.subspan(header.cells()), &Cell::is_filled);
  const bool is_short = row.cells.size() < header.headed_cells() && !options.fills_short_rows;
  if (!is_long && !is_short) return {};
  const std::string remedy =
      is_long ? fmt::format("quote any value that holds the separator, or give {} or {}",
                            options.spell("separator", "CHARACTER"), options.spell("header", "ROW"))
              : fmt::format("if the rest are meant to be null, give {}", options.spell("short-rows", "fill"));
  return fail(ErrorKind::invalid, "line {}: it has {}, but the table has {}; {}", row.place,
              format_count(std::ssize(row.cells), "cell"),
              format_count(static_cast<int64_t>(header.headed_cells()), "column"), remedy);
}

}  // namespace

Result<std::unique_ptr<BlockStream>> Table::open(size_t columns) const {
  // A short row still makes a record with a null for every column.
  const bool may_be_sparse = grid->traits().is_sheet() || options->fills_short_rows;
  return grid->open(may_be_sparse ? std::min(piece_bytes, 8 * piece_bytes / (columns + 1)) : piece_bytes);
}

Result<int64_t> Table::read_rows(const Block& block, const Grid::RowVisitor& visit) const {
  int64_t repeats = 0;
  CALVE_TRY(grid->read_rows(block, [&](const Row& row) -> Result<> {
    if (row.place <= header.place()) return {};
    if (header.is_repeated_by(row)) {
      ++repeats;
      return {};
    }
    if (grid->traits().is_sheet()) return visit(row);
    if (row.cells.size() != header.cells()) CALVE_TRY(check_width(row, header, *options));
    return visit({row.place, row.cells.first(std::min(row.cells.size(), header.cells()))});
  }));
  return repeats;
}

}  // namespace calve::files
