// One trouble at a time, on the simulation's real workers.
#include <nlohmann/json.hpp>

#include "base/testing/support.h"
#include "ingest/testing/simulation.h"
#include "table/own_table.h"

namespace calve::ingest {
namespace {

using calve::testing::must;
using control::TableState;
using testing::CommitFate;
using ::testing::HasSubstr;
using testing::Simulation;
using Process = Simulation::Process;

const catalog::TableName clicks{"shop", "clicks"};
const kafka::Partition partition{"clicks", 0};

std::vector<int64_t> range(int64_t begin, int64_t end) {
  return std::views::iota(begin, end) | std::ranges::to<std::vector>();
}

bool adds_rows(const iceberg::TableChange& change) {
  return std::ranges::any_of(change.updates, [](const iceberg::Update& update) {
    const auto* added = std::get_if<iceberg::AddSnapshot>(&update);
    return added != nullptr && added->snapshot.summary.contains("added-records");
  });
}

class WorkerTest : public ::testing::Test {
 protected:
  WorkerTest() {
    world.kafka.create_topic("clicks", 1);
    world.tables = {{.name = clicks, .topics = {"clicks"}, .freshness = 1s}};
    world.limits.chunk_bytes = 4_KiB;
  }

  void produce(int count, const std::string& tail = "") {
    for (int i = 0; i < count; ++i) {
      world.kafka.produce(partition, fmt::format(R"({{"n":{}}}{})", serial++, tail));
    }
  }
  void catch_up() {
    ASSERT_TRUE(world.run_until([&] { return world.is_caught_up(); }))
        << world.processes().back()->report().message;
  }
  // Ingests this many more records with a worker that then ends.
  void ingest(int count) {
    produce(count);
    Process& worker = world.start_alone();
    catch_up();
    world.kill(worker);
  }
  std::string stop_of(const Process& worker, size_t table = 0) {
    EXPECT_TRUE(world.run_until([&] { return worker.report(table).state == TableState::stopped; }));
    return worker.report(table).message;
  }
  std::vector<int64_t> values(const catalog::TableName& table = clicks) {
    std::vector<int64_t> found;
    for (const nlohmann::json& row : world.rows(table)) found.push_back(row.at("n"));
    std::ranges::sort(found);
    return found;
  }
  // Runs `action` in place of the first commit of rows, which then meets the fate that it returns.
  void at_first_commit(const std::function<CommitFate()>& action) {
    world.on_commit = [action, is_done = false](Process&, const auto&,
                                                const iceberg::TableChange& change) mutable {
      return adds_rows(change) && !std::exchange(is_done, true) ? action() : CommitFate::applied;
    };
  }

  Simulation world{1};
  int64_t serial = 0;
};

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
}  // namespace calve::ingest
