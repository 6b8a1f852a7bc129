#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "files/grid.h"
#include "files/input_file.h"
#include "files/shared_strings.h"

namespace calve::files {

struct SheetCell {
  int64_t row = 0;    // From 1.
  size_t column = 0;  // From 0.
  Cell::Kind kind = Cell::Kind::text;
  std::string text;
};

// Not thread-safe.
class CellReader {
 public:
  virtual ~CellReader() = default;
  // False at the end. A failure leaves the place of the cell that it was reading, if it knew that.
  virtual Result<bool> next(SheetCell& cell) = 0;
  [[nodiscard]] virtual double progress() const = 0;
};

// A sheet of cells, as opposed to a chart.
struct Sheet {
  std::string name;
  bool is_hidden = false;
  int64_t bytes = 0;
  std::function<Result<std::unique_ptr<CellReader>>()> open;
};

constexpr size_t sheets_max = 1000;

inline Result<> check_sheet_count(size_t count) {
  if (count <= sheets_max) return {};
  return fail(ErrorKind::invalid, "it has more than the limit of {}", format_count(sheets_max, "sheet"));
}

Result<std::vector<Sheet>> open_xlsx(const InputFile& file, const std::shared_ptr<SharedStringsCache>& cache);
Result<std::vector<Sheet>> open_xls(const InputFile& file, const std::shared_ptr<SharedStringsCache>& cache);

std::unique_ptr<Grid> sheet_grid(const InputFile& file, Sheet sheet);

}  // namespace calve::files
