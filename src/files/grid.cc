#include "files/grid.h"

#include "base/text.h"

namespace calve::files {

std::string Grid::Traits::locate(int64_t place, size_t column) const {
  return is_sheet() ? "cell " + cell_reference(place, column) : fmt::format("line {}", place);
}

std::string cell_reference(int64_t row, size_t column) {
  std::string letters;
  for (++column; column > 0; column = (column - 1) / 26) {
    letters.insert(letters.begin(), static_cast<char>('A' + (column - 1) % 26));
  }
  return letters + std::to_string(row);
}

std::string in_quotes(std::string_view text) { return "'" + printable(excerpt(text)) + "'"; }

}  // namespace calve::files
