#pragma once

#include "ingest/testing/simulation.h"

namespace calve::service::testing {

// Every fault that can strike a simulation's workers, at random.
class Storm {
 public:
  explicit Storm(ingest::testing::Simulation& world) : world_(world) {}

  void begin();
  // Before each tick: workers start, freeze and die, clocks jump, partitions and their leaders move, and late
  // commits land.
  void disturb();
  // With a fresh worker, none frozen, and every clock right.
  void end();
  [[nodiscard]] bool is_raging() const { return is_raging_; }

  template <typename Item>
  const Item& pick(const std::vector<Item>& items) {
    return items[random_.below(items.size())];
  }

 private:
  Result<> strike(ingest::testing::Simulation::Process& process, uint64_t one_in);
  void step_clock(ingest::testing::Simulation::Process& process);
  void rebalance();

  ingest::testing::Simulation& world_;
  Random& random_ = world_.random;
  bool is_raging_ = false;
};

}  // namespace calve::service::testing
