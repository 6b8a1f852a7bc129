#pragma once

#include <set>

#include "shape/options.h"
#include "shape/writer_type.h"

namespace calve::shape {

// `columns` grown so that they hold every value of `type` too, with a column for each of `wanted_remainders`.
// New fields have no ids. Past one of the table's limits it is `invalid`.
Result<Columns> unite(Columns columns, const WriterType& type, const Rules& rules,
                      const std::set<const decode::SourceField*>& wanted_remainders = {});

// Brings the docs into line with Columns::is_retired().
void mark_deprecated(Columns& columns);
bool is_deprecated(const iceberg::Field& field);

// Whether the configuration or the table's layout relies on the column, or on one within it, by name.
bool is_relied_on(const iceberg::Field& field, const decode::ColumnPath& path, const Columns& columns,
                  const Rules& rules);
// Whether a transform or an expectation may read the column.
bool is_named_in_sql(const decode::ColumnPath& path, const Rules& rules);

}  // namespace calve::shape
