#pragma once

#include "control/directives.h"
#include "delta/publishing.h"
#include "ingest/table_task.h"
#include "maintain/maintainer.h"
#include "models/refresher.h"
#include "service/table_gauges.h"
#include "service/warehouse.h"

namespace calve::service {

// All that a process does to tables under one configuration, but for feeding them: maintenance, models and
// Delta logs. It may be destroyed while the scheduler still has its jobs. For the coordinating thread only.
class Caretaker {
 public:
  // All but the configuration must outlive it, and the warehouse its jobs too.
  Caretaker(std::shared_ptr<const Config> config, const Warehouse& warehouse, TableGauges& gauges,
            Scheduler& scheduler);

  [[nodiscard]] const std::shared_ptr<const Config>& config() const { return config_; }
  maintain::Maintainer& maintainer() { return maintainer_; }
  models::Refresher& refresher() { return refresher_; }
  delta::Publishing& publishing() { return publishing_; }

  void step();
  void set_pauses(const std::map<std::string, control::Pause>& pauses);
  // Takes on those among them that routes have made.
  void keep_routed(std::span<ingest::TableTask* const> tables);
  // Waits, where step() looks for them now and then.
  void keep_pushed_now();

  // Adds its part to a heartbeat.
  void describe(control::Heartbeat& heartbeat) const;
  // `own` was published before `others` were read, which are at most `recent` old while their workers are
  // well.
  void hear(const control::Heartbeat& own, std::span<const control::Heartbeat> others, Duration recent);

 private:
  void keep(const maintain::Options& table);
  // With no target for its freshness, as nothing may be feeding it.
  void keep_unwatched(const maintain::Options& table);
  [[nodiscard]] Duration next_search() const;
  void look_for_pattern_tables();
  void look_for_pushed_tables();
  void keep_pushed(const Result<std::vector<maintain::Options>>& found);
  [[nodiscard]] bool is_mine_to_publish(const catalog::TableName& name) const;

  std::shared_ptr<const Config> config_;
  const Warehouse& warehouse_;
  TableGauges& gauges_;
  std::set<catalog::TableName> routed_;
  std::set<catalog::TableName> pushed_;
  Duration pattern_search_after_ = next_search();  // By then most are known, from their topics.
  Duration pushed_search_after_{};
  std::optional<std::set<std::string>> claimed_elsewhere_;  // Nothing until it has heard who is there.
  maintain::Maintainer maintainer_;
  models::Refresher refresher_;
  delta::Publishing publishing_;
  Jobs jobs_;
};

}  // namespace calve::service
