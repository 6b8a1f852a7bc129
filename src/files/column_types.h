#pragma once

#include <span>
#include <string>
#include <vector>

#include "files/table.h"

namespace calve::files {

struct Column {
  size_t position;
  std::string name;
  iceberg::Type type{iceberg::TypeId::string};
  Reading reading = Reading::decimal_point;  // For numbers and dates.
};

struct ScannedTable {
  Table table;
  Findings findings;
  std::vector<Column> columns;
};

// Fills in the tables' columns, so that a name has one type in all of them, and adds to their notes. A column
// that is ambiguous, or does not fit its known type, is an error that names its table.
Result<> choose_types(std::span<ScannedTable> tables);

}  // namespace calve::files
