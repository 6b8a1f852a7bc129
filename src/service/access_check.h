#pragma once

#include <string>
#include <vector>

#include "service/warehouse.h"

namespace calve::service {

// Whether requests without credentials are served.
bool admits_strangers(const Config& config);

// Fails with `invalid` if credentials are needed and nobody could have any. Gives warnings.
Result<std::vector<std::string>> check_exposure(const Config& config, const Warehouse& warehouse);

}  // namespace calve::service
