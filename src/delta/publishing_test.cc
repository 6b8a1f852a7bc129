#include "delta/publishing.h"

#include "base/thread_scheduler.h"
#include "delta/testing/published_table.h"

namespace calve::delta::testing {
namespace {

using DeltaPublishing = PublishedTable;

TEST_F(DeltaPublishing, ReportsAFirstRoundThatFailsForATableThatAsksForItself) {
  create();
  must(run());
  must(engine.load().store->put(in_log("1.json"), "not JSON", storage::Put::replace_unsynced));
  ThreadScheduler scheduler(1, 1);
  Publishing publishing(
      *lake.catalog, [](const auto&) { return true; }, /*is_remote=*/false, scheduler, lake.clock,
      lake.random);
  publishing.add({.name = name, .policy = [this](const auto&) { return retention; }, .is_configured = false});
  publishing.step();
  while (!scheduler.run_completions()) scheduler.wait(1s);
  EXPECT_THAT(publishing.failures(), ::testing::SizeIs(1));
}

}  // namespace
}  // namespace calve::delta::testing
