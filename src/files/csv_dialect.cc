#include "files/csv_dialect.h"

#include <algorithm>
#include <map>

#include "files/numeral.h"

namespace calve::files {
namespace {

constexpr size_t dialect_rows_max = 200;

struct RowShape {
  size_t cells;
  bool is_spaced;           // A space follows every separator.
  bool is_a_decimal_comma;  // The whole row, such as 1,5.
};

// Up to the first damage, which is for the reader to report.
std::vector<RowShape> shapes_of(std::string_view text, CsvDialect dialect, const Options& options) {
  std::vector<RowShape> shapes;
  std::ignore = parse_csv(text, 1, dialect, options, [&](const Row& row) -> Result<> {
    if (row.place < options.header_row.value_or(0)) return {};
    const auto others = row.cells.subspan(1);
    const bool is_spaced = !others.empty() && others.front().text.starts_with(' ') &&
                           std::ranges::all_of(others, [](const Cell& cell) {
                             return cell.text.empty() || cell.text[0] == ' ';
                           });
    const bool is_number = dialect.separator == ',' && others.size() == 1 &&
                           parse_numeral(fmt::format("{},{}", row.cells[0].text, others[0].text), ',');
    shapes.push_back({row.cells.size(), is_spaced, is_number});
    if (shapes.size() == dialect_rows_max) return fail(ErrorKind::invalid, "enough");
    return {};
  });
  return shapes;
}

// How many rows have the commonest width, if dividing them makes a table; otherwise 0.
size_t regular_rows(const std::vector<RowShape>& shapes) {
  std::map<size_t, size_t> rows_by_width;
  for (const RowShape& shape : shapes) {
    if (shape.cells > 1) ++rows_by_width[shape.cells];
  }
  if (rows_by_width.empty()) return 0;
  const auto [width, rows] =
      *std::ranges::max_element(rows_by_width, {}, [](const auto& entry) { return entry.second; });
  if (shapes.front().cells > 1) return rows;
  // What begins with one cell is either a table under a title, or one column with commas in some values.
  const auto first = std::ranges::find(shapes, width, &RowShape::cells);
  const bool is_table = rows > 1 && 3 * rows > 2 * static_cast<size_t>(shapes.end() - first);
  return is_table && !first->is_a_decimal_comma ? rows : 0;
}

}  // namespace

CsvDialect detect_dialect(std::string_view start, bool is_whole_file, std::optional<char> stated,
                          const Options& options) {
  CsvDialect best{.separator = stated.value_or('\n')};
  size_t best_rows = 0;
  // Values often hold commas and seldom tabs, so in a tie the earlier one wins.
  for (const char separator : stated ? std::string(1, *stated) : "\t;,|") {
    CsvDialect dialect{separator};
    const auto shapes_in = [&] {
      const size_t size = is_whole_file ? start.size() : find_whole_rows(start, dialect).bytes;
      return shapes_of(start.substr(0, size == 0 ? start.size() : size), dialect, options);
    };
    std::vector<RowShape> shapes = shapes_in();
    const auto first_divided =
        std::ranges::find_if(shapes, [](const RowShape& shape) { return shape.cells > 1; });
    const auto spaced_rows = std::ranges::count_if(shapes, &RowShape::is_spaced);
    if (separator != ' ' && first_divided != shapes.end() && first_divided->is_spaced &&
        2 * spaced_rows > shapes.end() - first_divided) {
      dialect.skips_spaces = true;
      shapes = shapes_in();
    }
    if (const size_t rows = regular_rows(shapes); rows > best_rows) {
      best = dialect;
      best_rows = rows;
    }
  }
  return best;
}

}  // namespace calve::files
