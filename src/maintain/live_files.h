#pragma once

#include <set>
#include <string>

#include "table/inventory.h"

namespace calve::maintain {

using table::Inventory;
using table::LiveFile;
using table::LiveFiles;
using table::total_bytes;
using Locations = std::set<std::string, std::less<>>;

}  // namespace calve::maintain
