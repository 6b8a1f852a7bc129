#pragma once

#include <memory>
#include <string>
#include <vector>

#include "files/evidence.h"
#include "files/grid.h"
#include "files/header.h"

namespace calve::files {

// A grid from its header down. Immutable.
struct Table {
  std::shared_ptr<const Options> options;
  std::unique_ptr<Grid> grid;
  Header header;
  std::vector<std::string> notes;

  [[nodiscard]] Result<std::unique_ptr<BlockStream>> open(size_t columns) const;
  // Visits the rows of values, and gives the number that repeated the header.
  Result<int64_t> read_rows(const Block& block, const Grid::RowVisitor& visit) const;
};

// What reading all of a table showed.
struct Findings {
  std::vector<Evidence> columns;  // By position.
  int64_t rows = 0;
  std::vector<std::string> notes;
};

// Reads it on several threads. `on_progress` is called on this one. Of several errors, the first in the file
// is given.
Result<Findings> scan(const Table& table, const std::function<void(double)>& on_progress);

}  // namespace calve::files
