#pragma once

#include <filesystem>

#include "catalog/glue_pointers.h"
#include "catalog/rest_client.h"
#include "catalog/sql_catalogs.h"
#include "service/yaml_node.h"

namespace calve::service {

struct CatalogConfig {
  enum class Type { sqlite, postgres, rest, glue };
  Type type = Type::sqlite;

  // For the first two, which Calve also serves to others.
  std::string name{catalog::usual_catalog_name};
  std::filesystem::path path;  // Empty: catalog.db in the warehouse.
  catalog::PostgresOptions postgres;
  Duration keeps_dropped = std::chrono::days(7);
  std::vector<std::string> locations;  // Beside the warehouse, where clients may put tables.

  // For the others.
  catalog::RestOptions rest;
  catalog::GlueOptions glue;
  std::optional<double> requests_per_second;  // Of all workers together.

  [[nodiscard]] bool is_outside() const { return type == Type::rest || type == Type::glue; }
};

Result<CatalogConfig> read_catalog(const YamlNode& node, const std::filesystem::path& base);

}  // namespace calve::service
