#include <algorithm>

#include "avro/decoder.h"
#include "avro/encoder.h"
#include "base/encoding.h"
#include "base/text.h"
#include "files/workbook.h"

namespace calve::files {
namespace {

// A block is a list of cells, each with its row, column, kind and text, in Avro's encoding.
class SheetBlocks final : public BlockStream {
 public:
  SheetBlocks(std::unique_ptr<CellReader> cells, size_t block_bytes, const Options& options)
      : cells_(std::move(cells)), block_bytes_(block_bytes), options_(options) {}

  Result<std::optional<Block>> next() override {
    avro::Encoder block;
    size_t row_start = 0;
    while (is_cell_waiting_ || CALVE_TRY(read_cell())) {
      if (cell_.row != row_) {
        is_cell_waiting_ = block.bytes().size() > block_bytes_;
        if (is_cell_waiting_) break;
        row_ = cell_.row;
        row_start = block.bytes().size();
      }
      block.write_long(cell_.row);
      block.write_long(static_cast<int64_t>(cell_.column));
      block.write_long(std::to_underlying(cell_.kind));
      block.write_bytes(cell_.text);
      if (block.bytes().size() - row_start > options_.record_bytes_max) {
        return fail(ErrorKind::invalid, "row {}: it is larger than the limit of {}", row_,
                    format_bytes(options_.record_bytes_max));
      }
    }
    if (block.bytes().empty()) return std::nullopt;
    return Block{.bytes = block.bytes(), .progress = cells_->progress()};
  }

 private:
  // Passes over empty ones.
  Result<bool> read_cell() {
    Result<bool> has_cell = has_more_;
    while (has_more_ && (has_cell = cells_->next(cell_)) && (has_more_ = *has_cell)) {
      if (cell_.text.empty()) continue;
      has_cell = check_cell().transform([] { return true; });
      break;
    }
    if (has_cell || cell_.row == 0) return has_cell;
    return in_context("at cell " + cell_reference(cell_.row, cell_.column), std::move(has_cell));
  }

  [[nodiscard]] Result<> check_cell() const {
    if (cell_.column >= options_.columns_max) {
      return fail(ErrorKind::invalid, "it is past the limit of {}",
                  format_count(static_cast<int64_t>(options_.columns_max), "column"));
    }
    if (!is_utf8(cell_.text)) return fail(ErrorKind::invalid, "its text is damaged");
    if (cell_.row >= row_) return {};
    return fail(ErrorKind::invalid,
                "the rows are out of order; open the workbook in a spreadsheet program and save it");
  }

  std::unique_ptr<CellReader> cells_;
  size_t block_bytes_;
  const Options& options_;
  SheetCell cell_;
  int64_t row_ = 0;
  bool is_cell_waiting_ = false;
  bool has_more_ = true;
};

class SheetGrid final : public Grid {
 public:
  SheetGrid(const InputFile& file, Sheet sheet)
      : Grid({fmt::format("{}, sheet {}", file.input.name, printable(excerpt(sheet.name))), sheet.bytes}),
        options_(file.options),
        sheet_(std::move(sheet)) {}

  [[nodiscard]] Result<std::unique_ptr<BlockStream>> open(size_t block_bytes) const override {
    return std::make_unique<SheetBlocks>(CALVE_TRY(sheet_.open()), block_bytes, *options_);
  }

  Result<> read_rows(const Block& block, const RowVisitor& visit) const override {
    avro::Decoder in(block.bytes);
    std::vector<Cell> cells;
    for (int64_t row = in.read_long(); row != 0;) {
      const auto column = static_cast<size_t>(in.read_long());
      if (column >= cells.size()) cells.resize(column + 1);
      if (!cells[column].text.empty()) {
        return fail(ErrorKind::invalid, "cell {}: the workbook is damaged: it has this cell twice",
                    cell_reference(row, column));
      }
      cells[column].kind = static_cast<Cell::Kind>(in.read_long());
      cells[column].text = in.read_bytes();
      const int64_t next_row = in.rest().empty() ? 0 : in.read_long();
      if (next_row == row) continue;
      if (std::ranges::any_of(cells, &Cell::is_filled)) CALVE_TRY(visit({row, cells}));
      cells.clear();
      row = next_row;
    }
    return {};
  }

 private:
  std::shared_ptr<const Options> options_;
  Sheet sheet_;
};

}  // namespace

std::unique_ptr<Grid> sheet_grid(const InputFile& file, Sheet sheet) {
  return std::make_unique<SheetGrid>(file, std::move(sheet));
}

}  // namespace calve::files
