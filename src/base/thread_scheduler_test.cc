#include "base/thread_scheduler.h"

#include <unistd.h>

#include "base/testing/no_more_threads.h"
#include "base/testing/support.h"
#include "base/threads.h"

namespace calve {
namespace {

TEST(RecentLoad, ApproachesTheThreadsAtWorkAndFadesAfterwards) {
  RecentLoad load;
  Duration now{};
  for (; now < 20s; now += 10ms) load.add(30ms, now);
  EXPECT_NEAR(load.threads(now), 3, 0.05);
  EXPECT_LT(load.threads(now + 10s), 0.05);
}

class ThreadSchedulerTest : public ::testing::Test {
 protected:
  void run(Pool pool, Scheduler::Task work) {
    scheduler_.submit(pool, std::move(work), [] {});
    while (!scheduler_.run_completions()) scheduler_.wait(1s);
  }
  static int niceness() { return nice(0); }  // NOLINT(concurrency-mt-unsafe)
  int niceness_of_spare_work() {
    int found = 0;
    run(Pool::spare, [&] { found = niceness(); });
    return found;
  }

  ManualClock clock_;
  ThreadScheduler scheduler_{2, 1, clock_};
};

TEST_F(ThreadSchedulerTest, SpareWorkGivesWayOnlyWhileTheComputePoolIsBusy) {
  const int usual = niceness();
  EXPECT_EQ(niceness_of_spare_work(), usual);
  run(Pool::compute, [&] { clock_.sleep(3s); });
  EXPECT_EQ(niceness_of_spare_work(), std::min(usual + 15, 19));
  clock_.sleep(10s);
  EXPECT_EQ(niceness_of_spare_work(), usual);
}

TEST_F(ThreadSchedulerTest, EachPoolWorksThoughTheSystemAllowsNoMoreThreads) {
  const testing::NoMoreThreads limit;
  int unfinished = 0;
  for (const Pool pool : {Pool::compute, Pool::compute, Pool::io, Pool::spare}) {
    ++unfinished;
    scheduler_.submit(pool, [] {}, [&] { --unfinished; });
  }
  for (int waits = 0; waits < 60 && unfinished > 0; ++waits) {
    scheduler_.wait(1s);
    scheduler_.run_completions();
  }
  EXPECT_EQ(unfinished, 0);
}

TEST(Threads, WorkThatGetsNoneIsDoneByItsCaller) {
  const auto whose = [] { return std::this_thread::get_id(); };
  EXPECT_NE(start_or_run(whose).get(), whose());
  const testing::NoMoreThreads limit;
  EXPECT_EQ(start_or_run(whose).get(), whose());
}

}  // namespace
}  // namespace calve
