#include "catalog/sql_layout.h"

#include <algorithm>
#include <array>

namespace calve::catalog {
namespace {

constexpr std::array definitions{
    R"(iceberg_tables (
    catalog_name VARCHAR(255) NOT NULL,
    table_namespace VARCHAR(255) NOT NULL,
    table_name VARCHAR(255) NOT NULL,
    metadata_location VARCHAR(1000),
    previous_metadata_location VARCHAR(1000),
    iceberg_type VARCHAR(5),
    PRIMARY KEY (catalog_name, table_namespace, table_name)))",
    R"(iceberg_namespace_properties (
    catalog_name VARCHAR(255) NOT NULL,
    namespace VARCHAR(255) NOT NULL,
    property_key VARCHAR(255) NOT NULL,
    property_value VARCHAR(1000),
    PRIMARY KEY (catalog_name, namespace, property_key)))",
    R"(calve_table_folders_v1 (
    catalog_name VARCHAR(255) NOT NULL,
    table_namespace VARCHAR(255) NOT NULL,
    table_name VARCHAR(255) NOT NULL,
    folder VARCHAR(1000) NOT NULL,
    PRIMARY KEY (catalog_name, table_namespace, table_name, folder)))",
    R"(calve_dropped_tables_v1 (
    catalog_name VARCHAR(255) NOT NULL,
    table_namespace VARCHAR(255) NOT NULL,
    table_name VARCHAR(255) NOT NULL,
    dropped_at_us BIGINT NOT NULL,
    metadata_location VARCHAR(1000) NOT NULL,
    folders TEXT NOT NULL,
    purge_requested VARCHAR(5) NOT NULL,
    PRIMARY KEY (catalog_name, table_namespace, table_name, dropped_at_us)))"};

}  // namespace

Result<SqlLayout::Parts> SqlLayout::parts(SqlConnection& connection) {
  if (is_complete_) return Parts{true, true, true};
  const std::vector<SqlConnection::Row> columns = CALVE_TRY(connection.list_columns());
  const auto has = [&](const char* column) {
    return std::ranges::contains(columns, SqlConnection::Row{column});
  };
  const Parts found{has("iceberg_tables.table_name") && has("iceberg_namespace_properties.namespace"),
                    has("iceberg_tables.iceberg_type"),
                    has("calve_table_folders_v1.folder") && has("calve_dropped_tables_v1.folders")};
  is_complete_ = found.has_standard_tables && found.has_type_column && found.has_own_tables;
  return found;
}

Result<> SqlLayout::complete(SqlConnection& connection) {
  if (const Parts found = CALVE_TRY(parts(connection)); found.has_standard_tables && found.has_own_tables)
    return {};
  CALVE_TRY(connection.begin(/*creates_tables=*/true));
  for (const char* definition : definitions)
    CALVE_TRY(connection.run(fmt::format("CREATE TABLE IF NOT EXISTS {}", definition)));
  CALVE_TRY(connection.run("COMMIT"));
  return {};
}

}  // namespace calve::catalog
