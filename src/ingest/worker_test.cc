// A worker commits each record once, through outages, bad records and changes of owner.

#include "ingest/testing/worker_fixture.h"

namespace calve::ingest::testing {
namespace {

TEST_F(WorkerTest, AZombiesCommitIsRefused) {
  produce(50);
  world.start_alone();
  at_first_commit([&] {
    ingest(30);
    return CommitFate::applied;
  });
  catch_up();
  world.run_for(3s);
  EXPECT_EQ(values(), range(0, 80));
}

TEST_F(WorkerTest, AnIdleTableGetsNoCommits) {
  produce(5);
  world.start_alone();
  catch_up();
  const std::string before = world.load(clicks).metadata_location;
  world.run_for(30s);
  EXPECT_EQ(world.load(clicks).metadata_location, before);
}

TEST_F(WorkerTest, AnUnansweredCommitCountsOnceWheneverItLands) {
  world.start_alone();
  for (const CommitFate fate : {CommitFate::reply_lost, CommitFate::repeat_conflict, CommitFate::delayed}) {
    produce(10);
    at_first_commit([=] { return fate; });
    catch_up();
    world.land_delayed_commits();
  }
  // This time it lands after the writer has looked and found nothing, just before the second attempt.
  produce(10);
  world.on_commit = [&, attempts = 0](Process&, const auto&, const auto&) mutable {
    world.land_delayed_commits();
    return ++attempts == 1 ? CommitFate::delayed : CommitFate::applied;
  };
  catch_up();
  world.run_for(3s);
  EXPECT_EQ(values(), range(0, 40));
  EXPECT_EQ(world.kafka.records_fetched, 40) << "the writer should have found its own snapshots";
}

TEST_F(WorkerTest, ProgressSurvivesAnotherEnginesCompactionAndExpiry) {
  ingest(30);
  world.other_engine(clicks).compact_and_expire();
  ingest(5);
  EXPECT_EQ(values(), range(0, 35));
}

TEST_F(WorkerTest, ALargeProgressRecordGoesInAFile) {
  world.kafka.create_topic("clicks", 50);
  ingest(3);
  const catalog::Table table = world.load(clicks);
  EXPECT_FALSE(table.metadata->current_snapshot()->summary.contains(table::progress_key));
  EXPECT_EQ(must(table::read_progress_from_history(table, table.metadata->current_snapshot())),
            world.progress(clicks));
}

TEST_F(WorkerTest, AKeyNamedLikeAPartitionFieldGetsAnotherName) {
  world.kafka.produce(partition, R"({"_ingested_at_day":7})");
  ingest(0);
  EXPECT_EQ(world.rows(clicks).at(0).at("_ingested_at_day__2"), 7);
}

TEST_F(WorkerTest, OnlyATableThatCalveCreatesGetsTheDefaultPartitioning) {
  const catalog::TableName theirs{"shop", "theirs"};
  must(world.catalog().create(theirs, {{.name = "n", .type = {iceberg::TypeId::int64}}}, {}));
  world.tables.push_back({.name = theirs, .topics = {"clicks"}});
  ingest(1);
  EXPECT_EQ(world.load(clicks).metadata->spec().fields.at(0).name, "_ingested_at_day");
  EXPECT_TRUE(world.load(theirs).metadata->spec().fields.empty());
}

TEST_F(WorkerTest, PartitionTermsIgnoreCaseAndATypoIsReported) {
  constexpr auto identity = iceberg::Transform::Kind::identity;
  world.tables[0].partition_by = {{"country", {identity}}, {"ctiy", {identity}}};
  world.kafka.produce(partition, R"({"Country":"DE","city":"Bonn"})");
  const Process& worker = world.start_alone();
  catch_up();
  world.run_for(1s);
  EXPECT_EQ(world.load(clicks).metadata->spec().fields.at(0).name, "Country");
  EXPECT_THAT(worker.report().message, HasSubstr("did you mean 'city'?"));
}

TEST_F(WorkerTest, TheStartIsChosenOnceWhoeverOwnsThePartitionLater) {
  produce(25);
  world.tables[0].start.kind = Start::Kind::latest;
  Process& first = world.start();
  ASSERT_TRUE(world.run_until([&] { return first.report().state == TableState::running; }));
  world.kill(first);
  ingest(5);
  EXPECT_EQ(values(), range(25, 30));
}

TEST_F(WorkerTest, OnErrorStopCommitsUpToTheBadRecord) {
  world.tables[0].on_error = OnError::stop;
  produce(3);
  produce(1, "?");
  produce(200);
  EXPECT_THAT(stop_of(world.start_alone()), HasSubstr("--topic clicks --partition 0 --to 4"));
  EXPECT_EQ(values(), range(0, 3));
  must(world.set_offsets(world.tables[0], "4"));
  catch_up();
  EXPECT_EQ(values().size(), 203U);
}

TEST_F(WorkerTest, AFloodOfDeadLettersStopsTheTableAndStaysStopped) {
  world.limits.chunk_bytes = 1_MiB;
  produce(5);
  produce(600, "?");
  const Process& worker = world.start_alone();
  EXPECT_THAT(stop_of(worker), HasSubstr("flood of dead letters"));
  const table::Progress stopped_at = world.progress(clicks);
  world.run_for(20s);
  EXPECT_EQ(world.progress(clicks), stopped_at);
  EXPECT_EQ(values(), range(0, 5));
  EXPECT_LE(stopped_at.outcomes().dead_letters, 500);
}

TEST_F(WorkerTest, OneTablesOutageLeavesAnotherOnTheSameTopicFresh) {
  const catalog::TableName other{"shop", "other"};
  world.tables.push_back({.name = other, .topics = {"clicks"}, .freshness = 1s});
  produce(10);
  const Process& worker = world.start_alone();
  catch_up();
  world.on_store_call = [](Process&, const std::string& location) -> Result<> {
    if (location.contains("/other/")) return fail(ErrorKind::unavailable, "no space left");
    return {};
  };
  for (int round = 0; round < 3; ++round) {
    produce(50);
    world.run_for(3s);
    EXPECT_EQ(values(), range(0, serial));
  }
  EXPECT_EQ(worker.report(1).state, TableState::waiting);
  EXPECT_THAT(worker.report(1).message, HasSubstr("no space left"));
  world.on_store_call = nullptr;
  catch_up();
  EXPECT_EQ(values(other), range(0, serial));
  EXPECT_TRUE(world.rows(dead_letter_table(other)).empty());
}

TEST_F(WorkerTest, ABrokerOutageIsWaitedOut) {
  const Process& worker = world.start_alone();
  world.run_for(2s);
  world.kafka.is_down = true;
  produce(5);
  world.run_for(10s);
  EXPECT_EQ(worker.report().state, TableState::waiting);
  EXPECT_LT(worker.report().complete_through, world.clock.now() - 9s);
  world.kafka.is_down = false;
  catch_up();
  EXPECT_EQ(worker.report().state, TableState::running);
}

TEST_F(WorkerTest, ARevokedPartitionIsCommittedBeforeItIsReleased) {
  world.tables[0].freshness = 1h;
  const Process& worker = world.start_alone();
  world.run_for(2s);
  produce(5);
  world.run_for(2s);
  ASSERT_TRUE(values().empty());
  worker.member->wanted.clear();
  while (!worker.member->told.empty() || worker.member->is_releasing) world.tick();
  EXPECT_EQ(values(), range(0, 5));
}

TEST_F(WorkerTest, MemoryStaysWithinTheBufferWhileACommitIsInDoubt) {
  world.limits.buffer_bytes = 256_KiB;
  world.tables[0].dead_letters_max = flood_window;
  const Process& worker = world.start_alone();
  world.run_for(2s);
  world.on_commit = [](Process&, const auto&, const auto&) { return CommitFate::delayed; };
  produce(1000, std::string(1_KiB, ' ') + "?");
  for (int tick = 0; tick < 400; ++tick) {
    world.tick();
    ASSERT_LE(worker.worker->tables()[0]->pipeline()->memory_bytes(), world.limits.buffer_bytes);
  }
  EXPECT_GT(world.kafka.records_fetched, 0);
  EXPECT_LT(world.kafka.records_fetched, 256);
}

}  // namespace
}  // namespace calve::ingest::testing
