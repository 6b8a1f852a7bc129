#include "ingest/options.h"

#include "ingest/route_options.h"
#include "table/provenance.h"

namespace calve::ingest {

bool has_one_writer(const TableOptions& options) {
  if (!options.route) return options.keying.has_index();
  const auto has_index = [](const TableOptions& table) { return table.keying.has_index(); };
  return has_index(options.route->usual) ||
         std::ranges::any_of(options.route->overrides | std::views::values, has_index);
}

void apply_keying(TableOptions& options) {
  const upsert::Options& keying = options.keying;
  shape::Options& shaping = options.shaping;
  shaping.decoding.has_keyed_changes = keying.is_mirror();
  shaping.decoding.has_change_events = keying.mode == upsert::Mode::debezium;
  shaping.gives_former_rows = keying.mode == upsert::Mode::debezium && !keying.key.empty();
  std::vector<std::string>& vital = shaping.decoding.vital_fields = keying.key;
  add_all(vital, keying.order_by);
  if (keying.delete_when) vital.push_back(keying.delete_when->column);
  add_all(shaping.named_columns, vital);
}

TableOptions history_of(const TableOptions& mirror) {
  TableOptions history = mirror;
  history.name.name += "_history";
  history.properties[std::string(history_property)] = format_as(mirror.name);
  history.keeps_history = false;
  history.partition_by.reset();
  history.sort_by.reset();
  history.keying = {};
  history.refining = {};
  history.shaping.sql = {};
  history.keying.unavailable_value = mirror.keying.unavailable_value;
  // It keeps the mirror's masks, and none of its SQL.
  if (const auto logic = history.properties.find(table::provenance_property);
      logic != history.properties.end())
    logic->second = to_json(table::Provenance{.masks = table::read_provenance(history.properties)->masks});
  apply_keying(history);
  history.shaping.decoding.has_change_events = true;
  return history;
}

}  // namespace calve::ingest
