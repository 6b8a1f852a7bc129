#pragma once

#include "files/table.h"
#include "files/workbook.h"

namespace calve::files {

// The sheets that the options name. Without any, the visible sheet that most looks like a table, and those
// with mostly the same columns; the first table's notes name every other sheet that is not empty. Errors name
// the file.
Result<std::vector<Table>> choose_sheets(const InputFile& file, std::vector<Sheet> sheets);

}  // namespace calve::files
