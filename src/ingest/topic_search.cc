#include "ingest/topic_search.h"

#include <algorithm>

#include "base/log.h"

namespace calve::ingest {
namespace {

constexpr Duration search_interval = 3s;

using TopicsByTable = std::map<catalog::TableName, std::vector<std::string>>;

// Tables that exist go first, so that every worker and every run picks the same.
Result<> keep_within_limit(TopicsByTable& tables, const RouteOptions& route, catalog::Catalog& catalog,
                           FoundTables& found) {
  if (tables.size() <= route.tables_max) return {};
  const auto existing = std::ranges::to<std::set>(CALVE_TRY(catalog.list()));
  auto names = tables | std::views::keys | std::ranges::to<std::vector>();
  std::ranges::stable_partition(names, [&](const auto& name) { return existing.contains(name); });
  found.warnings.insert(fmt::format("{}: max_tables is {}, so topics such as {} get no table", route.name,
                                    route.tables_max, tables.at(names[route.tables_max])[0]));
  for (const catalog::TableName& name : names | std::views::drop(route.tables_max)) tables.erase(name);
  return {};
}

}  // namespace

Result<FoundTables> find_tables(const PatternRoutes& routes, kafka::Cluster& cluster,
                                catalog::Catalog& catalog) {
  std::vector<std::string> topics = CALVE_TRY(cluster.list_topics());
  std::ranges::sort(topics);
  FoundTables found;
  for (const auto& route : routes) {
    TopicsByTable tables;
    for (const std::string& topic : topics) {
      std::optional<Result<catalog::TableName>> table = table_for_topic(*route, topic);
      if (table && *table && std::ranges::contains(found.tables, **table, &TableOptions::name)) {
        table = fail(ErrorKind::invalid, "another route has the table {}", **table);
      }
      if (table && *table) tables[**table].push_back(topic);
      if (table && !*table) {
        found.warnings.insert(
            fmt::format("{}: the topic {} gets no table: {}", route->name, topic, table->error().message));
      }
    }
    if (tables.empty()) {
      found.warnings.insert(
          fmt::format("{}: no topic matches '{}' as a whole yet", route->name, pattern_of(*route)));
    }
    CALVE_TRY(keep_within_limit(tables, *route, catalog, found));
    for (auto& [name, its_topics] : tables) {
      if (!found.tables.emplace_back(route->options_for(name, std::move(its_topics))).keeps_history) continue;
      TableOptions history = history_of(found.tables.back());
      if (tables.contains(history.name) || !route->check_is_free(history.name)) {
        found.warnings.insert(fmt::format("{}: {} gets no history, as another table is named {}", route->name,
                                          name, history.name));
      } else {
        found.tables.push_back(std::move(history));
      }
    }
  }
  return found;
}

TopicSearch::TopicSearch(PatternRoutes routes, Scheduler& scheduler, Environment environment,
                         std::function<void(std::vector<TableOptions>)> on_found)
    : routes_(std::move(routes)),
      environment_(environment),
      on_found_(std::move(on_found)),
      health_("the search for topics", environment.clock),
      has_looked_(routes_.empty()),
      jobs_(scheduler) {}

void TopicSearch::step() {
  if (routes_.empty() || is_looking_ || environment_.clock.uptime() < look_after_ || !health_.may_retry())
    return;
  is_looking_ = true;
  jobs_.run(
      Pool::io,
      [routes = routes_, environment = environment_] {
        return find_tables(routes, environment.cluster, environment.catalog);
      },
      [this](Result<FoundTables> found) {
        is_looking_ = false;
        if (!found) return health_.set(Health::Cause::call, found.error());
        health_.clear(Health::Cause::call);
        has_looked_ = true;
        look_after_ = environment_.clock.uptime() + search_interval;
        for (const std::string& warning : found->warnings) {
          if (!warnings_.contains(warning)) log::warning("{}", warning);
        }
        warnings_ = std::move(found->warnings);
        on_found_(std::move(found->tables));
      });
}

}  // namespace calve::ingest
