#pragma once

#include <string_view>
#include <vector>

#include "catalog/catalog.h"

namespace calve::models {

struct TableMention {
  catalog::TableName table;
  size_t end = 0;  // Of its name in the SQL.
};

// Where a query in Trino's dialect reads the tables of this catalog. Anything but one query is `invalid`.
Result<std::vector<TableMention>> find_tables(std::string_view sql, std::string_view catalog);

}  // namespace calve::models
