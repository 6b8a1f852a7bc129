#include "service/ingestion.h"

#include <fmt/ranges.h>

#include "base/encoding.h"
#include "base/thread_scheduler.h"

namespace calve::service {
namespace {

using control::TableState;
using ingest::TableTask;

// How long --until-caught-up waits on an outage. One that is there from the start is more likely a mistake.
constexpr Duration patience_at_start = 3s;
constexpr Duration patience_later = 1min;

// Workers share a group only if they feed the same tables: any other member would take partitions
// that these tables then never get.
std::string default_group(const std::string& warehouse_id, const ClusterConfig& cluster) {
  std::set<std::string> parts{warehouse_id};
  for (const ingest::TableOptions& table : cluster.tables) {
    for (const std::string& topic : table.topics) parts.insert(fmt::format("{} {}", table.name, topic));
  }
  for (const auto& route : cluster.patterns)
    parts.insert(fmt::format("{} {}", route->rule.table.text(), pattern_of(*route)));
  return fmt::format("calve-{:016x}", stable_hash(fmt::to_string(fmt::join(parts, "\n"))));
}

// The rest of the limit is for the program itself, for encoding, and for what the allocator keeps.
size_t buffer_bytes_for(const Config& config) { return (config.memory_limit - 96_MiB) * 5 / 16; }

size_t prefetch_bytes_for(const Config& config) {
  return std::min(config.memory_limit / 16 / config.clusters.size() / (config.tenants.size() + 1), 64_MiB);
}

bool can_all_wait(const Config& config, const RunOptions& options) {
  const auto can_wait = [](const ingest::TableOptions& table) { return table.freshness >= 5s; };
  return !options.until_caught_up &&
         std::ranges::all_of(
             config.clusters | std::views::values,
             [&](const ClusterConfig& cluster) { return std::ranges::all_of(cluster.tables, can_wait); }) &&
         std::ranges::all_of(config.routes, [&](const RouteConfig& route) {
           return can_wait(route.options->usual) &&
                  std::ranges::all_of(route.options->overrides | std::views::values, can_wait);
         });
}

}  // namespace

size_t parallelism_for(const Config& config) {
  return std::clamp<size_t>(buffer_bytes_for(config) / 24_MiB, 1, usable_cores());
}

// Passes jobs on, and keeps what they refer to for as long as any of them exists.
class Ingestion::Connections final : public Scheduler {
 public:
  struct Held {
    std::vector<std::shared_ptr<kafka::Cluster>> clusters;
    std::vector<std::shared_ptr<registry::Registry>> registries;
  };

  explicit Connections(Scheduler& inner) : inner_(inner) {}

  Held& held() { return *held_; }
  void submit(Pool pool, Task work, Task done) override {
    inner_.submit(pool, Holding{held_, std::move(work)}, Holding{held_, std::move(done)});
  }
  bool run_completions() override { return inner_.run_completions(); }

 private:
  struct Holding {
    void operator()() { task(); }
    std::shared_ptr<const Held> held;
    Task task;
  };

  Scheduler& inner_;
  std::shared_ptr<Held> held_ = std::make_shared<Held>();
};

Ingestion::Ingestion(std::shared_ptr<const Config> config, const Warehouse& warehouse,
                     const RunOptions& options, Scheduler& scheduler)
    : config_(std::move(config)),
      is_unhurried_(can_all_wait(*config_, options)),
      connections_(std::make_unique<Connections>(scheduler)),
      worker_({.buffer_bytes = buffer_bytes_for(*config_),
               .parallelism = parallelism_for(*config_),
               .index = options.index_limits,
               .is_remote = warehouse.is_remote(),
               .tenants = config_->tenants},
              *connections_, system_clock()) {}

Ingestion::~Ingestion() = default;

Result<std::unique_ptr<Ingestion>> Ingestion::start(std::shared_ptr<const Config> config,
                                                    const Warehouse& warehouse, const RunOptions& options,
                                                    Scheduler& scheduler) {
  auto ingestion = std::make_unique<Ingestion>(std::move(config), warehouse, options, scheduler);
  CALVE_TRY(ingestion->join_clusters(warehouse));
  return ingestion;
}

Result<> Ingestion::join_clusters(const Warehouse& warehouse) {
  auto& [clusters, registries] = connections_->held();
  for (const ClusterConfig& cluster : config_->clusters | std::views::values) {
    if (cluster.tables.empty() && cluster.patterns.empty()) continue;
    const std::string group = cluster.group.value_or(default_group(warehouse.id(), cluster));
    clusters.push_back(CALVE_TRY(kafka::connect(
        {cluster.brokers, group, cluster.properties, prefetch_bytes_for(*config_), is_unhurried_})));
    registries.push_back(registry::connect(cluster.registry, system_clock()));
    CALVE_TRY(worker_.add_cluster(warehouse.environment(*clusters.back(), *registries.back()), cluster.tables,
                                  cluster.patterns));
    groups_.push_back(group);
  }
  return {};
}

void Ingestion::set_pauses(const std::map<std::string, control::Pause>& pauses) {
  worker_.set_paused(pauses | std::views::keys | std::ranges::to<std::set>());
}

void Ingestion::hear(std::span<const control::Heartbeat> heartbeats) {
  stops_elsewhere_.clear();
  for (const control::Heartbeat& other : heartbeats) {
    // One that was last heard before this worker began may be the process that it replaces.
    if (other.has_ended || other.time < started_at_) continue;
    std::ranges::copy_if(other.tables, std::back_inserter(stops_elsewhere_),
                         [](const auto& table) { return table.state == TableState::stopped; });
  }
}

// Another worker that has stopped the table keeps its partitions, so this one would wait for ever.
const control::TableReport* Ingestion::stop_elsewhere(const TableTask& table) const {
  for (const control::TableReport& stop : stops_elsewhere_) {
    if (stop.name != format_as(table.options().name)) continue;
    const control::TableReport own = table.report();
    if (stop.uuid == own.uuid && stop.restart_sequence == own.restart_sequence && !own.uuid.empty()) {
      return &stop;
    }
  }
  return nullptr;
}

bool Ingestion::is_held_back_elsewhere(const TableTask& route) const {
  return std::ranges::any_of(route.routed_tables(),
                             [&](const TableTask* table) { return stop_elsewhere(*table) != nullptr; });
}

bool Ingestion::is_finished(const TableTask& table) const {
  if (const TableTask* awaited = table.awaited()) return !awaited->is_caught_up() && is_finished(*awaited);
  // A table that its SQL reads may be about to be made.
  const bool is_at_start = table.progress() == nullptr && !table.options().refining.has_sql();
  // A route waits for its tables.
  return table.is_caught_up() || table.is_paused() || table.options().is_routed ||
         table.is_held_back(patience_later) || is_held_back_elsewhere(table) ||
         stop_elsewhere(table) != nullptr || table.health().state() == TableState::stopped ||
         table.health().waited() > (is_at_start ? patience_at_start : patience_later);
}

bool Ingestion::is_finished() const {
  const auto has_searched = [](const auto& reader) {
    return reader->search().has_looked() || reader->search().health().waited() > patience_at_start;
  };
  return std::ranges::all_of(worker_.readers(), has_searched) &&
         std::ranges::all_of(worker_.tables(), [&](const TableTask* table) { return is_finished(*table); });
}

std::vector<std::string> Ingestion::failures() const {
  std::vector<std::string> sentences;
  for (const auto& reader : worker_.readers()) {
    if (!reader->search().has_looked())
      sentences.push_back("the search for topics has not finished: " + reader->search().health().message());
  }
  for (const TableTask* table : worker_.tables()) {
    const control::TableReport* elsewhere = stop_elsewhere(*table);
    const std::string message = elsewhere != nullptr          ? elsewhere->message
                                : table->awaited() != nullptr ? table->report().message
                                                              : table->health().message();
    // A route and its tables each speak only of their own trouble.
    const bool is_anothers =
        table->options().is_routed || table->is_held_back(patience_later) || is_held_back_elsewhere(*table);
    if (is_anothers ? message.empty() : table->is_caught_up()) continue;
    sentences.push_back(fmt::format("{} has not caught up: {}", table->options().name,
                                    !message.empty()     ? message
                                    : table->is_paused() ? "it is paused"
                                                         : "interrupted"));
  }
  return sentences;
}

bool Ingestion::is_wound_down() const {
  return std::ranges::all_of(worker_.tables(), [](const TableTask* table) {
    return table->is_settled() || table->health().waited() > 2s;
  });
}

control::TableReport Ingestion::report_of(const TableTask& table) const {
  control::TableReport report = table.report();
  if (table.is_paused()) report.state = std::max(report.state, TableState::paused);
  const size_t tenant = ingest::tenant_of(config_->tenants, table.options().name);
  if (tenant == config_->tenants.size() || !report.message.empty() || report.lag <= 0) return report;
  if (const auto& [space, share, quota] = config_->tenants[tenant]; quota && quota->is_binding()) {
    report.message = fmt::format("held to the quota of {}, {}/s a worker; raise it under 'tenants'", space,
                                 format_bytes(quota->per_second()));
  }
  return report;
}

std::vector<control::TableReport> Ingestion::reports() const {
  std::vector<control::TableReport> all;
  for (const auto& [reader, group] : std::views::zip(worker_.readers(), groups_)) {
    for (const TableTask* table : reader->tables()) all.emplace_back(report_of(*table)).group = group;
  }
  return all;
}

std::vector<TableActivity> Ingestion::activity() const {
  std::vector<TableActivity> all;
  for (const TableTask* table : worker_.tables()) {
    const table::Outcomes outcomes =
        table->progress() != nullptr ? table->progress()->outcomes() : table::Outcomes{};
    all.push_back(
        {report_of(*table), outcomes.rows, outcomes.dead_letters, table->unread(), table->records_read()});
  }
  return all;
}

}  // namespace calve::service
