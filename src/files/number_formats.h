#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "files/grid.h"

namespace calve::files {

// A workbook stores dates, times and codes as numbers, and only a cell's format says which it has.
class NumberFormats {
 public:
  Result<> define(uint32_t id, std::string_view code);
  // Styles are numbered in the order that they are added, after the formats that they use.
  Result<> add_style(uint32_t format_id);

  // Replaces `text` with what the cell means.
  Cell::Kind spell(double number, size_t style, std::string& text) const;

  bool counts_from_1904 = false;

 private:
  enum class Meaning : uint8_t { number, date, timestamp, time, duration, code };
  struct Format {
    Meaning meaning = Meaning::number;
    std::string mask;  // A code's, such as "00000".
  };

  static Format parse(std::string_view code);
  static Format built_in(uint32_t id);
  [[nodiscard]] std::string spell_serial(double days, Meaning meaning) const;

  std::map<uint32_t, Format> defined_;
  std::vector<Format> styles_;
};

}  // namespace calve::files
