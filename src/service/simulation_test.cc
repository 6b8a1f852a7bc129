// Workers that ingest and maintain, beside an outside writer and under every fault at once.

#include "base/testing/support.h"
#include "service/testing/model.h"
#include "service/testing/storm.h"
#include "service/testing/upkeeper.h"
#include "service/upkeep.h"

namespace calve::service {
namespace {

using calve::testing::must;
using calve::testing::setting;

using ingest::testing::Simulation;
using kafka::Partition;
using maintain::Task;
using nlohmann::json;
using Process = Simulation::Process;

class Chaos {
 public:
  Chaos(uint64_t seed, testing::Upkeeper::Changes& changes)
      : world_(seed, seed % 2 == 0 ? 1 : 100), changes_(changes) {
    world_.kafka.create_topic("a", 3);
    world_.kafka.create_topic("b", 1);
    const maintain::Settings settings{.quiet_after = random_.below(3) * 1s,
                                      .history = 5s,
                                      .snapshots_max = 1 + random_.below(8),
                                      .tag_interval = 4s,
                                      .tags_kept = 6s,
                                      .grace = random_.below(2) * 2s,
                                      .orphan_age = random_.below(2) * 3s};
    add({.name = shared_,
         .topics = {"a", "b"},
         .freshness = 1s,
         .sort_by = {{must(iceberg::parse_sort_term("n desc"))}}},
        {.settings = settings});
    add({.name = {"lake", "only_a"},
         .topics = {"a"},
         .freshness = 3s,
         .partition_by = {{{"n", {iceberg::Transform::Kind::bucket, 2}}}}},
        {.settings = settings, .archive = maintain::Archive{{6s}}});
    add({.name = {"lake", "only_b"}, .topics = {"b"}, .freshness = 2s},
        {.settings = settings, .retention = maintain::AgeLimit{5s}});
    if (random_.one_in(2)) world_.limits.buffer_bytes = 64_KiB;
    world_.on_start = [this](Process& process) { add_maintenance(process); };
  }

  void rage(int ticks) {
    storm_.begin();
    for (int tick = 0; tick < ticks; ++tick) {
      if (random_.one_in(3)) produce();
      storm_.disturb();
      if (random_.one_in(300)) world_.kafka.topics.at("b").partitions.emplace_back();
      if (random_.one_in(12)) write_from_outside();
      world_.tick();
      if (tick % 10 != 0) continue;
      model_.check_completeness();
      ASSERT_NO_FATAL_FAILURE(model_.check_files_exist());
      ASSERT_NO_FATAL_FAILURE(model_.check_rows());
    }
  }

  // With the faults over, the workers must catch up by themselves.
  void calm() {
    storm_.end();
    ASSERT_TRUE(world_.run_until([&] { return world_.is_caught_up(); }));
    world_.land_delayed_commits();
  }

  void check_tables() {
    // Long enough for every age here to pass, several times over.
    for (int round = 0; round < 8; ++round) {
      world_.clock.sleep(5min);
      world_.run_for(1500ms);
    }
    model_.check_files_exist();
    model_.check_rows();
    model_.check_dead_letters_and_counts();
    model_.check_tidiness();
  }

  void check_idleness() {
    const std::string before = world_.load(world_.tables[0].name).metadata_location;
    const Instant idle_since = world_.clock.now();
    world_.run_for(8s);
    EXPECT_EQ(world_.load(world_.tables[0].name).metadata_location, before);
    for (const auto& process : world_.processes()) {
      EXPECT_EQ(process->report().state, control::TableState::running) << process->report().message;
      EXPECT_GT(process->report().complete_through, idle_since);
    }
  }

 private:
  void add(ingest::TableOptions table, const maintain::Options& upkeep) {
    table.dead_letters_max = ingest::flood_window;
    must(add_upkeep(world_.tables.emplace_back(std::move(table)), upkeep, maintained_));
  }

  void add_maintenance(Process& process) {
    process.other_work = [this,
                          upkeeper = std::make_shared<testing::Upkeeper>(process, maintained_, changes_)] {
      upkeeper->step();
      if (storm_.is_raging() && random_.one_in(40))
        upkeeper->run_now(storm_.pick(maintained_), {random_.one_in(2)});
    };
  }

  void write_from_outside() {
    if (const catalog::TableName& name = storm_.pick(world_.tables).name;
        random_.one_in(12) && world_.catalog().load(name)) {
      world_.other_engine(name).compact_and_expire();
    }
    const std::vector<json> rows = world_.rows(shared_);
    if (rows.empty()) return;
    table::testing::OtherEngine engine = world_.other_engine(shared_);
    const int64_t n = storm_.pick(rows)["n"];
    const uint64_t choice = random_.below(10);
    if (choice < 6) {
      engine.commit({.added = choice < 3
                                  ? engine.equality_deletes("n", n)
                                  : engine.position_deletes([&](const json& row) { return row["n"] == n; })});
      model_.note_delete(shared_, n);
    } else if (choice < 8) {
      const auto own = -static_cast<int64_t>(++serial_);
      engine.append({json{{"n", own}}});
      model_.note_append(shared_, own);
    } else if (choice == 8) {
      engine.partition_by({fmt::format("bucket({}, n)", 1 + random_.below(4))});
    } else {
      const std::string tag = fmt::format("tag{}", random_.below(2));
      engine.tag(tag, storm_.pick(engine.load().metadata->snapshots)->id);
      model_.note_tag(shared_, tag);
    }
  }

  void produce() {
    const Partition partition = storm_.pick(world_.kafka.partitions());
    for (uint64_t count = random_.below(5); count > 0; --count) {
      json record{{"n", ++serial_}, {fmt::format("field{}", random_.below(1 + serial_ / 80)), "text"}};
      if (random_.one_in(10)) {
        record["drifts"] = random_.one_in(2) ? json(serial_) : json(std::to_string(serial_));
      }
      world_.kafka.produce(partition, random_.one_in(20)
                                          ? std::nullopt
                                          : std::optional(record.dump() + (random_.one_in(12) ? "?" : "")));
      if (random_.one_in(10)) ++world_.kafka.log(partition).end;
    }
  }

  Simulation world_;
  Random& random_ = world_.random;
  testing::Storm storm_{world_};
  testing::Upkeeper::Changes& changes_;
  const catalog::TableName shared_{"lake", "both"};  // The table that the outside writer changes.
  std::vector<maintain::Options> maintained_;
  testing::Model model_{world_, maintained_};
  uint64_t serial_ = 0;
};

// CALVE_SEED chooses the first seed and CALVE_SEEDS how many.
TEST(Simulation, EveryRecordIsAccountedForOnceAndMaintenanceChangesNoResult) {
  const uint64_t first = setting("CALVE_SEED", 0);
  const uint64_t count = setting("CALVE_SEEDS", 1);
  testing::Upkeeper::Changes changes;
  for (uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Chaos chaos(seed, changes);
    ASSERT_NO_FATAL_FAILURE(chaos.rage(500));
    ASSERT_NO_FATAL_FAILURE(chaos.calm());
    chaos.check_tables();
    chaos.check_idleness();
  }
  for (const auto [task, times] : changes) fmt::println("{}: {}", task, times);
  // All but opening the table, which changes nothing, and Delta's, which the combined simulation has.
  if (count >= 20)
    EXPECT_EQ(changes.size(), std::to_underlying(Task::deletion) - 1) << "some task never did anything";
}

}  // namespace
}  // namespace calve::service
