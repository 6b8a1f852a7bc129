#pragma once

#include "catalog/catalog.h"
#include "table/progress.h"

// Another engine that removes the progress property may have removed Calve's others with it.
namespace calve::table {

// Those, as the last metadata file with the progress had them. The progress itself is left out: main's
// history says whether it still holds.
Result<iceberg::Properties> find_lost_properties(const catalog::Table& table);

// The progress in that file, which tells whether the table has been rolled back too, and from where.
Result<std::optional<Progress>> find_lost_progress(const catalog::Table& table);

// The table with them back. It commits only if some are lost.
Result<catalog::Table> restore_lost_properties(catalog::Catalog& catalog, catalog::Table table);

}  // namespace calve::table
