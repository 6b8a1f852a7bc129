#include "catalog/sql_directory.h"

// The part of SqlDirectory that keeps namespaces.
namespace calve::catalog {
namespace {

// The property by which the standard layout keeps a namespace that has nothing else.
constexpr std::string_view marker = "exists";

// LIKE would take the "_" in a name for any character.
std::string is_below(std::string_view column) {
  return fmt::format("substr({}, 1, length(?2) + 1) = ?2 || '.'", column);
}

}  // namespace

Result<> SqlDirectory::mark_namespace(SqlConnection& connection, const std::string& space) {
  CALVE_TRY(connection.run(
      "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) "
      "VALUES (?1, ?2, ?3, 'true') ON CONFLICT DO NOTHING",
      {catalog_, space, marker}));
  return {};
}

Result<> SqlDirectory::put_properties(SqlConnection& connection, const std::string& space,
                                      const iceberg::Properties& properties) {
  for (const auto& [key, value] : properties) {
    CALVE_TRY(connection.run(
        "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) "
        "VALUES (?1, ?2, ?3, ?4) "
        "ON CONFLICT (catalog_name, namespace, property_key) DO UPDATE SET property_value = ?4",
        {catalog_, space, key, value}));
  }
  return {};
}

Result<bool> SqlDirectory::has_content(SqlConnection& connection, const std::string& space) {
  return !CALVE_TRY(
              connection.run(
                  fmt::format(
                      "SELECT 1 FROM iceberg_tables WHERE catalog_name = ?1 AND (table_namespace = ?2 OR {}) "
                      "UNION ALL "
                      "SELECT 1 FROM iceberg_namespace_properties WHERE catalog_name = ?1 AND {} LIMIT 1",
                      is_below("table_namespace"), is_below("namespace")),
                  {catalog_, space}))
              .empty();
}

Result<std::set<std::string>> SqlDirectory::namespaces() {
  const auto rows = CALVE_TRY(pool_.with_connection([&](SqlConnection& connection) {
    return connection.run(
        "SELECT table_namespace FROM iceberg_tables WHERE catalog_name = ?1 UNION "
        "SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = ?1",
        {catalog_});
  }));
  std::set<std::string> spaces;
  for (const auto& row : rows) {
    const std::string& space = *spaces.insert(row[0]).first;
    for (size_t dot = space.find('.'); dot != std::string::npos; dot = space.find('.', dot + 1))
      spaces.insert(space.substr(0, dot));
  }
  return spaces;
}

Result<std::optional<iceberg::Properties>> SqlDirectory::namespace_properties(const std::string& space) {
  return pool_.with_connection([&](SqlConnection& connection) -> Result<std::optional<iceberg::Properties>> {
    const auto rows =
        CALVE_TRY(connection.run("SELECT property_key, property_value FROM iceberg_namespace_properties "
                                 "WHERE catalog_name = ?1 AND namespace = ?2",
                                 {catalog_, space}));
    if (rows.empty() && !CALVE_TRY(has_content(connection, space))) return std::nullopt;
    iceberg::Properties properties;
    for (const auto& row : rows) {
      if (row[0] != marker) properties[row[0]] = row[1];
    }
    return properties;
  });
}

Result<bool> SqlDirectory::create_namespace(const std::string& space, const iceberg::Properties& properties) {
  if (CALVE_TRY(namespace_properties(space))) return false;
  bool is_new = false;
  CALVE_TRY(in_transaction([&](SqlConnection& connection) -> Result<> {
    CALVE_TRY(mark_namespace(connection, space));
    is_new = connection.changed_rows() > 0;
    return is_new ? put_properties(connection, space, properties) : Result<>();
  }));
  return is_new;
}

Result<> SqlDirectory::change_namespace(const std::string& space, const iceberg::Properties& updates,
                                        std::span<const std::string> removals) {
  return in_transaction([&](SqlConnection& connection) -> Result<> {
    for (const std::string& key : removals) {
      CALVE_TRY(
          connection.run("DELETE FROM iceberg_namespace_properties WHERE catalog_name = ?1 AND namespace = "
                         "?2 AND property_key = ?3",
                         {catalog_, space, key}));
    }
    CALVE_TRY(mark_namespace(connection, space));
    return put_properties(connection, space, updates);
  });
}

Result<> SqlDirectory::drop_namespace(const std::string& space) {
  return in_transaction([&](SqlConnection& connection) -> Result<> {
    if (CALVE_TRY(has_content(connection, space)))
      return fail(ErrorKind::conflict, "namespace {} is not empty", space);
    CALVE_TRY(
        connection.run("DELETE FROM iceberg_namespace_properties WHERE catalog_name = ?1 AND namespace = ?2",
                       {catalog_, space}));
    if (connection.changed_rows() == 0) return fail(ErrorKind::not_found, "there is no namespace {}", space);
    // A parent that only this implied stays.
    const size_t dot = space.rfind('.');
    return dot == std::string::npos ? Result<>() : mark_namespace(connection, space.substr(0, dot));
  });
}

}  // namespace calve::catalog
