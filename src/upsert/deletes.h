#pragma once

#include "iceberg/file_changes.h"
#include "table/inventory.h"
#include "upsert/key_index.h"

namespace calve::upsert {

// Writes the deletes for the index's retired rows, as they must be on `table`, which the index and the
// inventory have followed. Earlier deletes that they take in are among the files removed. With
// `drops_empty_files`, so are the data files that have no row left.
Result<iceberg::FileChanges> write_retirements(const catalog::Table& table, const KeyIndex& index,
                                               table::Inventory& inventory, bool drops_empty_files,
                                               Environment environment);

// The same for these rows of the live files, none of which is deleted yet.
Result<iceberg::FileChanges> write_removals(const catalog::Table& table, const table::PositionsByFile& rows,
                                            table::Inventory& inventory, Environment environment);

}  // namespace calve::upsert
