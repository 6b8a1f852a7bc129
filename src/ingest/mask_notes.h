#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "iceberg/table_change.h"
#include "ingest/options.h"
#include "shape/columns.h"

// What a table remembers of the masks that its rows went through, so that a changed one does no harm.
namespace calve::ingest {

// Fails with `invalid` if new records, masked as `options` say, would miss the rows that they replace.
Result<> check_key_is_masked_alike(const iceberg::TableMetadata& table, const TableOptions& options);

// What a table with this shape must note when it is to be fed with these options.
Result<std::vector<iceberg::Update>> plan_mask_notes(const iceberg::TableMetadata& table,
                                                     const TableOptions& options, const shape::Shape& shape);

// For the commit of a load. One that replaces every row may have another `mask_key`, which counts from then
// on.
iceberg::Properties mask_notes_after_replacing(const iceberg::TableMetadata& table,
                                               const TableOptions& options);

// Whether hashes identify the table's rows, and `source` has some that another `mask_key` made.
Result<bool> would_mix_hashes(const iceberg::TableMetadata& table, const TableOptions& options,
                              const iceberg::TableMetadata& source);

// Fields and actions that some of its raw records went through, and that it no longer has.
using Masks = std::set<std::pair<std::string, std::string>>;
Result<Masks> read_former_masks(const iceberg::TableMetadata& table);

}  // namespace calve::ingest
