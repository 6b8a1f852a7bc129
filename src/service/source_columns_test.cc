// The columns that a transform's records are decoded into stay those that the table has followed.

#include "base/testing/support.h"
#include "ingest/testing/simulation.h"
#include "service/config.h"

namespace calve::service {
namespace {

using calve::testing::must;
using ingest::testing::CommitFate;
using ingest::testing::Simulation;

// A worker for each of two partitions.
class PassingThrough {
 public:
  explicit PassingThrough(uint64_t seed) : world(seed) {
    const Config config = must(parse_config(R"(
kafka: {main: {brokers: "localhost:9092"}}
tables: {lake.t: {topic: t, freshness: 100ms, transform: select * from records}})",
                                            "/calve.yaml"));
    world.tables = config.clusters.at("main").tables;
    world.kafka.create_topic("t", 2);
    for (const int32_t index : {0, 1}) world.start().member->wanted = {{"t", index}};
    world.run_for(1s);
  }

  void catch_up() {
    ASSERT_TRUE(world.run_until([&] { return world.is_caught_up(); }))
        << world.processes().front()->report().message << world.processes().back()->report().message;
  }

  Simulation world;
  const catalog::TableName name{"lake", "t"};
};

// One commit stalls while the other worker goes on.
void race_for_a_type(int stalling, Duration stall) {
  PassingThrough table(stalling);
  table.world.on_commit = [&](auto&&...) {
    if (stalling-- == 0) table.world.run_for(stall);
    return CommitFate::applied;
  };
  for (int round = 0; round < 2; ++round) {
    table.world.kafka.produce({"t", 0}, R"({"x":1})");
    table.world.kafka.produce({"t", 1}, R"({"x":{"y":2}})");
    ASSERT_NO_FATAL_FAILURE(table.catch_up());
  }
  EXPECT_EQ(table.world.rows(table.name).size(), 4);
}

TEST(SourceColumns, WorkersThatRaceAgreeOnTheTypeOfANewField) {
  for (int stalling = 0; stalling < 3; ++stalling) {
    for (const Duration stall : {Duration(20ms), Duration(60ms), Duration(2s)}) {
      SCOPED_TRACE(fmt::format("commit {} stalls for {} µs", stalling, stall.count()));
      ASSERT_NO_FATAL_FAILURE(race_for_a_type(stalling, stall));
    }
  }
}

TEST(SourceColumns, AreNotMadeAnewWhileThePropertiesAreLost) {
  PassingThrough table(1);
  Simulation& world = table.world;
  world.kafka.produce({"t", 0}, R"({"x":1})");
  table.catch_up();
  world.other_engine(table.name).remove_properties("calve.");
  world.kafka.produce({"t", 0}, R"({"x":"text"})");
  world.run_for(2s);
  EXPECT_THAT(world.processes().front()->report().message, ::testing::HasSubstr("--to history"));

  for (const auto& process : world.processes()) world.kill(*process);
  must(world.set_offsets(world.tables[0], "history"));
  world.start_alone();
  table.catch_up();
  EXPECT_EQ(world.rows(table.name).size(), 2);
}

}  // namespace
}  // namespace calve::service
