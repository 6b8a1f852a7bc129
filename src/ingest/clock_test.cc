// What a worker says about time, also when its clock has been wrong.

#include "ingest/testing/worker_fixture.h"

namespace calve::ingest::testing {
namespace {

TEST(LogEnds, ATableThatStaysFarBehindStillGrowsComplete) {
  LogEnds ends;
  const Instant start = from_epoch_millis(0);
  table::Progress progress;
  for (int64_t second = 1; second <= 3000; ++second) {
    ends.note(start + second * 1s, {{"t", {.partitions = {{0, second, second}}}}});
    progress.sources["kafka:t"].partitions[0].position.next = second - 1200;
    ends.reach(progress);
  }
  EXPECT_LE(ends.complete_through(), start + 1800s);
  EXPECT_GT(ends.complete_through(), start + 1740s);
}

TEST_F(WorkerTest, CompletenessComesBackWithAClockThatWasAhead) {
  const Process& worker = world.start_alone();
  world.clock.jump(48h);
  produce(1);
  catch_up();
  ASSERT_GT(world.progress(clicks).complete_through, world.clock.now() - 1min);

  world.clock.jump(-48h);
  const Instant set_at = world.clock.now();
  world.run_for(3s);
  EXPECT_GT(worker.report().complete_through, set_at);
  EXPECT_LE(worker.report().complete_through, world.clock.now());
  produce(1);
  catch_up();
  EXPECT_GT(world.progress(clicks).complete_through, set_at);
  EXPECT_LE(world.progress(clicks).complete_through, world.clock.now());
}

TEST_F(WorkerTest, AFailoverIsNotToldToGoToATimeInTheFuture) {
  world.clock.jump(48h);
  ingest(1);
  world.clock.jump(-48h);
  world.kafka.cluster_id = "mirror";
  EXPECT_THAT(stop_of(world.start_alone()), HasSubstr("--to TIME"));
}

TEST_F(WorkerTest, ACutOffInTheFutureIsReportedAndWaitedOut) {
  ingest(1);
  const std::string property(table::orphan_cutoff_property);
  const std::string cutoff = std::to_string(epoch_millis(world.clock.now() + 1h));
  world.other_engine(clicks).change({.updates = {iceberg::SetProperties{{{property, cutoff}}}}});
  produce(1);
  const Process& worker = world.start_alone();
  ASSERT_TRUE(world.run_until([&] { return worker.report().state == TableState::waiting; }));
  EXPECT_THAT(worker.report().message, HasSubstr(property));
  world.clock.jump(1h);
  catch_up();
  EXPECT_EQ(values(), range(0, 2));
}

}  // namespace
}  // namespace calve::ingest::testing
