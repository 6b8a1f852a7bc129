#include "service/testing/storm.h"

namespace calve::service::testing {

using ingest::testing::CommitFate;
using Process = ingest::testing::Simulation::Process;

void Storm::begin() {
  is_raging_ = true;
  if (random_.one_in(2)) world_.skew_max = 5s;  // Beyond the simulations' grace periods and orphan ages.
  world_.kafka.fault_one_in = 60;
  world_.on_store_call = [this](Process& process, const std::string&) { return strike(process, 500); };
  world_.on_commit = [this](Process& process, const auto&, const auto&) {
    if (!strike(process, 12)) return CommitFate::refused;
    return random_.one_in(3) ? static_cast<CommitFate>(random_.below(5)) : CommitFate::applied;
  };
}

void Storm::disturb() {
  if (std::ranges::count(world_.processes(), false, &Process::is_dead) < 2 && random_.one_in(5)) {
    world_.start();
    rebalance();
  }
  for (const auto& process : world_.processes()) {
    if (random_.one_in(process->is_frozen ? 40 : 150)) process->is_frozen = !process->is_frozen;
    if (random_.one_in(400)) world_.kill(*process);
    if (random_.one_in(30)) step_clock(*process);
  }
  if (random_.one_in(40)) rebalance();
  if (random_.one_in(60)) {
    auto& log = world_.kafka.log(pick(world_.kafka.partitions()));
    log.elect(log.end);
  }
  if (random_.one_in(20)) world_.land_delayed_commits();
}

void Storm::end() {
  is_raging_ = false;
  world_.kafka.fault_one_in = 0;
  world_.on_store_call = nullptr;
  world_.on_commit = nullptr;
  world_.start();
  for (const auto& process : world_.processes()) {
    process->is_frozen = false;
    process->clock.set_skew({});
  }
  rebalance();
}

// In the middle of a job, a worker may fail, die, see its clock jump, or stall while the others run on.
Result<> Storm::strike(Process& process, uint64_t one_in) {
  if (random_.one_in(one_in * 2)) world_.kill(process);
  if (random_.one_in(one_in)) step_clock(process);
  if (random_.one_in(one_in)) world_.run_for(Duration(random_.below(1'500'000)));
  if (random_.one_in(one_in)) return fail(ErrorKind::unavailable, "a simulated fault");
  return {};
}

void Storm::step_clock(Process& process) {
  process.clock.set_skew(Duration(random_.below((2 * world_.skew_max.count()) + 1)) - world_.skew_max);
}

// Owners are not given time to let go, and now and then are not told at all.
void Storm::rebalance() {
  std::vector<Process*> members;
  for (const auto& process : world_.processes()) {
    if (!is_raging_ || !random_.one_in(3)) process->member->wanted.clear();
    if (!process->is_dead && !process->is_frozen) members.push_back(process.get());
  }
  if (members.empty()) return;
  for (const kafka::Partition& partition : world_.kafka.partitions())
    pick(members)->member->wanted.insert(partition);
}

}  // namespace calve::service::testing
