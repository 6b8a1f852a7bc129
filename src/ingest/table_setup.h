#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/options.h"
#include "shape/shaper.h"

// Makes a table's schema, partitioning and properties what its options and its records call for.
namespace calve::ingest {

// The declared columns, if the partitioning suits them.
Result<shape::Shape> plan_new_table(const TableOptions& options);
Result<catalog::Table> create_table(catalog::Catalog& catalog, const TableOptions& options);

// The table's shape with the declared columns.
Result<shape::Shape> declared_shape(const iceberg::TableMetadata& table, const TableOptions& options);

// The change that gives the table this shape and its options. It has no updates if nothing is lacking.
// Partition terms wait until their columns exist.
Result<iceberg::TableChange> plan_columns(const iceberg::TableMetadata& table, const TableOptions& options,
                                          const shape::Shape& shape);
// The same for a table that is to be fed with these options, which checks and records their mode and key.
Result<iceberg::TableChange> plan_setup(const iceberg::TableMetadata& table, const TableOptions& options,
                                        const shape::Shape& shape);

// Commits plan_setup() for the declared shape as `reshape` leaves it, and then the sort order. A worker that
// loses a race plans again from the winner's schema.
Result<catalog::Table> set_up(
    catalog::Catalog& catalog, catalog::Table table, const TableOptions& options,
    const std::function<Result<shape::Shape>(shape::Shape)>& reshape = std::identity());

// Learns the schemas of the first of `records`, and sets the table up with the columns that they need.
Result<catalog::Table> fit_table(catalog::Catalog& catalog, catalog::Table table, const TableOptions& options,
                                 shape::Shaper& shaper, std::span<const shape::Record> records);

// Names a setting that the columns so far show to be mistyped or unsuited. Empty if there is none.
std::string configuration_warning(const iceberg::TableMetadata& table, const TableOptions& options);

}  // namespace calve::ingest
