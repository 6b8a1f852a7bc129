#include "service/routes.h"

#include "base/log.h"
#include "base/ranges.h"
#include "base/text.h"
#include "ingest/ledger.h"
#include "service/status.h"
#include "service/upkeep.h"
#include "table/own_table.h"
#include "table/provenance.h"
#include "upsert/signature.h"

namespace calve::service {
namespace {

const RouteConfig* route_of(const Config& config, const iceberg::Properties& properties) {
  const auto property = properties.find(ingest::route_property);
  const auto route = std::ranges::find_if(config.routes, [&](const RouteConfig& candidate) {
    return property != properties.end() && format_as(candidate.options->name) == property->second;
  });
  return route == config.routes.end() ? nullptr : &*route;
}

// The table of that name, if the route is a pattern that would make it for these topics.
std::optional<ingest::TableOptions> pattern_table(const ingest::RouteOptions& route,
                                                  const catalog::TableName& name,
                                                  const std::vector<std::string>& topics) {
  if (!route.pattern || topics.empty()) return std::nullopt;
  const auto given = ingest::table_for_topic(route, topics[0]);
  if (!given || !*given || !route.check_is_free(**given)) return std::nullopt;
  ingest::TableOptions table = route.options_for(**given, topics);
  if (table.name == name) return table;
  if (table.keeps_history && history_of(table).name == name) return history_of(table);
  return std::nullopt;
}

Result<Config> add_routed_tables(Config config, const Warehouse& warehouse, const auto& on_unreadable) {
  if (config.routes.empty()) return config;
  std::map<catalog::TableName, std::pair<const RouteConfig*, std::vector<std::string>>> found;
  std::map<catalog::TableName, catalog::TableName> mirrors;  // By their histories.
  for (const catalog::TableName& name : CALVE_TRY(warehouse.catalog().list())) {
    const Result<catalog::Table> table = warehouse.catalog().load(name);
    if (!table && table.error().kind != ErrorKind::not_found) CALVE_TRY(on_unreadable(name, table.error()));
    if (!table) continue;
    if (const auto mirror = table->metadata->properties.find(ingest::history_property);
        mirror != table->metadata->properties.end()) {
      mirrors[name] = CALVE_TRY(catalog::TableName::parse(mirror->second));
    }
    if (const RouteConfig* route = route_of(config, table->metadata->properties)) {
      found[name] = {route, route->options->pattern
                                ? topics_of(table::read_last_progress(*table).value_or(table::Progress{}))
                                : route->options->usual.topics};
    }
    // One that has been dropped is still the route's.
    for (const RouteConfig& route : config.routes) {
      if (route.options->name != name) continue;
      for (const catalog::TableName& routed : CALVE_TRY(ingest::read_ledger(*table->metadata)).tables)
        found[routed] = {&route, route.options->usual.topics};
    }
  }
  for (auto& [name, entry] : found) {
    const auto& [route, topics] = entry;
    if (!route->options->check_is_free(name) || topics.empty()) continue;
    const ingest::TableOptions& table =
        config.clusters.at(route->cluster)
            .tables.emplace_back(mirrors.contains(name)
                                     ? history_of(route->options->options_for(mirrors[name], topics))
                                     : route->options->options_for(name, topics));
    add_all(config.maintained, upkeep_of_routed(config, table));
  }
  return config;
}

}  // namespace

std::vector<maintain::Options> upkeep_of_routed(const Config& config, const ingest::TableOptions& table) {
  std::vector<maintain::Options> maintained;
  if (const RouteConfig* route = route_of(config, table.properties)) {
    auto own = route->upkeep_overrides.find(table.name);
    if (const auto mirror = table.properties.find(ingest::history_property);
        mirror != table.properties.end() && own == route->upkeep_overrides.end())
      own = route->upkeep_overrides.find(*catalog::TableName::parse(mirror->second));
    if (!add_upkeep(table, own == route->upkeep_overrides.end() ? route->upkeep : own->second, maintained))
      maintained.clear();
  }
  return maintained;
}

Result<Config> with_routed_tables(Config config, const Warehouse& warehouse) {
  return add_routed_tables(std::move(config), warehouse, [](const auto&...) { return Result<>(); });
}

Result<Config> with_routed_tables(Config config, const Warehouse& warehouse,
                                  const std::optional<catalog::TableName>& named) {
  const auto on_unreadable = [&](const catalog::TableName& name, const Error& error) -> Result<> {
    if (name == named && error.is_transient()) return std::unexpected(error);
    if (!named) log::warning("{} is left out, as it cannot be read: {}", name, error.message);
    return {};
  };
  return add_routed_tables(std::move(config), warehouse, on_unreadable);
}

void add_pattern_table(Config& config, const catalog::TableName& name,
                       const std::vector<std::string>& topics) {
  for (const RouteConfig& route : config.routes) {
    auto& tables = config.clusters.at(route.cluster).tables;
    if (std::ranges::contains(tables, name, &ingest::TableOptions::name)) continue;
    if (auto table = pattern_table(*route.options, name, topics)) tables.push_back(*std::move(table));
  }
}

Result<std::vector<maintain::Options>> find_pattern_tables(const Config& config, const Warehouse& warehouse,
                                                           const std::set<catalog::TableName>& known) {
  std::set<std::string> spaces;
  for (const RouteConfig& route : config.routes) {
    if (route.options->pattern) spaces.insert(route.options->rule.table.space());
  }
  std::vector<maintain::Options> maintained;
  if (spaces.empty()) return maintained;
  for (const catalog::TableName& name : CALVE_TRY(warehouse.catalog().list())) {
    if (!spaces.contains(name.space) || known.contains(name)) continue;
    const Result<catalog::Table> table = warehouse.catalog().load(name);
    if (!table && table.error().is_transient()) return std::unexpected(table.error());
    const RouteConfig* route = table ? route_of(config, table->metadata->properties) : nullptr;
    if (route == nullptr) continue;
    const Result<table::Progress> progress = table::read_last_progress(*table);
    if (!progress && progress.error().is_transient()) return std::unexpected(progress.error());
    const std::vector<std::string> topics = topics_of(progress.value_or(table::Progress{}));
    // One that has read any other topic has left the route.
    const auto gives_it = [&](const std::string& topic) {
      return pattern_table(*route->options, name, {topic}).has_value();
    };
    if (!topics.empty() && std::ranges::all_of(topics, gives_it))
      add_all(maintained, upkeep_of_routed(config, *pattern_table(*route->options, name, topics)));
  }
  return maintained;
}

Result<FoundTable> find_table(const Config& config, const Warehouse& warehouse, const std::string& name) {
  catalog::TableName wanted = CALVE_TRY(catalog::TableName::parse(name));
  const Result<catalog::Table> table = warehouse.catalog().load(wanted);
  if (!table && table.error().kind == ErrorKind::not_found) {
    std::vector<std::string> names;
    for (const catalog::TableName& known : CALVE_TRY(warehouse.catalog().list()))
      names.push_back(format_as(known));
    return fail(ErrorKind::not_found, "there is no table {}{}", wanted,
                names.empty() ? "" : fmt::format("; did you mean {}?", nearest(name, names)));
  }
  // Naming a table's dead letters means the table.
  if (const auto feeder = table::feeder_of(*CALVE_TRY(table).metadata);
      feeder && ingest::dead_letter_table(*feeder) == wanted)
    wanted = *feeder;
  for (auto& [unused, cluster] : CALVE_TRY(with_routed_tables(config, warehouse, wanted)).clusters) {
    const auto found = std::ranges::find(cluster.tables, wanted, &ingest::TableOptions::name);
    if (found != cluster.tables.end()) return FoundTable{*found, cluster};
  }
  FoundTable found{config.defaults,
                   config.clusters.size() == 1 ? config.clusters.begin()->second : ClusterConfig{}};
  found.options.name = wanted;
  if (const auto listed = std::ranges::find(config.topicless, wanted, &ingest::TableOptions::name);
      listed != config.topicless.end())
    found.options = *listed;
  return found;
}

Result<> settle_without_file(const iceberg::TableMetadata& table, ingest::TableOptions& options) {
  if (table.properties.contains(table::provenance_property)) {
    return fail(
        ErrorKind::invalid,
        "{} has a mask or SQL, which its dead letters must go through; pass the file that has it with -c",
        options.name);
  }
  if (const auto mirror = table.properties.find(ingest::history_property); mirror != table.properties.end()) {
    return fail(ErrorKind::invalid,
                "{} is a history, so its dead letters need its mirror's settings; pass a file with -c in "
                "which {} has 'history: true'",
                options.name, printable(mirror->second));
  }
  const upsert::StoredKeying stored = CALVE_TRY(upsert::stored_keying(table));
  if (stored.has_more_settings || table.properties.contains(ingest::ledger_property)) {
    return fail(ErrorKind::invalid, "{} is a {}; pass the file that has it with -c", options.name,
                stored.has_more_settings ? "keyed table, so its dead letters need its settings"
                                         : "route, so its dead letters need its rule");
  }
  options.keying = stored.options;
  ingest::apply_keying(options);
  return {};
}

}  // namespace calve::service
