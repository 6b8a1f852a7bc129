#include "service/caretaker.h"

#include "base/log.h"
#include "base/ranges.h"
#include "service/derived.h"
#include "service/publication.h"
#include "service/pushing.h"
#include "service/routes.h"
#include "service/upkeep.h"

namespace calve::service {
namespace {

void log_maintenance(const catalog::TableName& table, maintain::Task task,
                     const Result<std::string>& outcome) {
  using maintain::Task;
  if (!outcome) {
    log::warning("{}: {} failed: {}", table, task == Task::table ? "maintenance" : format_as(task),
                 outcome.error().message);
  } else if (task == Task::compaction || task == Task::manifests || task == Task::expiry) {
    log::debug("{}: {}: {}", table, task, *outcome);  // These run every few seconds on a busy table.
  } else {
    log::info("{}: {}: {}", table, task, *outcome);
  }
}

// A refresh that is under way keeps the configuration.
models::Environment lasting_environment(const std::shared_ptr<const Config>& config,
                                        const Warehouse& warehouse) {
  models::Environment environment = model_environment(*config, warehouse);
  environment.will_exist = [config](const catalog::TableName& name) { return will_exist(*config, name); };
  return environment;
}

}  // namespace

Caretaker::Caretaker(std::shared_ptr<const Config> config, const Warehouse& warehouse, TableGauges& gauges,
                     Scheduler& scheduler)
    : config_(std::move(config)),
      warehouse_(warehouse),
      gauges_(gauges),
      maintainer_({}, scheduler, warehouse.environment(rewrite_bytes_for(config_->memory_limit)),
                  log_maintenance),
      refresher_(
          config_->models, [this](const catalog::TableName& name) { return maintainer_.has_lease(name); },
          scheduler, lasting_environment(config_, warehouse)),
      publishing_(
          warehouse.catalog(), [this](const catalog::TableName& name) { return is_mine_to_publish(name); },
          warehouse.is_remote(), scheduler, system_clock(), system_random()),
      jobs_(scheduler) {
  for (const maintain::Options& table : config_->maintained) keep(table);
}

void Caretaker::step() {
  maintainer_.step();
  refresher_.step();
  for (const catalog::TableName& name : warehouse_.take_changed_tables()) publishing_.notice(name);
  publishing_.step();
  if (system_clock().uptime() >= pattern_search_after_) look_for_pattern_tables();
  if (system_clock().uptime() >= pushed_search_after_) look_for_pushed_tables();
}

void Caretaker::set_pauses(const std::map<std::string, control::Pause>& pauses) {
  refresher_.set_paused(pauses | std::views::keys | std::ranges::to<std::set>());
}

void Caretaker::keep(const maintain::Options& table) {
  if (table.freshness) gauges_.set_target(format_as(table.name), *table.freshness);
  keep_unwatched(table);
}

void Caretaker::keep_unwatched(const maintain::Options& table) {
  maintainer_.add(table);
  if (auto publication = publication_of(table)) publishing_.add(*std::move(publication));
}

// A lease outlasts a worker's death by longer than a Delta log should wait, and two may publish at once.
bool Caretaker::is_mine_to_publish(const catalog::TableName& name) const {
  return claimed_elsewhere_ &&
         (!claimed_elsewhere_->contains(format_as(name)) || maintainer_.has_lease(name));
}

void Caretaker::keep_routed(std::span<ingest::TableTask* const> tables) {
  if (config_->routes.empty()) return;
  for (const ingest::TableTask* table : tables) {
    if (!routed_.insert(table->options().name).second) continue;
    for (const maintain::Options& options : upkeep_of_routed(*config_, table->options())) keep(options);
  }
}

Duration Caretaker::next_search() const {
  return system_clock().uptime() + (warehouse_.is_remote() ? 1min : 2s);
}

// Once is enough: a table stays here when its topic is deleted later.
void Caretaker::look_for_pattern_tables() {
  pattern_search_after_ = Duration::max();
  jobs_.run(
      Pool::io,
      [config = config_, &warehouse = warehouse_, known = routed_] {
        return find_pattern_tables(*config, warehouse, known);
      },
      [this](Result<std::vector<maintain::Options>> found) {
        if (!found) pattern_search_after_ = next_search();
        for (const maintain::Options& options : std::move(found).value_or(std::vector<maintain::Options>()))
          keep_unwatched(options);
      });
}

void Caretaker::look_for_pushed_tables() {
  pushed_search_after_ = Duration::max();
  jobs_.run(
      Pool::io,
      [config = config_, &warehouse = warehouse_, known = pushed_] {
        return find_pushed_tables(*config, warehouse, known);
      },
      [this](const Result<std::vector<maintain::Options>>& found) {
        pushed_search_after_ = next_search();
        keep_pushed(found);
      });
}

void Caretaker::keep_pushed_now() { keep_pushed(find_pushed_tables(*config_, warehouse_, pushed_)); }

void Caretaker::keep_pushed(const Result<std::vector<maintain::Options>>& found) {
  if (!found) return;
  for (const maintain::Options& options : *found) {
    pushed_.insert(options.name);
    keep(options);
  }
}

void Caretaker::describe(control::Heartbeat& heartbeat) const {
  heartbeat.maintainable = maintainer_.table_names();
  heartbeat.leases = maintainer_.claims();
  add_all(heartbeat.tables, refresher_.reports());
}

void Caretaker::hear(const control::Heartbeat& own, std::span<const control::Heartbeat> others,
                     Duration recent) {
  maintainer_.share_with(own, others);
  claimed_elsewhere_.emplace();
  for (const control::Heartbeat& other : others) {
    if (!other.has_ended && own.time - other.time < recent) add_all(*claimed_elsewhere_, other.leases);
  }
}

}  // namespace calve::service
