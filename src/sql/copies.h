#pragma once

#include <map>
#include <memory>

#include "catalog/catalog.h"

namespace calve::sql {

class TableCopy;
using Copies = std::map<catalog::TableName, std::shared_ptr<const TableCopy>>;

}  // namespace calve::sql
