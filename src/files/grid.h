#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// What CSV files and sheets have in common: rows of cells, with no header or types yet.
namespace calve::files {

// A workbook's typed cells come as text too, with dates as ISO 8601 has them, so one set of rules serves all.
struct Cell {
  enum class Kind : uint8_t {
    text,
    number,      // A double in its shortest spelling, with a point whatever the locale.
    uncomputed,  // A formula that was saved without its result.
  };

  std::string_view text;
  Kind kind = Kind::text;

  // Without blanks at either end.
  [[nodiscard]] std::string_view trimmed() const {
    if (text.empty() || (static_cast<uint8_t>(text.front()) > ' ' && static_cast<uint8_t>(text.back()) > ' '))
        [[likely]] {
      return text;
    }
    const char* first = text.begin();
    const char* last = text.end();
    const auto is_blank = [](char byte) {
      return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
    };
    while (first != last && is_blank(*first)) ++first;
    while (first != last && is_blank(last[-1])) --last;
    return {first, last};
  }
  [[nodiscard]] bool is_filled() const { return !trimmed().empty(); }
};

struct Row {
  int64_t place;  // Its line or row, counted from 1.
  std::span<const Cell> cells;
};

// Whole rows, in a form that only their grid knows.
struct Block {
  std::string bytes;
  int64_t first_place = 1;
  double progress = 0;
};

// Not thread-safe.
class BlockStream {
 public:
  virtual ~BlockStream() = default;
  virtual Result<std::optional<Block>> next() = 0;
  // What it has detected so far.
  [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }
};

// Immutable. Its errors do not name it.
class Grid {
 public:
  struct Traits {
    std::string name;
    int64_t bytes = 0;
    std::optional<char> separator;  // Nothing for a sheet.

    [[nodiscard]] bool is_sheet() const { return !separator; }
    [[nodiscard]] std::string_view place_word() const { return is_sheet() ? "row" : "line"; }
    // "line 7" or "cell B7".
    [[nodiscard]] std::string locate(int64_t place, size_t column) const;
  };
  // The row lasts only for the call.
  using RowVisitor = std::function<Result<>(const Row&)>;

  explicit Grid(Traits traits) : traits_(std::move(traits)) {}
  virtual ~Grid() = default;

  [[nodiscard]] const Traits& traits() const { return traits_; }
  // The grid must outlive the stream.
  [[nodiscard]] virtual Result<std::unique_ptr<BlockStream>> open(size_t block_bytes) const = 0;
  // Visits the rows that have something in them.
  virtual Result<> read_rows(const Block& block, const RowVisitor& visit) const = 0;

 private:
  Traits traits_;
};

// "B7". Columns count from 0.
std::string cell_reference(int64_t row, size_t column);

// A cell or a name within a message.
std::string in_quotes(std::string_view text);

}  // namespace calve::files
