#pragma once

#include "iceberg/json.h"
#include "iceberg/table_change.h"

// A change as the REST protocol carries it.
namespace calve::iceberg {

// An object with "requirements" and "updates".
std::string to_json(const TableChange& change);

// Whatever is malformed, or of a kind that the specification lacks, is `corrupt`.
Result<TableChange> parse_change(const json::Json& request);

}  // namespace calve::iceberg
