#pragma once

#include "files/grid.h"
#include "files/input_file.h"

namespace calve::files {

// Reads the start of the file, to find its separator.
Result<std::unique_ptr<Grid>> open_csv(InputFile file);

}  // namespace calve::files
