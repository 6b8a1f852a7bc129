#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/options.h"
#include "ingest/row_layout.h"
#include "shape/shaper.h"

// Makes a table's schema, partitioning and properties what its options and its records call for.
namespace calve::ingest {

// Names a setting that nothing else in a table shows, so that a process which lacks it can refuse to add
// rows.
constexpr std::string_view needs_property = "calve.needs";
// Empty if there is none.
std::string_view setting_to_note(const TableOptions& options);
// For whoever adds rows beside the workers that read the table's topics, perhaps with an older file. Fails
// with `invalid` if the options lack a mask, or that setting, which those workers last had.
Result<> check_has_workers_rules(const iceberg::TableMetadata& table, const TableOptions& options);
// Fails with `invalid` if records of this shape have decoded keys, and the table's rows are matched by bytes.
Result<> check_keys_stay_bytes(const iceberg::TableMetadata& table, const TableOptions& options,
                               const shape::Shape& shape);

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

// Commits what `plan` gives, if anything. After a lost race it asks again.
using Planner = std::function<Result<iceberg::TableChange>(const iceberg::TableMetadata&)>;
Result<catalog::Table> settle(catalog::Catalog& catalog, catalog::Table table, const TableOptions& options,
                              const Planner& plan);

// Commits plan_setup() for the declared shape as `reshape` leaves it, and then the sort order. A worker that
// loses a race plans again from the winner's schema.
Result<catalog::Table> set_up(
    catalog::Catalog& catalog, catalog::Table table, const TableOptions& options,
    const std::function<Result<shape::Shape>(shape::Shape)>& reshape = std::identity());

// Names a setting that the columns so far show to be mistyped or unsuited. Empty if there is none.
std::string configuration_warning(const iceberg::TableMetadata& table, const TableOptions& options);
// The same, with the names in its SQL.
std::string configuration_warning(const RowLayout& layout, const TableOptions& options);
// The same for a field to mask that no record has had since the process began.
std::string mask_warning(const TableOptions& options);

}  // namespace calve::ingest
