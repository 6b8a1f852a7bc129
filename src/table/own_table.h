#pragma once

#include "catalog/catalog.h"

// Tables that Calve creates, and so may clean up without being asked.
namespace calve::table {

// On a table of dead letters or an archive: the table whose commits vouch for files on their way to it.
constexpr std::string_view fed_by_property = "calve.fed-by";

// On a route's own table: what it has decided.
constexpr std::string_view ledger_property = "calve.ledger";

// What it starts with, unless the user says otherwise.
iceberg::Properties own_table_properties();

// Losing the race to create the table is no failure.
Result<catalog::Table> create_or_load(catalog::Catalog& catalog, const catalog::TableName& name,
                                      const std::vector<iceberg::Field>& fields,
                                      iceberg::Properties properties);

bool is_own_table(const iceberg::TableMetadata& table);
std::optional<catalog::TableName> feeder_of(const iceberg::TableMetadata& table);
// In the progress of a table of dead letters: how far it has drained the table with this UUID.
inline std::string dead_letters_source(const std::string& main_uuid) { return "dead-letters:" + main_uuid; }
// Whatever either is called by now.
bool has_letters_of(const catalog::Table& letters, const catalog::Table& main);

// Fails with `needs_decision` if the table that Calve created is still there under another name. Whatever
// either of the two has no more use for, the other may need.
Result<> check_is_no_copy(const catalog::Table& table, catalog::Catalog& catalog);

}  // namespace calve::table
