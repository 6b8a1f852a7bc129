#pragma once

#include <span>

#include "service/finding.h"

namespace calve::cli {

// Prints them all, and gives the first problem.
Result<> print_findings(std::span<const service::Finding> findings);

}  // namespace calve::cli
