// Routes, one trouble at a time.
#include <nlohmann/json.hpp>

#include "base/testing/support.h"
#include "ingest/testing/routed_records.h"

namespace calve::ingest {
namespace {

using calve::testing::must;
using control::TableState;
using nlohmann::json;
using testing::CommitFate;
using ::testing::HasSubstr;
using testing::route_by;
using testing::Simulation;
using Process = Simulation::Process;
using Offsets = std::map<std::string, std::vector<int64_t>>;

const kafka::Partition events_0{"events", 0};
const catalog::TableName route{"lake", "events"};

class RouterTest : public ::testing::Test {
 protected:
  RouterTest() {
    world.kafka.create_topic("events", 1);
    world.tables = {route_by("kind")};
  }

  void produce(const std::vector<json>& kinds) {
    for (const json& kind : kinds) world.kafka.produce(events_0, json{{"kind", kind}, {"other", "x"}}.dump());
  }
  void catch_up() {
    ASSERT_TRUE(world.run_until([&] { return world.is_caught_up(); }))
        << world.processes().back()->report().message;
  }
  Offsets offsets() {
    Offsets found;
    for (const auto& [name, places] : testing::whereabouts(world))
      found[name] = places | std::views::values | std::ranges::to<std::vector>();
    return found;
  }
  int64_t floor() { return world.progress(route).position("kafka:events", 0).next; }

  Simulation world{1};
};

TEST_F(RouterTest, ReadsTheTopicOnceAndLeavesQuietTablesAlone) {
  produce({"a", "B", 7, "a", nullptr});
  world.kafka.produce(events_0, std::nullopt);
  world.start_alone();
  catch_up();
  const std::string quiet = world.load({"lake", "events_b"}).metadata_location;
  produce({"a"});
  catch_up();

  EXPECT_EQ(offsets(),
            Offsets({{"events_7", {2}}, {"events_a", {0, 3, 6}}, {"events_b", {1}}, {"events_dlq", {4}}}));
  EXPECT_EQ(world.kafka.records_fetched, 7);
  EXPECT_EQ(world.load({"lake", "events_b"}).metadata_location, quiet);
  EXPECT_EQ(world.progress(route).outcomes(), table::Outcomes({5, 1, 1}));
  for (const TableTask* table : world.processes()[0]->worker->tables()) EXPECT_EQ(table->report().lag, 0);
}

TEST_F(RouterTest, AValueReachesNoTableThatIsNotTheRoutesOwn) {
  must(world.catalog().create({"lake", "events_theirs"}, {{.name = "n", .type = {iceberg::TypeId::int64}}},
                              {}));
  world.tables = {route_by("kind", [](RouteOptions& options) {
    options.tables_max = 2;
    options.taken_names = {"lake.events_taken"};
  })};
  produce({"../x", "", "..", "a/b", "é", std::string(300, 'x'), "x_dlq", "theirs", "taken", json::object(),
           "other.space", "b", "c"});
  world.start_alone();
  catch_up();

  EXPECT_EQ(offsets(), Offsets({{"events_b", {11}},
                                {"events_dlq", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12}},
                                {"events_other_space", {10}}}));
  EXPECT_EQ(world.rows(dead_letter_table(route)).back()["error_code"], "too_many_tables");
}

TEST_F(RouterTest, AReplayObeysTheRuleThatDecidedIt) {
  world.on_commit = [&](Process&, const catalog::TableName& name, const iceberg::TableChange&) {
    return name.name == "events_b" && world.progress(route).outcomes().total() > 0 ? CommitFate::refused
                                                                                   : CommitFate::applied;
  };
  produce({"a", "b", nullptr});
  Process& first = world.start_alone();
  ASSERT_TRUE(world.run_until([&] { return offsets().size() == 2; }));
  EXPECT_LE(floor(), 1);
  world.kill(first);

  world.on_commit = nullptr;
  world.tables = {route_by("other")};
  produce({"a"});
  world.start_alone();
  catch_up();
  EXPECT_EQ(offsets(),
            Offsets({{"events_a", {0}}, {"events_b", {1}}, {"events_dlq", {2}}, {"events_x", {3}}}));
}

TEST_F(RouterTest, OneTablesStopHoldsTheFloorButNoOtherTable) {
  const catalog::TableName strict{"lake", "events_b"};
  world.tables = {route_by("kind", [&](RouteOptions& options) {
    (options.overrides[strict] = options.usual).on_error = OnError::stop;
  })};
  produce({"a", "b"});
  world.kafka.produce(events_0, R"({"kind":"b","n":1,"n":2})");
  produce({"b", "a"});
  const Process& worker = world.start_alone();
  ASSERT_TRUE(
      world.run_until([&] { return worker.report().message.contains("events_b, which is stopped"); }));
  produce({"a", "b"});
  ASSERT_TRUE(world.run_until([&] { return offsets()["events_a"].size() == 3; }));
  EXPECT_EQ(floor(), 2);
  EXPECT_THAT(world.set_offsets(world.tables[0], "latest"),
              calve::testing::FailsWith(ErrorKind::needs_decision, "still lack"));

  must(world.set_offsets(world.tables[0].route->options_for(strict, {"events"}), "3", 0));
  catch_up();
  EXPECT_EQ(offsets(), Offsets({{"events_a", {0, 4, 5}}, {"events_b", {1, 3, 6}}}));
}

TEST_F(RouterTest, LossToRetentionIsJudgedByTheFloor) {
  produce({"a", "b", "b"});
  Process& first = world.start_alone();
  catch_up();
  world.kill(first);
  world.kafka.log(events_0).start = 3;
  produce({"a", "a", "a"});
  Process& second = world.start_alone();
  catch_up();
  world.kill(second);

  produce({"a", "b"});
  world.kafka.log(events_0).start = 7;
  const Process& third = world.start_alone();
  ASSERT_TRUE(world.run_until([&] { return third.report().state == TableState::stopped; }));
  EXPECT_THAT(third.report().message, HasSubstr("offsets 6 to 6"));
  must(world.set_offsets(world.tables[0], "current"));
  catch_up();
  EXPECT_EQ(offsets(), Offsets({{"events_a", {0, 3, 4, 5}}, {"events_b", {1, 2, 7}}}));
}

TEST_F(RouterTest, NoticesATruncationWhereverItsFloorStands) {
  for (const int64_t cut : {0, 1, 3}) {
    world.tables = {route_by("kind")};
    const int64_t first = world.kafka.log(events_0).end;
    produce({"a", "b", "a", "a", nullptr});
    world.on_commit = [](Process&, const catalog::TableName& table, const auto&) {
      return table.name == "events_b" ? CommitFate::refused : CommitFate::applied;
    };
    Process& before = world.start_alone();
    world.run_for(15s);
    world.kill(before);
    world.on_commit = nullptr;
    ASSERT_EQ(floor(), first + 1);

    world.kafka.log(events_0).elect(first + cut);
    produce(std::vector<json>(6, "c"));
    Process& after = world.start_alone();
    ASSERT_TRUE(world.run_until([&] { return after.report().state == TableState::stopped; }));
    const size_t had = offsets()["events_c"].size();
    EXPECT_EQ(must(world.set_offsets(world.tables[0], "current")).at(0).cut, first + cut);
    catch_up();
    world.kill(after);
    EXPECT_EQ(offsets()["events_c"].size(), had + 6);
  }
}

TEST_F(RouterTest, ItsTablesComeBackOneByOneFromARollbackOfThemAll) {
  const std::vector<catalog::TableName> tables{{"lake", "events_a"}, {"lake", "events_b"}};
  std::vector<iceberg::SnapshotId> earlier;
  Process& worker = world.start_alone();
  for (const std::vector<json>& kinds : {std::vector<json>{"a", "b"}, {"a", "a", "b", "a", "c"}}) {
    produce(kinds);
    catch_up();
    for (const catalog::TableName& table : tables) earlier.push_back(world.progress(table).snapshot_id);
  }
  world.kill(worker);
  for (const auto& [table, snapshot] : std::views::zip(tables, earlier))
    world.other_engine(table).roll_back(snapshot);
  world.kafka.log(events_0).delete_before(3);

  const auto options_of = [&](size_t index) {
    return world.tables[0].route->options_for(tables[index], {"events"});
  };
  const OffsetMove move = must(world.set_offsets(options_of(0), "history")).at(0);
  EXPECT_EQ(std::pair(move.undone_from, move.to.next), std::pair(std::optional<int64_t>(1), int64_t{3}));
  must(world.set_offsets(options_of(1), "history"));
  world.start_alone();
  catch_up();
  EXPECT_EQ(offsets(), Offsets({{"events_a", {0, 3, 5}}, {"events_b", {1, 4}}, {"events_c", {6}}}));
}

TEST_F(RouterTest, ADroppedTableIsFilledAgainAlone) {
  const catalog::TableName dropped{"lake", "events_b"};
  produce({"a", "b", nullptr, "b"});
  Process& first = world.start_alone();
  catch_up();
  world.kill(first);
  must(world.catalog().drop(dropped));
  must(world.set_offsets(world.tables[0].route->options_for(dropped, {"events"}), "earliest"));
  world.start_alone();
  catch_up();
  EXPECT_EQ(offsets(), Offsets({{"events_a", {0}}, {"events_b", {1, 3}}, {"events_dlq", {2}}}));
}

TEST_F(RouterTest, ReadingAgainForOneTableGivesTheOthersNothing) {
  produce({"x", "a", "b"});
  Process& first = world.start_alone();
  catch_up();
  world.kill(first);
  world.tables = {route_by("other")};
  must(world.set_offsets(world.tables[0].route->options_for({"lake", "events_b"}, {"events"}), "earliest"));
  world.start_alone();
  catch_up();
  EXPECT_EQ(offsets(), Offsets({{"events_a", {1}}, {"events_b", {2}}, {"events_x", {0}}}));
}

TEST_F(RouterTest, StopsRatherThanShareATable) {
  produce({"a"});
  Process& first = world.start_alone();
  catch_up();
  world.kill(first);
  world.tables = {route_by("kind", [](RouteOptions& options) { options.taken_names = {"lake.events_a"}; })};
  const Process& second = world.start_alone();
  ASSERT_TRUE(world.run_until([&] { return second.report().state == TableState::stopped; }));
  EXPECT_THAT(second.report().message, HasSubstr("overrides"));
}

TEST_F(RouterTest, ItsTablesFollowItIntoARecreatedTopic) {
  produce({"a", "a", "a"});
  const Process& worker = world.start_alone();
  catch_up();
  world.kafka.create_topic("events", 1);
  produce({"a", "a"});
  ASSERT_TRUE(world.run_until([&] { return worker.report().state == TableState::stopped; }));
  must(world.set_offsets(world.tables[0], "earliest"));
  catch_up();
  EXPECT_EQ(offsets(), Offsets({{"events_a", {0, 0, 1, 1, 2}}}));
}

TEST_F(RouterTest, APatternTakesUpNewTopicsUpToItsLimit) {
  const auto [pattern, places] = must(parse_topic_pattern(R"(pg\.(.*))"));
  world.tables.clear();
  world.patterns = {
      std::make_shared<RouteOptions>(route, Rule{.table = must(NameTemplate::parse("lake.{1}", places))},
                                     pattern, 2, TableOptions{.freshness = 1s})};
  const Process& worker = world.start_alone();
  for (const std::string topic : {"pg.public.Orders", "pg.zones", "pg.a_third", "xpg.other"}) {
    world.kafka.create_topic(topic, 1);
    world.kafka.produce({topic, 0}, "{}");
    worker.member->wanted.insert({topic, 0});
    world.run_for(6s);
  }
  EXPECT_EQ(offsets(), Offsets({{"public_orders", {0}}, {"zones", {0}}}));
}

}  // namespace
}  // namespace calve::ingest
