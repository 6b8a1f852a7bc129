#pragma once

#include "files/input_file.h"

namespace calve::files {

// For Parquet and ORC. It reads the footer, and any columns that count nanoseconds.
Result<std::unique_ptr<Source>> columnar_source(InputFile file);

}  // namespace calve::files
