#include "cli/gateway.h"

#include <future>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/text.h"
#include "cli/run.h"
#include "cli/text_table.h"
#include "gateway/cluster.h"
#include "gateway/gateway.h"
#include "gateway/records.h"
#include "gateway/settings_file.h"
#include "service/warehouse.h"

namespace calve::cli {
namespace {

Result<> serve_gateway(const std::string& file, const std::shared_ptr<storage::ObjectStore>& store,
                       const std::string& warehouse) {
  const std::function<bool()> is_interrupted = catch_interrupts();
  const auto running = CALVE_TRY(gateway::Gateway::start(file, store, warehouse));
  log::info("the Trino gateway is at {}", running->url());
  while (!is_interrupted()) system_clock().sleep(50ms);
  log::info("the gateway is stopping; its queries go on through any other, or the next");
  return {};
}

Result<> show_clusters(const gateway::Settings& settings, gateway::Records& records, bool as_json) {
  using Entry = nlohmann::ordered_json;
  const std::set<std::string> draining = CALVE_TRY(records.draining());
  std::vector<std::future<Result<int64_t>>> checks;
  for (const gateway::ClusterHandle& cluster : connect_clusters(settings))
    checks.push_back(std::async(std::launch::async, [cluster] { return cluster->check(); }));

  Entry entries = Entry::array();
  std::vector<std::vector<std::string>> rows{{"CLUSTER", "STATE", "QUERIES", "POOLS", "URL", "PROBLEM"}};
  for (auto&& [cluster, check] : std::views::zip(settings.clusters, checks)) {
    const Result<int64_t> load = check.get();
    const bool is_draining = draining.contains(cluster.name);
    const char* state = is_draining ? (load == 0 ? "drained" : "draining") : load ? "up" : "down";
    const std::string problem = load ? "" : load.error().message;
    entries.push_back({{"name", cluster.name},
                       {"state", state},
                       {"queries", load ? Entry(*load) : Entry()},
                       {"pools", cluster.pools},
                       {"url", cluster.url},
                       {"problem", load ? Entry() : Entry(problem)}});
    rows.push_back({cluster.name, state, count_cell(load ? std::optional(*load) : std::nullopt),
                    fmt::to_string(fmt::join(cluster.pools, ",")), cluster.url, printable(problem)});
  }
  fmt::print(
      "{}", as_json ? Entry{{"clusters", entries}}.dump(2, ' ', false, Entry::error_handler_t::replace) + "\n"
                    : text_table(rows));
  return {};
}

Result<gateway::ClusterHandle> cluster_named(const gateway::Settings& settings, const std::string& name) {
  std::vector<std::string> names;
  for (const gateway::ClusterHandle& cluster : connect_clusters(settings)) {
    if (cluster->name() == name) return cluster;
    names.push_back(cluster->name());
  }
  return fail(ErrorKind::invalid, "there is no cluster '{}' under 'gateway'; did you mean '{}'?",
              excerpt(name), nearest(name, names));
}

Result<> drain_cluster(const gateway::Settings& settings, gateway::Records& records,
                       const GatewayArguments& arguments) {
  const gateway::ClusterHandle cluster = CALVE_TRY(cluster_named(settings, arguments.cluster));
  CALVE_TRY(records.drain(cluster->name(), system_clock().now()));
  if (!arguments.waits) {
    fmt::print("{} is draining; within {} no gateway sends it new queries\n", cluster->name(),
               format_duration(settings.check_interval));
    return {};
  }
  // The first pause is for the gateways to notice. A query shows only once its first page is asked for, so
  // one idle look is not enough.
  for (int idle_looks = 0; idle_looks < 2;) {
    system_clock().sleep(settings.check_interval);
    const int64_t queries = CALVE_TRY(in_context(
        fmt::format("{} is draining, but cannot be waited for", cluster->name()), cluster->check()));
    idle_looks = queries == 0 ? idle_looks + 1 : 0;
  }
  fmt::print("{} is drained\n", cluster->name());
  return {};
}

Result<> resume_cluster(const gateway::Settings& settings, gateway::Records& records,
                        const std::string& name) {
  // The record of a cluster that has left the file would drain the next of that name.
  if (!CALVE_TRY(records.draining()).contains(name)) CALVE_TRY(cluster_named(settings, name));
  CALVE_TRY(records.resume(name));
  fmt::print("{} is resumed\n", name);
  return {};
}

}  // namespace

Result<> run_gateway(const service::Overrides& overrides, const GatewayArguments& arguments) {
  using Verb = GatewayArguments::Verb;
  const std::string file = overrides.file.empty() ? "calve.yaml" : overrides.file;
  const service::Config config = CALVE_TRY(service::load_config(overrides));
  const std::shared_ptr<storage::ObjectStore> store = service::Warehouse::connect_store(config).own_store;
  if (arguments.verb == Verb::serve) return serve_gateway(file, store, config.warehouse);

  const gateway::Settings settings = CALVE_TRY(gateway::load_settings(file));
  gateway::Records records(store, config.warehouse);
  if (arguments.verb == Verb::status) return show_clusters(settings, records, arguments.as_json);
  if (arguments.verb == Verb::drain) return drain_cluster(settings, records, arguments);
  return resume_cluster(settings, records, arguments.cluster);
}

}  // namespace calve::cli
