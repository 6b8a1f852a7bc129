// What breaks the line from a log to its table must stop it, and a move of its offsets must settle that.

#include "ingest/testing/worker_fixture.h"
#include "table/own_table.h"

namespace calve::ingest::testing {
namespace {

TEST_F(WorkerTest, ARecreatedTopicStopsTheTableEvenWhileItIsBeingRead) {
  produce(40);
  const Process& worker = world.start_alone();
  catch_up();
  world.kafka.create_topic("clicks", 1);
  produce(60);
  EXPECT_THAT(stop_of(worker), HasSubstr("was re-created"));
  EXPECT_EQ(values(), range(0, 40));
  must(world.set_offsets(world.tables[0], "earliest"));
  catch_up();
  EXPECT_EQ(values(), range(0, 100));
}

TEST_F(WorkerTest, OffsetsLostToRetentionStopTheTable) {
  ingest(10);
  produce(70);
  world.kafka.log(partition).start = 70;
  EXPECT_THAT(stop_of(world.start_alone()), HasSubstr("offsets 10 to 69 of topic clicks partition 0"));
  must(world.set_offsets(world.tables[0], "current"));
  catch_up();
  EXPECT_EQ(values().size(), 20U);
}

TEST_F(WorkerTest, GapsInACompactedTopicAreNoAlarm) {
  produce(10);
  std::erase_if(world.kafka.log(partition).entries,
                [](const auto& entry) { return entry.offset % 5 != 0 && entry.offset != 9; });
  ingest(0);
  EXPECT_EQ(values(), (std::vector<int64_t>{0, 5, 9}));
}

TEST_F(WorkerTest, ATableReplacedBeforeTheCommitGetsNothing) {
  produce(5);
  at_first_commit([&] {
    must(world.catalog().drop(clicks));
    must(world.catalog().create(clicks,
                                {{.name = "other", .type = {iceberg::TypeId::string}},
                                 {.name = "n", .type = {iceberg::TypeId::int64}}},
                                {}));
    return CommitFate::applied;
  });
  EXPECT_THAT(stop_of(world.start_alone()), HasSubstr("dropped and created again"));
  EXPECT_EQ(world.progress(clicks).sequence, 0);
  must(world.set_offsets(world.tables[0], "earliest"));
  catch_up();
  EXPECT_EQ(values(), range(0, 5));
}

TEST_F(WorkerTest, AnOutsideRollbackStopsTheTableUntilItsHistoryIsAccepted) {
  ingest(10);
  const iceberg::SnapshotId earlier = world.progress(clicks).snapshot_id;
  ingest(10);
  must(world.catalog().commit(clicks, {.updates = {iceberg::SetSnapshotRef{"main", {earlier}}}}));
  EXPECT_THAT(stop_of(world.start_alone()), HasSubstr("`calve offsets set shop.clicks --to history`"));
  must(world.set_offsets(world.tables[0], "history"));
  catch_up();
  EXPECT_EQ(values(), range(0, 20));
  EXPECT_EQ(world.progress(clicks).outcomes().rows, 20);
}

TEST_F(WorkerTest, ARollbackIsNoticedEvenAfterAnotherEngineHasWrittenOnTop) {
  ingest(10);
  const iceberg::SnapshotId earlier = world.progress(clicks).snapshot_id;
  ingest(10);
  must(world.catalog().commit(clicks, {.updates = {iceberg::SetSnapshotRef{"main", {earlier}}}}));
  const catalog::Table table = world.load(clicks);
  const auto foreign =
      must(iceberg::SnapshotBuilder({}, world.clock, world.random).build(*table.metadata, *table.store));
  must(world.catalog().commit(
      clicks, {.updates = {iceberg::AddSnapshot{foreign}, iceberg::SetSnapshotRef{"main", {foreign.id}}}}));
  EXPECT_THAT(stop_of(world.start_alone()), HasSubstr("rolled the table back"));
}

TEST_F(WorkerTest, ARollbackIsNoticedAfterAnotherEngineHasExpiredWhatItWentBackTo) {
  ingest(10);
  const iceberg::SnapshotId earlier = world.progress(clicks).snapshot_id;
  ingest(10);
  table::testing::OtherEngine engine = world.other_engine(clicks);
  engine.roll_back(earlier);
  engine.compact_and_expire();
  EXPECT_THAT(stop_of(world.start_alone()), HasSubstr("rolled the table back"));
  EXPECT_THAT(world.set_offsets(world.tables[0], "history"),
              calve::testing::FailsWith(ErrorKind::invalid, "earliest may double them"));
}

TEST_F(WorkerTest, ARollbackIsNoticedByTheParentOfASnapshotThatItUndid) {
  ingest(10);
  const iceberg::SnapshotId earlier = world.progress(clicks).snapshot_id;
  ingest(10);
  table::testing::OtherEngine engine = world.other_engine(clicks);
  const iceberg::SnapshotId staged = engine.commit({});
  engine.roll_back(earlier);
  engine.commit({});
  engine.change({.updates = {iceberg::RemoveSnapshots{{earlier, staged}}}});
  EXPECT_THAT(stop_of(world.start_alone()), HasSubstr("rolled the table back"));
}

TEST_F(WorkerTest, ARollbackCannotBeSettledForSomePartitionsOnly) {
  ingest(10);
  const iceberg::SnapshotId earlier = world.progress(clicks).snapshot_id;
  ingest(10);
  must(world.catalog().commit(clicks, {.updates = {iceberg::SetSnapshotRef{"main", {earlier}}}}));
  EXPECT_THAT(world.set_offsets(world.tables[0], "history", 0),
              calve::testing::FailsWith(ErrorKind::invalid, "all its partitions"));
}

TEST_F(WorkerTest, DeadLettersThatLoseTheirProgressGetNoneTwice) {
  const catalog::TableName letters = dead_letter_table(clicks);
  produce(2, "?");
  ingest(0);
  world.other_engine(letters).remove_properties("calve.");
  produce(1, "?");
  ingest(0);
  EXPECT_EQ(world.rows(letters).size(), 3);
}

TEST_F(WorkerTest, ATableThatLosesItsProgressKeepsTheLettersThatWereOnTheirWay) {
  const catalog::TableName letters = dead_letter_table(clicks);
  world.on_commit = [&](Process&, const catalog::TableName& table, const auto&) {
    return table == letters ? CommitFate::refused : CommitFate::applied;
  };
  produce(2, "?");
  Process& worker = world.start_alone();
  ASSERT_TRUE(world.run_until(
      [&] { return world.catalog().load(clicks) && !world.progress(clicks).dead_letters.empty(); }));
  world.kill(worker);
  world.on_commit = nullptr;
  world.other_engine(clicks).remove_properties(table::progress_key);

  EXPECT_EQ(must(world.set_offsets(world.tables[0], "history")).at(0).from, 2);
  ingest(0);
  EXPECT_EQ(world.rows(letters).size(), 2);
}

TEST_F(WorkerTest, AFormerArchiveThatLosesItsProgressCanBeMoved) {
  ingest(10);
  table::testing::OtherEngine engine = world.other_engine(clicks);
  engine.change({.updates = {iceberg::SetProperties{{{std::string(table::fed_by_property), "shop.hot"}}}}});
  engine.remove_properties(table::progress_key);
  must(world.set_offsets(world.tables[0], "history"));
  ingest(5);
  EXPECT_EQ(values(), range(0, 15));
}

TEST_F(WorkerTest, ARollbackToBeforeATopicWasListedReadsThatFromItsStart) {
  ingest(10);
  const iceberg::SnapshotId earlier = world.progress(clicks).snapshot_id;
  world.kafka.create_topic("more", 1);
  world.tables[0].topics.emplace_back("more");
  world.kafka.produce({"more", 0}, R"({"n": -1})");
  ingest(10);
  world.other_engine(clicks).roll_back(earlier);
  must(world.set_offsets(world.tables[0], "history"));
  ingest(0);
  EXPECT_EQ(values(), range(-1, 20));
}

TEST_F(WorkerTest, AMoveSaysWhatItLeavesOutOfARollback) {
  ingest(10);
  const iceberg::SnapshotId earlier = world.progress(clicks).snapshot_id;
  ingest(10);
  world.other_engine(clicks).roll_back(earlier);
  EXPECT_EQ(must(world.set_offsets(world.tables[0], "current")).at(0).undone_from, 10);
  EXPECT_EQ(must(world.set_offsets(world.tables[0], "current")).at(0).undone_from, std::nullopt);
}

TEST_F(WorkerTest, ARollbackIsSettledWithoutTheTopicThatWasMadeAnew) {
  world.kafka.create_topic("more", 1);
  world.tables[0].topics.emplace_back("more");
  ingest(10);
  const iceberg::SnapshotId earlier = world.progress(clicks).snapshot_id;
  ingest(10);
  world.other_engine(clicks).roll_back(earlier);
  world.kafka.create_topic("more", 1);

  must(world.set_offsets(world.tables[0], "history"));
  EXPECT_THAT(stop_of(world.start_alone()), HasSubstr("--topic more --to earliest"));
  must(world.set_offsets({.name = clicks, .topics = {"more"}}, "earliest"));
  catch_up();
  EXPECT_EQ(values(), range(0, 20));
}

TEST_F(WorkerTest, OneCommandSettlesATruncationAndAnotherBelowIt) {
  ingest(20);
  for (const int64_t cut : {15, 12}) {
    world.kafka.log(partition).elect(cut);
    produce(10);
    Process& worker = world.start_alone();
    EXPECT_THAT(stop_of(worker), HasSubstr("--topic clicks --to current"));
    world.kill(worker);
    EXPECT_EQ(must(world.set_offsets(world.tables[0], "current")).at(0).cut, cut);
  }
  ingest(0);
  std::vector<int64_t> expected = range(0, 40);
  expected.erase(expected.begin() + 20, expected.begin() + 30);
  EXPECT_EQ(values(), expected);
}

TEST_F(WorkerTest, AnotherTablesReadHidesNoTruncation) {
  const TableOptions behind = world.tables[0];
  const TableOptions other{.name = {"shop", "other"}, .topics = {"clicks"}, .freshness = 1s};
  ingest(20);
  world.kafka.log(partition).elect(15);
  world.tables = {other};
  // The other table stands before a gap that hides the cut, and then at the very same offset.
  for (const int count : {3, 0}) {
    ingest(count);
    world.kafka.log(partition).end = 20;
    world.tables = {other, behind};
    Process& worker = world.start_alone();
    EXPECT_THAT(stop_of(worker, 1), HasSubstr("truncated"));
    EXPECT_EQ(worker.report(0).state, TableState::running);
    world.kill(worker);
    world.tables = {other};
  }
}

TEST_F(WorkerTest, AZombiesCommitIsRefusedWhenTheTableHasComeBackToItsOffset) {
  ingest(10);
  produce(10);
  world.start_alone();
  at_first_commit([&] {
    ingest(0);
    world.kafka.log(partition).elect(10);
    must(world.set_offsets(world.tables[0], "current"));
    return CommitFate::applied;
  });
  world.run_for(10s);
  EXPECT_EQ(values(), range(0, 20));
}

}  // namespace
}  // namespace calve::ingest::testing
