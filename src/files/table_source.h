#pragma once

#include "files/column_types.h"
#include "files/source.h"

namespace calve::files {

// The table's rows as Avro records. Its types have been chosen.
std::unique_ptr<Source> table_source(ScannedTable scanned);

}  // namespace calve::files
