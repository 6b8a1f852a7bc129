#pragma once

#include <set>
#include <string>
#include <vector>

#include "files/grid.h"
#include "files/options.h"

namespace calve::files {

// " Unit  Price" is "unit_price".
std::string column_name(std::string_view heading);

// The first rows of a grid that have something in them.
struct Sample {
  struct Line {
    int64_t place;
    std::vector<std::string> cells;  // Trimmed.
    size_t filled;
  };

  static Result<Sample> take(const Grid& grid, const Options& options);

  std::vector<Line> lines;
};

// Where a grid's table begins, and what its columns are called.
class Header {
 public:
  // The sample is not empty. Where a row could be either names or values, the error names the setting.
  static Result<Header> find(const Sample& sample, const Grid::Traits& grid, const Options& options);

  [[nodiscard]] int64_t place() const { return place_; }  // 0 if there is none.
  // How many cells it has, and how many up to its last heading.
  [[nodiscard]] size_t cells() const { return headings_.size(); }
  [[nodiscard]] size_t headed_cells() const { return headed_cells_; }
  [[nodiscard]] bool has_heading(size_t column) const {
    return column < cells() && !headings_[column].empty();
  }
  // Unique. Every column has one, even past the header's end.
  [[nodiscard]] std::string name(size_t column) const;
  // Whether the row is the header again, as in files that were joined.
  [[nodiscard]] bool is_repeated_by(const Row& row) const;
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  Result<> take_names(const Sample::Line& line, const Options& options);
  void note_odd_first_row(std::span<const Sample::Line> rows, const Grid::Traits& grid,
                          const Options& options);
  [[nodiscard]] std::string unused_name(const std::string& wanted, int& suffix) const;

  int64_t place_ = 0;
  size_t headed_cells_ = 0;
  std::vector<std::string> headings_;  // In folded case.
  std::vector<std::string> names_;
  std::set<std::string> taken_;
  std::vector<std::string> notes_;
};

}  // namespace calve::files
