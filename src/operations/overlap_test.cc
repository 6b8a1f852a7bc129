// One command runs to its end in the middle of another.

#include <nlohmann/json.hpp>

#include "base/testing/support.h"
#include "ingest/testing/simulation.h"
#include "maintain/keeper.h"
#include "maintain/rollback.h"
#include "operations/erasure.h"
#include "operations/rebuild.h"
#include "operations/retry.h"
#include "sql/sandbox.h"

namespace calve::operations {
namespace {

using calve::testing::must;
using ::testing::HasSubstr;

// Two tables of one topic. In each, person 1 has a row, and a dead letter that a retry mends.
class TwoTables {
 public:
  TwoTables() {
    world.kafka.create_topic("t", 1);
    world.tables = {{.name = first, .topics = {"t"}, .freshness = 1s},
                    {.name = second, .topics = {"t"}, .freshness = 1s}};
    for (ingest::TableOptions& table : world.tables) table.shaping.decoding.record_bytes_max = 20;
    world.tables[1].keeps_raw = true;
    for (const char* record : {R"({"who":1})", R"({"who":2})", R"({"who":1,"note":"too long"})"})
      world.kafka.produce({"t", 0}, record);
    auto& worker = world.start_alone();
    EXPECT_TRUE(world.run_until([&] { return world.is_caught_up(); }));
    world.kill(worker);
    world.tables[0].shaping = {};
    world.run_for(10s);
    command_ = &world.start();
  }

  // Only its commits are shown to `world.on_commit`.
  [[nodiscard]] ingest::Services command() const { return command_->services(); }

  void erase(ingest::Services services, std::span<const catalog::TableName> named) {
    must(Erasure(must(ErasureScope::of(world.catalog(), named)), must(Condition::parse("who = 1", sandbox())),
                 services, 16_MiB)
             .carry_out());
  }
  [[nodiscard]] Result<table::Outcomes> rebuild_first() const {
    return rebuild(world.tables[0], {second, /*allows_gaps=*/false, 16_MiB}, command());
  }
  [[nodiscard]] maintain::Environment upkeep() {
    const ingest::Services services = world.services();
    return {services.catalog, services.control, services.clock, services.random, 16_MiB};
  }

  void set_cutoff(const catalog::TableName& table, Duration lead) {
    const std::string cutoff = std::to_string(epoch_millis(world.clock.now() + lead));
    world.other_engine(table).change(
        {.updates = {iceberg::SetProperties{{{std::string(table::orphan_cutoff_property), cutoff}}}}});
  }

  [[nodiscard]] std::vector<std::string> with_the_person() {
    std::vector<std::string> names;
    for (const catalog::TableName& table : must(world.catalog().list())) {
      const auto is_theirs = [](const nlohmann::json& row) { return row.contains("who") && row["who"] == 1; };
      if (std::ranges::any_of(world.rows(table), is_theirs)) names.push_back(table.name);
    }
    return names;
  }

  const catalog::TableName first{"lake", "first"};
  const catalog::TableName second{"lake", "second"};
  ingest::testing::Simulation world{1};

 private:
  static std::shared_ptr<sql::Sandbox> sandbox() {
    static const auto shared = std::make_shared<sql::Sandbox>();
    return shared;
  }

  ingest::testing::Simulation::Process* command_;
};

// With the intruder before one commit of the erasure after another.
void expect_erasure_outlasts(const std::function<void(TwoTables&)>& intruder) {
  for (int moment = 0;; ++moment) {
    TwoTables tables;
    int commits = 0;
    tables.world.on_commit = [&](auto&&...) {
      if (commits++ == moment) intruder(tables);
      return ingest::testing::CommitFate::applied;
    };
    tables.erase(tables.command(), std::array{tables.first, tables.second});
    EXPECT_THAT(tables.with_the_person(), ::testing::IsEmpty()) << "before commit " << moment;
    if (commits <= moment) return;
  }
}

TEST(Overlap, AnErasureOutlastsARollback) {
  expect_erasure_outlasts([](TwoTables& tables) {
    const catalog::Table table = tables.world.load(tables.first);
    for (const auto& snapshot : table.metadata->snapshots) {
      const auto plan = maintain::plan_rollback(table, fmt::to_string(snapshot->id),
                                                maintain::UndoneRecords::skip, tables.world.clock.now());
      if (plan) return must(maintain::roll_back(*plan, tables.upkeep()));
    }
  });
}

TEST(Overlap, AnErasureOutlastsARetry) {
  expect_erasure_outlasts([](TwoTables& tables) {
    must(retry_letters(tables.world.tables[0], {}, tables.world.services(), 16_MiB));
  });
}

TEST(Overlap, AnErasureOutlastsTheFirstMoveToAnArchive) {
  expect_erasure_outlasts([](TwoTables& tables) {
    const maintain::Archive archive{{1s}, {"lake", "first_archive"}};
    const maintain::Options options{.name = tables.first, .archive = archive};
    maintain::Keeper(options, maintain::Request{}, tables.upkeep(), [](auto&&...) {}).run();
    EXPECT_THAT(tables.world.rows(archive.table), ::testing::Not(::testing::IsEmpty()));
  });
}

TEST(Overlap, AnotherEnginesTableCannotBeRolledBackToBeforeAnErasure) {
  TwoTables tables;
  const catalog::TableName foreign{"lake", "foreign"};
  must(tables.world.catalog().create(foreign, {{.name = "who", .type = {iceberg::TypeId::int64}}}, {}));
  tables.world.other_engine(foreign).append({{{"who", 1}}, {{"who", 2}}});
  const std::string before = fmt::to_string(table::head_of(tables.world.load(foreign)).value());
  tables.erase(tables.command(), std::array{foreign});
  EXPECT_THAT(maintain::plan_rollback(tables.world.load(foreign), before, {}, tables.world.clock.now()),
              calve::testing::FailsWith(ErrorKind::needs_decision, "before an erasure"));
}

TEST(Overlap, ARetryWaitsOutACutOffThatAFastClockHasSetOrNamesIt) {
  TwoTables tables;
  const auto retry = [&] { return retry_letters(tables.world.tables[0], {}, tables.command(), 16_MiB); };
  tables.set_cutoff(tables.first, 30s);
  EXPECT_THAT(retry(), calve::testing::FailsWith(ErrorKind::unavailable, "clock has not reached"));
  tables.set_cutoff(tables.first, 3s);
  EXPECT_EQ(must(retry()).rows.at(tables.first), 1);
}

TEST(Overlap, AnErasureWaitsOutACutOffThatAFastClockHasSet) {
  TwoTables tables;
  tables.set_cutoff(tables.second, 3s);
  tables.erase(tables.command(), std::array{tables.first});
  EXPECT_THAT(tables.with_the_person(), ::testing::IsEmpty());
  EXPECT_GT(table::last_migration(*tables.world.load(tables.second).metadata), 0);
}

TEST(Overlap, ARebuildBringsBackNobodyWhoIsErasedMeanwhile) {
  TwoTables tables;
  tables.world.on_commit = [&, is_first = true](auto&&...) mutable {
    if (std::exchange(is_first, false)) tables.erase(tables.world.services(), std::array{tables.second});
    return ingest::testing::CommitFate::applied;
  };
  const Result<table::Outcomes> overtaken = tables.rebuild_first();
  EXPECT_THAT(tables.with_the_person(), ::testing::IsEmpty());
  ASSERT_FALSE(overtaken);
  EXPECT_THAT(overtaken.error().message, HasSubstr("run it again"));
  EXPECT_EQ(must(tables.rebuild_first()).rows, 1);
}

TEST(Overlap, ARetryRemovesNoLetterThatARebuildHasMadeAnew) {
  TwoTables tables;
  ingest::testing::Simulation& world = tables.world;
  const catalog::TableName letters = ingest::dead_letter_table(tables.first);
  ingest::TableOptions strict = world.tables[0];
  strict.shaping = world.tables[1].shaping;
  world.on_commit = [&, is_first = true](auto&, const catalog::TableName& table, auto&) mutable {
    if (table == letters && std::exchange(is_first, false))
      must(rebuild(strict, {tables.second, /*allows_gaps=*/false, 16_MiB}, world.services()));
    return ingest::testing::CommitFate::applied;
  };
  must(retry_letters(world.tables[0], {}, tables.command(), 16_MiB));
  EXPECT_EQ(world.rows(tables.first).size() + world.rows(letters).size(), 3);
}

TEST(Overlap, ARebuildDropsNoColumnThatTheTableIsPartitionedByMeanwhile) {
  TwoTables tables;
  tables.world.on_store_call = [&, is_first = true](auto&, const std::string& location) mutable -> Result<> {
    if (location.contains("/first/data/") && std::exchange(is_first, false))
      tables.world.other_engine(tables.first).partition_by({"bucket(2, who)"});
    return {};
  };
  EXPECT_THAT(tables.rebuild_first(), calve::testing::FailsWith(ErrorKind::conflict, "its partitioning"));
  must(tables.rebuild_first());
  const auto metadata = tables.world.load(tables.first).metadata;
  EXPECT_EQ(metadata->spec().fields.at(0).source_id, metadata->schema().find("who")->id);
}

TEST(Overlap, ARebuildDropsNoRecordThatIsPushedMeanwhile) {
  TwoTables tables;
  ingest::testing::Simulation& world = tables.world;
  world.on_commit = [&, is_first = true](auto&&...) mutable {
    if (std::exchange(is_first, false)) {
      table::Commit push{.table_uuid = world.load(tables.first).metadata->uuid,
                         .pushed = table::Outcomes{.null_values = 1}};
      must(table::Committer(world.catalog(), tables.first, std::move(push), world.clock, world.random).run());
    }
    return ingest::testing::CommitFate::applied;
  };
  const Result<table::Outcomes> overtaken = tables.rebuild_first();
  ASSERT_FALSE(overtaken);
  EXPECT_THAT(overtaken.error().message, HasSubstr("came by HTTP or from files"));
}

}  // namespace
}  // namespace calve::operations
