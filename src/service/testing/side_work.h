#pragma once

#include <set>

#include "delta/publishing.h"
#include "models/refresher.h"
#include "service/config.h"
#include "service/testing/upkeeper.h"

namespace calve::service::testing {

// A simulated worker's maintenance, models and Delta logs, with no regard for the others' leases.
class SideWork {
 public:
  SideWork(ingest::testing::Simulation::Process& process, std::shared_ptr<const Config> config,
           Upkeeper::Changes& changes, const char* fair_refusals = "^$");

  void step();
  // Brings every model and log up to date. Gives a sentence for each that cannot be.
  [[nodiscard]] std::vector<std::string> finish();
  // The same, where a table may have been dropped. False if a failure had a remedy, which has now been
  // followed.
  [[nodiscard]] bool finish_or_remedy();

  Upkeeper upkeeper;

 private:
  void keep(const maintain::Options& table);

  ingest::testing::Simulation::Process& process_;
  std::shared_ptr<const Config> config_;
  delta::Publishing publishing_;
  models::Refresher refresher_;
  std::set<catalog::TableName> seen_;
};

}  // namespace calve::service::testing
