#pragma once

#include <string>
#include <vector>

#include "files/testing/reading.h"

namespace calve::files::testing {

// With no compression.
std::string zip_of(const std::vector<NamedBytes>& parts);

// Each string is the XML within the element that is named beside it.
struct Xlsx {
  struct Sheet {
    std::string name;
    std::string rows;  // sheetData
    std::string state = "visible";
  };

  std::vector<Sheet> sheets;
  std::string strings;  // sst
  std::string styles;   // styleSheet
  bool counts_from_1904 = false;

  [[nodiscard]] std::string bytes() const;
};

}  // namespace calve::files::testing
