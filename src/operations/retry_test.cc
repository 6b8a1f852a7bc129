#include "operations/retry.h"

#include <nlohmann/json.hpp>

#include "base/testing/support.h"
#include "ingest/testing/routed_records.h"

namespace calve::operations {
namespace {

using calve::testing::must;
using ingest::testing::CommitFate;
using ingest::testing::Simulation;
using ingest::testing::Whereabouts;
using ingest::testing::whereabouts;

// Offsets 1 and 3 are dead letters that a larger max_record_size mends, and offset 2 is one that nothing
// does.
class Letters {
 public:
  Letters() {
    world.kafka.create_topic("t", 1);
    world.tables = {{.name = {"lake", "t"},
                     .topics = {"t"},
                     .freshness = 1s,
                     .shaping = {.decoding = {.record_bytes_max = 8}}}};
    for (const char* record : {R"({"a":1})", R"({"a":2,"b":2})", "{", R"({"a":3,"b":3})"})
      world.kafka.produce({"t", 0}, record);
    worker = &world.start_alone();
    EXPECT_TRUE(world.run_until([&] { return world.is_caught_up(); }));
    world.tables[0].shaping = {};
  }

  Result<Retried> retry(const LetterFilter& filter = {}) {
    return retry_letters(world.tables[0], filter,
                         {*worker->catalog, *worker->control, world.registry, world.clock, world.random},
                         16_MiB);
  }
  void expect_mended() {
    EXPECT_EQ(whereabouts(world), Whereabouts({{"t", {{0, 0}, {0, 1}, {0, 3}}}, {"t_dlq", {{0, 2}}}}));
    EXPECT_EQ(world.progress(world.tables[0].name).outcomes(), table::Outcomes({3, 1, 0}));
  }

  Simulation world{1};
  Simulation::Process* worker;
};

TEST(Retry, LandsWhatIsNowGoodAndSaysWhatIsNot) {
  Letters letters;
  EXPECT_EQ(must(letters.retry({.offset = 3})).rows.begin()->second, 1);
  const Retried retried = must(letters.retry());
  EXPECT_EQ(retried.rows.begin()->second, 1);
  EXPECT_EQ(retried.failures.at(decode::RejectCode::malformed_json).count, 1);
  EXPECT_TRUE(must(letters.retry()).rows.empty());
  letters.expect_mended();
}

TEST(Retry, LandsNothingThatTheTableHasMeanwhileGoneBackToRead) {
  Letters letters;
  Simulation& world = letters.world;
  letters.worker->is_frozen = true;
  world.on_commit = [&, is_first = true](auto&&, const auto&, const iceberg::TableChange& change) mutable {
    const bool adds_snapshot = std::ranges::any_of(change.updates, [](const auto& update) {
      return std::holds_alternative<iceberg::AddSnapshot>(update);
    });
    if (adds_snapshot && std::exchange(is_first, false)) must(world.set_offsets(world.tables[0], "1"));
    return CommitFate::applied;
  };
  EXPECT_EQ(must(letters.retry()).awaited, 2);  // The third is still bad.
  EXPECT_EQ(world.rows(world.tables[0].name).size(), 1);
}

TEST(Retry, LandsEachOnceWhicheverCommitFailsAndHowever) {
  for (const CommitFate fate :
       {CommitFate::refused, CommitFate::reply_lost, CommitFate::delayed, CommitFate::repeat_conflict}) {
    for (int failing = 0; failing < 4; ++failing) {
      Letters letters;
      letters.world.on_commit = [=, count = 0](auto&&...) mutable {
        return count++ < failing ? CommitFate::applied : count == failing + 1 ? fate : CommitFate::refused;
      };
      std::ignore = letters.retry();
      size_t listed = 0;
      must(list_letters(letters.world.catalog(), {"lake", "t"}, {},
                        [&](const Letter&) { return ++listed, true; }));
      EXPECT_EQ(listed + whereabouts(letters.world)["t"].size(), 4);

      letters.world.on_commit = nullptr;
      must(letters.retry());
      letters.world.land_delayed_commits();
      letters.expect_mended();
    }
  }
}

TEST(Retry, TwoAtOnceLandEachOnce) {
  for (int overtaken = 0; overtaken < 4; ++overtaken) {
    Letters letters;
    int count = 0;
    letters.world.on_commit = [&](auto&&...) {
      if (count++ == overtaken) must(letters.retry());
      return CommitFate::applied;
    };
    must(letters.retry());
    letters.expect_mended();
  }
}

TEST(Retry, ARoutesLettersGoToTheTablesThatTheyNowName) {
  Simulation world(1);
  world.kafka.create_topic("events", 1);
  world.tables = {ingest::testing::route_by("kind", [](auto& route) { route.tables_max = 1; })};
  for (const char* record : {R"({"kind":"a"})", R"({"kind":"b"})", "{}", R"({"kind":"c"})"})
    world.kafka.produce({"events", 0}, record);
  world.start_alone();
  ASSERT_TRUE(world.run_until([&] { return world.is_caught_up(); }));

  must(retry_letters(ingest::testing::route_by("kind"), {}, world.services(), 16_MiB));
  world.run_for(2s);  // The worker, whose limit is still the old one, learns of the tables.
  world.kafka.produce({"events", 0}, R"({"kind":"b"})");
  ASSERT_TRUE(world.run_until([&] { return world.is_caught_up(); }));
  EXPECT_EQ(whereabouts(world), Whereabouts({{"events_a", {{0, 0}}},
                                             {"events_b", {{0, 1}, {0, 4}}},
                                             {"events_c", {{0, 3}}},
                                             {"events_dlq", {{0, 2}}}}));
  EXPECT_EQ(world.progress({"lake", "events"}).outcomes(), table::Outcomes({4, 1, 0}));
}

TEST(Retry, ARoutesLetterFromAnEarlierLogDoesNotReplaceANewerRow) {
  Simulation world(1);
  const auto keyed = [](auto& route) { route.usual.keying.mode = upsert::Mode::upsert; };
  world.kafka.create_topic("events", 1);
  world.tables = {ingest::testing::route_by("kind", keyed)};
  for (const char* record : {R"({"kind":"z"})", R"({"other":"a","age":"old"})"})
    world.kafka.produce({"events", 0}, {.value = record, .key = "k"});
  Simulation::Process& worker = world.start_alone();
  ASSERT_TRUE(world.run_until([&] { return world.is_caught_up(); }));

  // Only the route's offsets are set, since the letter's table is made later.
  world.kill(worker);
  world.kafka.create_topic("events", 1);
  must(world.set_offsets(world.tables[0], "earliest"));
  world.kafka.produce({"events", 0}, {.value = R"({"kind":"a","age":"new"})", .key = "k"});
  world.start_alone();
  ASSERT_TRUE(world.run_until([&] { return world.is_caught_up(); }));

  const Retried retried =
      must(retry_letters(ingest::testing::route_by("other", keyed), {}, world.services(), 16_MiB));
  EXPECT_TRUE(retried.failures.contains(decode::RejectCode::too_old));
  EXPECT_EQ(world.rows({"lake", "events_a"}).at(0)["age"], "new");
}

TEST(Retry, DoesNotMakeADroppedTableAgain) {
  Simulation world(1);
  world.kafka.create_topic("events", 1);
  world.tables = {ingest::testing::route_by("kind")};
  for (const char* record : {R"({"kind":"a"})", R"({"other":"a"})"})
    world.kafka.produce({"events", 0}, record);
  world.start_alone();
  ASSERT_TRUE(world.run_until([&] { return world.is_caught_up(); }));
  must(world.catalog().drop({"lake", "events_a"}));
  EXPECT_THAT(retry_letters(ingest::testing::route_by("other"), {}, world.services(), 16_MiB),
              calve::testing::FailsWith(ErrorKind::needs_decision, "dropped"));
}

}  // namespace
}  // namespace calve::operations
