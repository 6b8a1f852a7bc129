#include "ingest/departure.h"

#include "ingest/continuity.h"
#include "ingest/ledger.h"

namespace calve::ingest {
namespace {

std::string property_or_empty(const iceberg::Properties& properties, std::string_view key) {
  return properties.contains(key) ? properties.find(key)->second : "";
}

}  // namespace

void rise_to_floor(const table::Progress& route, table::Sources& sources) {
  // One that has no progress at all may have been made anew, and must still stop.
  if (sources.empty()) return;
  for (const auto& [name, source] : route.sources) {
    if (!topic_of(name) ||
        sources.try_emplace(name, source.identity).first->second.identity != source.identity)
      continue;
    for (const auto& [index, floor] : source.partitions) {
      table::Position& own = sources[name].partitions[index].position;
      if (own.next < floor.position.next) own = floor.position;
    }
  }
}

Result<std::optional<Departure>> Departure::of(const catalog::Table& table, const TableOptions& options,
                                               catalog::Catalog& catalog) {
  if (property_or_empty(table.metadata->properties, route_property) ==
      property_or_empty(options.properties, route_property))
    return std::nullopt;
  return if_it_left(table, catalog);
}

Result<std::optional<Departure>> Departure::if_it_left(const catalog::Table& table,
                                                       catalog::Catalog& catalog) {
  const std::string maker = property_or_empty(table.metadata->properties, route_property);
  const Result<catalog::TableName> name = catalog::TableName::parse(maker);
  if (!name || maker == property_or_empty(table.metadata->properties, left_route_property))
    return std::nullopt;
  const Result<catalog::Table> route = catalog.load(*name);
  if (!route && route.error().kind == ErrorKind::not_found) return std::nullopt;
  const Ledger ledger = CALVE_TRY(read_ledger(*CALVE_TRY(route).metadata));
  if (!std::ranges::contains(ledger.tables, table.name)) return std::nullopt;
  return Departure{*name, CALVE_TRY(table::read_last_progress(*route))};
}

void Departure::settle_in(table::Commit& commit) const {
  commit.extras = [name = format_as(route), others = std::move(commit.extras)](int64_t sequence) {
    iceberg::TableChange change = others ? others(sequence) : iceberg::TableChange{};
    change.updates.emplace_back(iceberg::SetProperties{{{std::string(left_route_property), name}}});
    return change;
  };
}

}  // namespace calve::ingest
