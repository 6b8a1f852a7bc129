#pragma once

#include "files/input_file.h"

namespace calve::files {

// Reads nothing yet: JSON brings its own types.
std::unique_ptr<Source> json_source(InputFile file);

}  // namespace calve::files
