// Keyed tables under every fault at once, while they change owners and others compact them and delete from
// them.

#include "base/testing/pace.h"
#include "base/testing/support.h"
#include "maintain/rollback.h"
#include "service/testing/source_database.h"
#include "service/testing/storm.h"
#include "service/testing/upkeeper.h"
#include "service/upkeep.h"
#include "table/delete_index.h"
#include "table/tombstone_history.h"

namespace calve::service {
namespace {

using calve::testing::must;
using calve::testing::setting;
using ingest::testing::Simulation;
using nlohmann::json;
using upsert::Mode;
using Values = std::map<int64_t, int64_t>;  // Each key's n, which no two records share.

const catalog::TableName latest{"lake", "latest"};
const catalog::TableName ordered{"lake", "ordered"};
const catalog::TableName unique{"lake", "unique"};
const catalog::TableName mirror{"lake", "mirror"};
constexpr Duration window = 2s;
constexpr int ticks_per_seed = calve::testing::is_optimised ? 400 : 100;
constexpr int64_t many_commits = calve::testing::is_optimised ? 300 : 15;

class KeyedChaos {
 public:
  explicit KeyedChaos(uint64_t seed) : world_(seed, seed % 2 == 0 ? 1 : 100) {
    world_.kafka.create_topic("changes", 3);
    world_.kafka.create_topic("database", 3);
    add({.name = latest,
         .partition_by = {{{"zone", {iceberg::Transform::Kind::identity}}}},
         .keying = {Mode::upsert}});
    add({.name = ordered,
         .sort_by = {{must(iceberg::parse_sort_term("n desc"))}},
         .keying = {Mode::upsert, {"id"}, {"version"}, upsert::DeleteMarker{"gone"}, random_.one_in(2)}});
    add({.name = unique, .keying = {.key = {"id"}, .dedupe_window = window}});
    add({.name = mirror,
         .topics = {"database"},
         .keying = {.mode = Mode::debezium, .has_soft_deletes = random_.one_in(2)}});
    if (random_.one_in(2)) world_.limits.buffer_bytes = 64_KiB;
    if (random_.one_in(2)) world_.limits.index.hash_mask = 0x8000'0001'0000'0000;
    if (random_.one_in(4)) world_.limits.index.memory = std::make_shared<upsert::MemoryBudget>(400);
    world_.on_start = [this](Simulation::Process& process) { add_maintenance(process); };
  }

  void rage(int ticks) {
    storm_.begin();
    for (int tick = 0; tick < ticks; ++tick) {
      for (uint64_t count = random_.below(3); count > 0 && random_.one_in(2); --count) produce();
      if (random_.one_in(2)) database_.change_something();
      storm_.disturb();
      if (random_.one_in(10)) write_from_outside();
      if (rolls_back_ && random_.one_in(25)) roll_back(storm_.pick(std::vector{ordered, unique, mirror}));
      world_.tick();
      if (tick % 10 == 0) ASSERT_NO_FATAL_FAILURE(check_rows());
    }
  }

  void check_outcome() {
    storm_.end();
    ASSERT_TRUE(world_.run_until([&] { return world_.is_caught_up(); }));
    world_.land_delayed_commits();
    for (const bool is_tidy : {false, true}) {
      for (int round = 0; is_tidy && round < 6; ++round) {
        world_.clock.sleep(5min);
        world_.run_for(1500ms);
      }
      check_rows();
      std::map<int64_t, json> mirrored;
      for (const json& row : live_rows(mirror))
        mirrored[row["id"]] = {{"id", row["id"]}, {"n", row["n"]}, {"doc", row["doc"]}};
      EXPECT_EQ(mirrored, database_.rows());
    }
    for (const ingest::TableOptions& options : world_.tables) {
      const catalog::Table table = world_.load(options.name);
      int64_t records = 0;
      for (const auto& log : world_.kafka.topics.at(options.topics[0]).partitions)
        records += std::ssize(log.entries);
      EXPECT_EQ(world_.progress(options.name).outcomes().total(), records);
      for (const iceberg::DataFile& file : table::testing::live_files(table))
        EXPECT_EQ(file.content, iceberg::FileContent::data);
      const auto history = must(table::TombstoneHistory::read(world_.catalog(), table));
      std::set<std::string> named{history.present().former_list};
      for (const auto& file : history.present().files) named.insert(file.location);
      for (const auto& former : history.needed()) named.insert(former.file.location);
      named.erase("");
      EXPECT_EQ(must(table.store->list(table::tombstone_folder(*table.metadata))).size(), named.size());
    }
    EXPECT_EQ(world_.progress(mirror).outcomes().dead_letters, 0);
  }

 private:
  void add(ingest::TableOptions table) {
    if (table.topics.empty()) table.topics = {"changes"};
    table.freshness = 500ms + random_.below(2) * 1s;
    table.dead_letters_max = ingest::flood_window;
    if (random_.one_in(2)) table.properties["format-version"] = "3";
    ingest::apply_keying(table);
    const maintain::Settings settings{.quiet_after = random_.below(3) * 1s,
                                      .history = rolls_back_ && random_.one_in(2) ? 1min : 5s,
                                      .tag_interval = 2s,
                                      .tags_kept = rolls_back_ ? 1min : 0s,
                                      .grace = random_.below(2) * 2s,
                                      .orphan_age = 3s};
    must(add_upkeep(world_.tables.emplace_back(std::move(table)), {.settings = settings}, maintained_));
  }

  void add_maintenance(Simulation::Process& process) {
    process.other_work = [this,
                          upkeeper = std::make_shared<testing::Upkeeper>(process, maintained_, changes_)] {
      upkeeper->step();
      if (storm_.is_raging() && random_.one_in(30)) upkeeper->run_now(storm_.pick(maintained_));
    };
  }

  void produce() {
    const uint64_t id = random_.below(25);
    ++serial_;
    json record{{"id", id},
                {"n", serial_},
                {"zone", random_.below(3)},
                {"version", serial_ - static_cast<int64_t>(random_.below(60))}};
    if (random_.one_in(6)) record["gone"] = true;
    record[fmt::format("field{}", random_.below(1 + serial_ / 80))] = "text";
    world_.kafka.produce(
        {"changes", static_cast<int32_t>(id % 3)},
        {.value = random_.one_in(8) ? std::nullopt
                                    : std::optional(record.dump() + (random_.one_in(20) ? "?" : "")),
         .key = std::to_string(id)});
  }

  void write_from_outside() {
    if (const catalog::TableName& name = storm_.pick(world_.tables).name;
        random_.one_in(rolls_back_ ? 40 : 4) && world_.catalog().load(name)) {
      world_.other_engine(name).compact_and_expire();
    }
    const std::vector<json> rows = world_.rows(latest);
    if (rows.empty()) return;
    table::testing::OtherEngine engine = world_.other_engine(latest);
    const int64_t n = storm_.pick(rows)["n"];
    deleted_outside_.insert(n);
    if (random_.one_in(2)) {
      engine.commit({.added = engine.equality_deletes("n", n)});
    } else {
      engine.delete_rows([&](const json& row) { return row["n"] == n; });
    }
  }

  // To any snapshot, so also forward again.
  void roll_back(const catalog::TableName& name) {
    if (!world_.catalog().load(name) || world_.load(name).metadata->snapshots.empty()) return;
    const catalog::Table table = world_.load(name);
    const auto plan =
        maintain::plan_rollback(table, fmt::to_string(storm_.pick(table.metadata->snapshots)->id),
                                maintain::UndoneRecords::reread, world_.clock.now());
    if (!plan) {
      EXPECT_THAT(plan.error().message, ::testing::HasSubstr("no offsets"));
      return;
    }
    const ingest::Services services = world_.services();
    must(maintain::roll_back(*plan, {services.catalog, services.control, services.clock, random_, 16_MiB}));
    if (name == mirror) shown_.clear();
  }

  // The good records that the table's progress has passed, each key's in order. A null value is null.
  void replay(const catalog::TableName& name,
              const std::function<void(int64_t id, const json& record, Instant time)>& visit) {
    if (!world_.catalog().load(name)) return;
    const table::Progress progress = world_.progress(name);
    for (const auto [index, log] : std::views::enumerate(world_.kafka.topics.at("changes").partitions)) {
      for (const auto& entry : log.entries) {
        if (entry.offset >= progress.position(ingest::source_of("changes"), static_cast<int32_t>(index)).next)
          break;
        const json record = json::parse(entry.value.value_or("null"), nullptr, /*allow_exceptions=*/false);
        if (!record.is_discarded())
          visit(std::stoll(*entry.key), record, from_epoch_millis(epoch_millis(entry.time)));
      }
    }
  }

  std::vector<json> live_rows(const catalog::TableName& name) {
    std::vector<json> rows = world_.rows(name);
    std::set<int64_t> ids;
    for (const json& row : rows) {
      EXPECT_TRUE(ids.insert(row["id"].get<int64_t>()).second)
          << format_as(name) << " has twice the key of " << row;
    }
    std::erase_if(rows, [](const json& row) { return !row.value("_deleted_at", json()).is_null(); });
    return rows;
  }

  Values values_in(const catalog::TableName& name) {
    Values values;
    for (const json& row : live_rows(name)) values[row["id"]] = row["n"];
    return values;
  }

  void check_rows() {
    check_latest();
    check_ordered();
    check_unique();
    check_mirror();
    ASSERT_FALSE(::testing::Test::HasFailure());
  }

  void check_latest() {
    Values expected;
    replay(latest, [&](int64_t id, const json& record, Instant) {
      expected.erase(id);
      if (!record.is_null() && !deleted_outside_.contains(record["n"])) expected[id] = record["n"];
    });
    EXPECT_EQ(values_in(latest), expected);
  }

  void check_ordered() {
    Values expected;
    Values versions;
    replay(ordered, [&](int64_t id, const json& record, Instant) {
      if (!record.is_null() && versions.contains(id) && record["version"] < versions[id]) return;
      if (!record.is_null()) versions[id] = record["version"];
      expected.erase(id);
      if (!record.is_null() && !record.contains("gone")) expected[id] = record["n"];
    });
    EXPECT_EQ(values_in(ordered), expected);
  }

  void check_unique() {
    std::multiset<int64_t> expected;
    std::map<int64_t, Instant> kept_at;
    replay(unique, [&](int64_t id, const json& record, Instant time) {
      if (record.is_null() || (kept_at.contains(id) && time - kept_at[id] <= window)) return;
      kept_at[id] = time;
      expected.insert(record["n"].get<int64_t>());
    });
    std::multiset<int64_t> found;
    for (const json& row : world_.rows(unique)) found.insert(row["n"].get<int64_t>());
    EXPECT_EQ(found, expected);
  }

  // Each row is one that the database had, and none is older than one that the table has shown.
  void check_mirror() {
    for (const json& row : live_rows(mirror)) {
      const json version = database_.version(row["n"]);
      EXPECT_EQ(row["id"], version["id"]);
      const bool awaits_its_doc = row["id"] >= 1000 && row["doc"] == upsert::Options().unavailable_value;
      EXPECT_TRUE(row["doc"] == version["doc"] || awaits_its_doc) << row << " should be " << version;
      EXPECT_GE(row["n"], std::exchange(shown_[row["id"]], row["n"])) << row;
    }
  }

  Simulation world_;
  Random& random_ = world_.random;
  const bool rolls_back_ = random_.one_in(2);
  testing::Storm storm_{world_};
  testing::SourceDatabase database_{world_.kafka, "database", random_};
  std::vector<maintain::Options> maintained_;
  testing::Upkeeper::Changes changes_;
  int64_t serial_ = 0;
  std::set<int64_t> deleted_outside_;
  Values shown_;
};

// CALVE_SEED chooses the first seed and CALVE_SEEDS how many.
TEST(Simulation, AKeyedTableHasTheLastWordOnEachKeyAndNoOtherRow) {
  const uint64_t first = setting("CALVE_SEED", 0);
  for (uint64_t seed = first; seed < first + setting("CALVE_SEEDS", 1) && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    KeyedChaos chaos(seed);
    ASSERT_NO_FATAL_FAILURE(chaos.rage(ticks_per_seed));
    chaos.check_outcome();
  }
}

ingest::TableOptions& add_upserted_table(Simulation& world, const char* version) {
  world.kafka.create_topic("changes", 1);
  ingest::TableOptions& options = world.tables.emplace_back(ingest::TableOptions{
      .name = latest, .topics = {"changes"}, .freshness = 100ms, .keying = {Mode::upsert}});
  options.properties["format-version"] = version;
  ingest::apply_keying(options);
  return options;
}

TEST(Simulation, AnUpdateDeletesByPosition) {
  for (const char* version : {"2", "3"}) {
    Simulation world(1);
    add_upserted_table(world, version);
    world.start_alone();
    for (const std::vector<std::string>& keys : {std::vector<std::string>{"a", "b"}, {"a"}}) {
      for (const std::string& key : keys)
        world.kafka.produce({"changes", 0}, {.value = R"({"n":1})", .key = key});
      ASSERT_TRUE(world.run_until([&] { return world.is_caught_up(); }));
    }
    using enum iceberg::FileContent;
    const std::vector<iceberg::DataFile> files = table::testing::live_files(world.load(latest));
    EXPECT_THAT(files | std::views::transform(&iceberg::DataFile::content) | std::ranges::to<std::vector>(),
                ::testing::UnorderedElementsAre(data, data, position_deletes));
  }
}

TEST(Simulation, ManyCommitsToTenKeysLeaveTenRowsAndNoDeletes) {
  for (const char* version : {"2", "3"}) {
    Simulation world(1);
    ingest::TableOptions& options = add_upserted_table(world, version);
    std::vector<maintain::Options> maintained;
    must(add_upkeep(options, {.settings = maintain::Settings{.history = 0s, .tags_kept = 0s, .grace = 0s}},
                    maintained));
    Simulation::Process& worker = world.start_alone();
    for (int64_t n = 0; n < many_commits; ++n) {
      for (int64_t id = n % 3; id < 10; ++id)
        world.kafka.produce({"changes", 0}, {.value = json{{"n", n}}.dump(), .key = std::to_string(id)});
      ASSERT_TRUE(world.run_until([&] { return world.is_caught_up(); }));
    }
    ASSERT_GE(world.load(latest).metadata->snapshots.size(), many_commits);

    maintain::Keeper(maintained[0], maintain::Request{}, testing::upkeep_environment(worker), [](auto&&...) {
    }).run();
    const catalog::Table table = world.load(latest);
    const std::vector<iceberg::DataFile> files = table::testing::live_files(table);
    ASSERT_EQ(files.size(), 1);
    EXPECT_EQ(files[0].record_count, 10);
    EXPECT_EQ(must(table.store->list(table.metadata->data_folder())).size(), 1);
    for (const json& row : world.rows(latest)) EXPECT_GE(row["n"], many_commits - 3);
  }
}

}  // namespace
}  // namespace calve::service
