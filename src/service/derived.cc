#include "service/derived.h"

#include "base/log.h"
#include "base/memory_guard.h"
#include "base/retry.h"
#include "operations/rebuild.h"
#include "service/publication.h"
#include "service/routes.h"
#include "service/settings.h"
#include "service/upkeep.h"

namespace calve::service {
namespace {

Result<catalog::TableName> choose_log(const FoundTable& found, const RebuildRequest& request) {
  if (!request.from.empty()) return in_context("--from", catalog::TableName::parse(request.from));
  const ingest::TableOptions& own = found.options;
  std::vector<catalog::TableName> names;
  for (const ingest::TableOptions& other : found.cluster.tables) {
    const auto is_read = [&](const std::string& topic) { return std::ranges::contains(other.topics, topic); };
    if (other.keeps_raw && !other.keying.is_mirror() && !other.is_routed &&
        std::ranges::all_of(own.topics, is_read))
      names.push_back(other.name);
  }
  // Its own bytes will do if nothing else has them.
  if (names.size() > 1) std::erase(names, own.name);
  if (names.size() == 1) return names[0];
  if (names.empty()) {
    return fail(
        ErrorKind::invalid,
        "no table of its topics has 'keep_raw: true', so there is nothing to compute it from. Name one with "
        "--from or, while Kafka has the records, give the table another name to fill it afresh");
  }
  return fail(ErrorKind::invalid, "{} could serve; name one with --from", fmt::join(names, " or "));
}

Result<Rebuilt> rebuild_table(const Config& config, const Warehouse& warehouse,
                              const RebuildRequest& request) {
  const FoundTable found = CALVE_TRY(find_table(config, warehouse, request.table));
  const ingest::TableOptions& options = found.options;
  if (options.topics.empty()) {
    return fail(
        ErrorKind::invalid,
        "only a table with a 'topic' in the configuration can be rebuilt; pass its file with -c or, for "
        "one that is posted to or loaded, fill a table of another name");
  }
  if (options.route || options.is_routed) {
    return fail(ErrorKind::invalid,
                "a route decides which records such a table gets, so it cannot be rebuilt by itself");
  }
  if (upkeep_for(options.name, config.maintained).archive) {
    return fail(
        ErrorKind::invalid,
        "its archive would get the old rows a second time; take 'archive' out and drop that table first");
  }
  const auto registry = registry::connect(found.cluster.registry, system_clock());
  const ingest::Services services = warehouse.services(*registry);
  const catalog::TableName from = CALVE_TRY(choose_log(found, request));
  return Rebuilt{options.name, from,
                 CALVE_TRY(operations::rebuild(options, {from, request.allows_gaps, config.memory_limit / 3},
                                               services, index_limits_for(config.memory_limit)))};
}

}  // namespace

bool will_exist(const Config& config, const catalog::TableName& name) {
  const auto is_made = [&](const maintain::Options& table) {
    return table.may_be_absent && sql::is_same_name(table.name, name);
  };
  const auto may_make = [&](const RouteConfig& route) { return route.options->rule.table.may_give(name); };
  return std::ranges::any_of(config.maintained, is_made) || std::ranges::any_of(config.routes, may_make);
}

models::Environment model_environment(const Config& config, const Warehouse& warehouse) {
  return {warehouse.catalog(), system_clock(), system_random(), sql_bytes_for(config.memory_limit),
          [&config](const catalog::TableName& name) { return will_exist(config, name); }};
}

const models::Model* find_model(const Config& config, const catalog::TableName& name) {
  const auto found =
      std::ranges::find(config.models, name, [](const auto& model) { return model->options.name; });
  return found == config.models.end() ? nullptr : found->get();
}

Result<Rebuilt> rebuild_model(const models::Model& model, const Config& config, const Warehouse& warehouse,
                              bool bars_rollback) {
  models::Environment environment = model_environment(config, warehouse);
  environment.bars_rollback = bars_rollback;
  environment.memory_bytes = std::max(environment.memory_bytes, config.memory_limit / 2);
  const models::Refreshed refreshed = CALVE_TRY(with_back_off(
      system_clock(), 5, 100ms, [&] { return models::refresh(model, environment, /*is_forced_whole=*/true); },
      [](const auto& outcome) { return !outcome && outcome.error().kind == ErrorKind::conflict; }));
  if (refreshed.way == models::Refreshed::Way::awaits_input)
    return fail(ErrorKind::not_found, "it is {}", refreshed.detail);
  return Rebuilt{model.options.name, std::nullopt, {.rows = refreshed.rows_written}};
}

Result<Rebuilt> rebuild(const Config& config, const RebuildRequest& request) {
  const Warehouse warehouse = CALVE_TRY(Warehouse::open_original(config));
  const MemoryGuard memory_guard(config.memory_limit);
  const catalog::TableName name = CALVE_TRY(catalog::TableName::parse(request.table));
  const models::Model* model = find_model(config, name);
  if (model != nullptr && (!request.from.empty() || request.allows_gaps)) {
    return fail(ErrorKind::invalid,
                "{} is a model, which is computed from the tables in its SQL; leave the flags out", name);
  }
  Result<Rebuilt> rebuilt =
      model != nullptr ? rebuild_model(*model, config, warehouse) : rebuild_table(config, warehouse, request);
  publish_changes(config, warehouse);
  return in_context(format_as(name), std::move(rebuilt));
}

Result<operations::Replayed> replay(const Config& config, const std::string& table,
                                    const operations::ReplayRequest& request) {
  CALVE_TRY(in_context("--to-topic", parse_topic(request.to_topic)));
  const Warehouse warehouse = CALVE_TRY(Warehouse::open_original(config));
  const MemoryGuard memory_guard(config.memory_limit);
  const FoundTable found = CALVE_TRY(find_table(config, warehouse, table));
  if (found.cluster.brokers.empty())
    return fail(ErrorKind::invalid, "no brokers are given; pass --brokers HOST:PORT");
  const auto registry = registry::connect({}, system_clock());
  const auto log = CALVE_TRY(
      operations::RawLog::open(found.options.name, warehouse.services(*registry), config.memory_limit / 3));
  if (const std::string losses = log.describe_losses(/*counts_null_values=*/true); !losses.empty())
    log::warning("{}", losses);
  return operations::replay(log, request,
                            {.brokers = found.cluster.brokers, .properties = found.cluster.properties},
                            system_clock());
}

}  // namespace calve::service
