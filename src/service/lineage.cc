#include "service/lineage.h"

#include "ingest/source_columns.h"
#include "models/state.h"
#include "service/routes.h"
#include "sql/syntax.h"
#include "table/own_table.h"

namespace calve::service {
namespace {

Result<Lineage> lineage_of(const catalog::Table& table) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  const auto property = [&](std::string_view name) {
    const auto found = metadata.properties.find(name);
    return found == metadata.properties.end() ? "" : found->second;
  };
  Lineage lineage{table.name, property(table::owner_property), property(table::description_property),
                  CALVE_TRY(table::read_provenance(metadata.properties)),
                  CALVE_TRY(table::read_progress(metadata))};
  const bool has_transform =
      !lineage.logic.sql.empty() && metadata.properties.contains(ingest::source_columns_property);
  lineage.schemas =
      CALVE_TRY(has_transform ? ingest::source_shape(metadata, {}) : shape::shape_of(metadata)).value.history;
  if (const auto state = CALVE_TRY(models::read_state(metadata))) {
    for (const models::InputState& input : state->inputs)
      lineage.inputs.push_back({format_as(input.table), input.snapshot_id});
  } else {
    for (const std::string& name : lineage.logic.tables) lineage.inputs.push_back({name});
  }
  if (const auto feeder = table::feeder_of(metadata)) lineage.inputs.push_back({format_as(*feeder)});
  return lineage;
}

}  // namespace

Result<std::vector<Lineage>> read_lineage(const Config& config, const std::string& table) {
  const Warehouse warehouse = CALVE_TRY(Warehouse::open(config, Warehouse::IfMissing::fail));
  CALVE_TRY(find_table(config, warehouse, table));
  std::vector all{CALVE_TRY(
      lineage_of(CALVE_TRY(warehouse.catalog().load(CALVE_TRY(catalog::TableName::parse(table))))))};
  for (size_t at = 0; at < all.size(); ++at) {
    for (const Lineage::Input& input : std::vector(all[at].inputs)) {
      const Result<catalog::Table> loaded =
          catalog::TableName::parse(input.table).and_then([&](const catalog::TableName& name) {
            return sql::load_named(warehouse.catalog(), name);
          });
      if (!loaded && !loaded.error().is_transient()) continue;
      if (!std::ranges::contains(all, CALVE_TRY(loaded).name, &Lineage::name))
        all.push_back(CALVE_TRY(lineage_of(*loaded)));
    }
  }
  return all;
}

}  // namespace calve::service
