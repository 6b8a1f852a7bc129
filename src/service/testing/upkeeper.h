#pragma once

#include "ingest/testing/simulation.h"
#include "maintain/maintainer.h"

namespace calve::service::testing {

maintain::Environment upkeep_environment(ingest::testing::Simulation::Process& process);

// A simulated worker's maintenance. It takes every table, as if it could not hear the other workers. A task
// that fails for any reason but a fault, or one that matches `fair_refusals`, fails the test.
class Upkeeper {
 public:
  using Changes = std::map<maintain::Task, int>;

  // `changes` counts what each task has done.
  Upkeeper(ingest::testing::Simulation::Process& process, std::vector<maintain::Options> tables,
           Changes& changes, const char* fair_refusals = "^$");

  void add(maintain::Options table);
  void step() { maintainer_.step(); }
  // As `calve maintain` does.
  void run_now(const maintain::Options& table, maintain::Request request = {}) const;

 private:
  maintain::Environment environment_;
  maintain::Keeper::Listener listener_;
  maintain::Maintainer maintainer_;
};

}  // namespace calve::service::testing
