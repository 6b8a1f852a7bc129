#include "maintain/maintainer.h"

#include "maintain/testing/kept_table.h"

namespace calve::maintain::testing {
namespace {

// Runs each job at once, except on the spare thread, where nothing runs until the test says so.
class BusyMachine final : public Scheduler {
 public:
  void submit(Pool pool, Task work, Task done) override {
    if (pool == Pool::spare && !has_free_core)
      return waiting.emplace_back(std::move(work), std::move(done)), void();
    work();
    done();
  }
  bool run_completions() override {
    for (auto& [work, done] : std::exchange(waiting, {}))
      submit(Pool::spare, std::move(work), std::move(done));
    return false;
  }

  bool has_free_core = true;
  std::vector<std::pair<Task, Task>> waiting;
};

class Maintaining : public KeptTable {
 protected:
  Maintainer start() {
    return {{options}, machine, environment(), [](const auto&...) {}};
  }
  void step(Maintainer& maintainer, int times = 20) {
    for (int turn = 0; turn < times; ++turn) {
      machine.run_completions();
      maintainer.step();
    }
  }

  BusyMachine machine;
};

TEST_F(Maintaining, ExpiryGoesOnWhileCompactionWaitsForACore) {
  settings = {.quiet_after = 0s, .snapshots_max = 3, .tags_kept = 0s};
  machine.has_free_core = false;
  Maintainer maintainer = start();
  maintainer.take_all();
  append({0});
  for (int64_t id = 1; id < 40; ++id) {
    append({id});
    step(maintainer, 3);
    ASSERT_LE(metadata().snapshots.size(), 9);
  }
  EXPECT_EQ(files().size(), 40);
  machine.has_free_core = true;
  maintainer.hurry();
  step(maintainer);
  EXPECT_TRUE(maintainer.is_idle());
  EXPECT_EQ(files().size(), 1);
}

// A worker whose heartbeat and its reading of the others are separate steps.
struct Member {
  control::Heartbeat heartbeat;
  std::unique_ptr<Maintainer> maintainer;
  bool has_published = false;
};

TEST_F(Maintaining, ATableHasOneHolderAtATimeAndSoonGetsOne) {
  const auto holders = [](const std::deque<Member>& members) {
    return std::ranges::count_if(members,
                                 [](const Member& member) { return !member.maintainer->leases().empty(); });
  };
  for (uint64_t seed = 0; seed < 30; ++seed) {
    SeededRandom chance(seed);
    std::deque<Member> members;
    std::map<std::string, control::Heartbeat> published;
    const auto advance = [&](Member& member) {
      if (std::exchange(member.has_published, !member.has_published)) {
        return member.maintainer->share_with(member.heartbeat,
                                             published | std::views::values | std::ranges::to<std::vector>());
      }
      member.heartbeat.time = lake.clock.now();
      member.heartbeat.leases = member.maintainer->claims();
      published[member.heartbeat.worker] = member.heartbeat;
    };
    for (int turn = 0; turn < 300; ++turn) {
      if (members.empty() || chance.one_in(20)) {
        members.push_back({{.worker = chance.uuid(), .maintainable = {"shop.t"}},
                           std::make_unique<Maintainer>(std::vector{options}, machine, environment(),
                                                        [](const auto&...) {})});
      }
      advance(members[chance.below(members.size())]);
      if (chance.one_in(30)) members.pop_front();
      lake.clock.sleep(chance.one_in(30) ? 9s : 300ms);
      ASSERT_LE(holders(members), 1) << "seed " << seed;
    }
    for (int round = 0; round < 30; ++round) {
      std::ranges::for_each(members, advance);
      lake.clock.sleep(500ms);
    }
    EXPECT_EQ(holders(members), members.empty() ? 0 : 1) << "seed " << seed;
  }
}

TEST_F(Maintaining, AWorkerThatWouldNotMaintainATableDoesNotClaimIt) {
  EXPECT_EQ(start().claims().size(), 1);
  options.runs_in_background = false;
  EXPECT_TRUE(start().claims().empty());
}

TEST_F(Maintaining, NothingStartsWithoutTheLease) {
  settings.quiet_after = 0s;
  append({1});
  append({2});
  Maintainer maintainer = start();
  const control::Heartbeat holder{.worker = "other", .time = lake.clock.now(), .leases = {"shop.t"}};
  const auto files_after_hearing = [&] {
    maintainer.share_with({.worker = "me", .time = lake.clock.now(), .leases = maintainer.claims()},
                          {&holder, 1});
    step(maintainer);
    return files().size();
  };
  EXPECT_EQ(files_after_hearing(), 2);
  lake.clock.sleep(control::Heartbeat::silence_max);
  EXPECT_EQ(files_after_hearing(), 1);
}

}  // namespace
}  // namespace calve::maintain::testing
