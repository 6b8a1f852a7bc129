#pragma once

#include "files/csv_syntax.h"

namespace calve::files {

// From the start of a file, which csv_padding must follow. A separator that is `stated` is taken as it is.
CsvDialect detect_dialect(std::string_view start, bool is_whole_file, std::optional<char> stated,
                          const Options& options);

}  // namespace calve::files
