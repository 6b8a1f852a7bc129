// All that must stop a table, under every fault, with someone at hand who does as each stop says.

#include <re2/re2.h>

#include "base/testing/pace.h"
#include "base/testing/support.h"
#include "operations/retry.h"
#include "operations/verification.h"
#include "service/testing/casualties.h"
#include "service/testing/delta_check.h"
#include "service/testing/side_work.h"
#include "service/testing/storm.h"
#include "service/upkeep.h"

namespace calve::service {
namespace {

using calve::testing::must;
using calve::testing::setting;
using catalog::TableName;
using ingest::testing::Simulation;

constexpr const char* mishap_tables = R"(
kafka: {main: {brokers: "localhost:9092"}}
defaults:
  freshness: 1s
  dead_letter_limit: 100%
  max_record_size: SIZE
  publish: [delta]
  format_version: VERSION
  maintenance: {quiet_after: QUIET, history: 5s, keep_tags: 0s, grace: GRACE, orphan_age: 3s}
tables:
  lake.plain: {topic: [TOPICS], partition_by: [kind]}
  lake.once: {topic: [TOPICS], dedupe: {key: id, window: 1h}}
  lake.aging: {topic: [TOPICS], archive: {after: 6s}}
  lake.keyed: {topic: [TOPICS], mode: upsert, key: [who]}
)";
constexpr const char* mishap_route = R"(
routes:
  lake.events: {topic: [TOPICS], by: {field: kind}}
)";
// Its tables go on by themselves, and get records of every kind.
constexpr const char* dissolved_route = R"(
  lake.events_rare: {topic: [TOPICS]}
  lake.events_usual: {topic: [TOPICS]}
)";
constexpr const char* mishap_models = R"(
models:
  lake.sums: select who, sum(id)::bigint as total from lake.plain group by who
  lake.newest: select who, id as total from lake.keyed
)";
constexpr const char* fair_upkeep_refusals =
    "another engine rolled the table back|the table was dropped|belongs to another table|has been removed"
    "|is not this table's archive";

class MishapChaos {
 public:
  explicit MishapChaos(uint64_t seed) : world_(seed) {
    if (random_.one_in(2)) topics_.emplace_back("more");
    for (const std::string& topic : topics_) world_.kafka.create_topic(topic, 2);
    blanks_ = {{"TOPICS", fmt::to_string(fmt::join(topics_, ", "))},
               {"VERSION", fmt::to_string(2 + random_.below(2))},
               {"QUIET", fmt::format("{}s", random_.below(3))},
               {"GRACE", fmt::format("{}s", random_.below(2) * 2)}};
    configure(mishap_route);
    world_.on_start = [this](Simulation::Process& process) {
      const auto work = has_side_work_ ? std::make_shared<testing::SideWork>(process, config_, changes_,
                                                                             fair_upkeep_refusals)
                                       : nullptr;
      newest_work_ = work.get();
      process.other_work = [this, work, &process] {
        if (work) work->step();
        if (has_retries_ && storm_.is_raging() && random_.one_in(10)) {
          // A copy, since the configuration may change while the retry stalls.
          std::ignore = retry(auto(storm_.pick(mended_tables_)), process.services());
        }
      };
    };
    world_.start_alone();
    world_.run_for(1s);
  }

  void rage(int ticks) {
    storm_.begin();
    for (int tick = 0; tick < ticks && !::testing::Test::HasFailure(); ++tick) {
      if (random_.one_in(3)) casualties_.produce(storm_.pick(world_.kafka.partitions()), has_retries_);
      if (random_.one_in(70)) strike();
      if (random_.one_in(10)) attendant_.look();
      storm_.disturb();
      world_.tick();
    }
  }

  // A fresh worker sees at once what the others may have yet to.
  void calm() {
    for (int round = 0; round < 60 && !::testing::Test::HasFailure(); ++round) {
      for (const auto& process : world_.processes()) world_.kill(*process);
      world_.land_delayed_commits();
      storm_.end();
      world_.run_for(4s);
      if (attendant_.look() || !world_.is_caught_up()) continue;
      for (const ingest::TableOptions& table : mended_tables_) must(retry(table, world_.services()));
      if (retry_former_route() && finish_side_work()) return check();
    }
    if (!::testing::Test::HasFailure()) ADD_FAILURE() << "the remedies lead nowhere";
  }

  [[nodiscard]] const std::string& story() const { return story_; }

 private:
  static inline const TableName plain{"lake", "plain"};
  static inline const TableName once{"lake", "once"};
  static inline const TableName aging{"lake", "aging"};
  static inline const TableName archive{"lake", "aging_archive"};
  static inline const TableName keyed{"lake", "keyed"};
  static inline const TableName route{"lake", "events"};
  static inline const TableName rare{"lake", "events_rare"};
  static inline const TableName usual{"lake", "events_usual"};

  void configure(const char* route_or_tables) {
    std::string text = fmt::format("{}{}{}", mishap_tables, route_or_tables, mishap_models);
    for (const auto& [blank, value] : blanks_) RE2::GlobalReplace(&text, blank, value);
    const auto with_record_limit = [&](const char* size) {
      std::string whole = text;
      RE2::Replace(&whole, "SIZE", size);
      return must(parse_config(whole, "/calve.yaml"));
    };
    config_ = std::make_shared<const Config>(with_record_limit("1KiB"));
    world_.tables = config_->clusters.at("main").tables;
    mended_tables_ = with_record_limit("1MiB").clusters.at("main").tables;
  }
  static Result<operations::Retried> retry(const ingest::TableOptions& table, ingest::Services services) {
    return operations::retry_letters(table, {}, services, 16_MiB);
  }
  bool has_progress(const TableName& table) {
    return world_.catalog().load(table) && world_.progress(table).sequence > 0;
  }
  template <typename... Args>
  void tell(fmt::format_string<Args...> format, Args&&... args) {
    story_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  void strike() {
    const kafka::Partition partition = storm_.pick(world_.kafka.partitions());
    const auto& log = world_.kafka.log(partition);
    const int64_t offset = std::max(log.start, log.end - static_cast<int64_t>(random_.below(16)));
    switch (random_.below(14)) {
      case 0:
        tell("{} is made anew", partition.topic);
        is_recreated_ = true;
        return casualties_.recreate(partition.topic);
      case 1: world_.kafka.topics.at(partition.topic).partitions.emplace_back(); return;
      case 2:
      case 3:
        tell("{} is deleted before {}", partition, offset);
        return casualties_.delete_before(partition, offset);
      case 4: return drop(storm_.pick<TableName>({plain, once, keyed, rare}));
      case 5: return roll_back(storm_.pick<TableName>({plain, once, keyed, usual, route}));
      case 6: roll_back(rare); return roll_back(usual);
      case 7: return dissolve_route();
      case 8:
        return remove_progress(storm_.pick<TableName>({plain, once, aging, archive, keyed, usual, route}));
      default:
        if (types_offsets_) return set_offset(partition, offset);
        tell("{} is cut at {}", partition, offset);
        return casualties_.truncate(partition, offset);
    }
  }

  void drop(const TableName& table) {
    if (!has_progress(table)) return;
    tell("{} is dropped", table);
    const std::string folder = world_.load(table).metadata->location;
    const auto rows = world_.rows(table);
    must(world_.catalog().drop(table));
    if (table == rare) casualties_.note_undone(table, rows, {});
    if (random_.one_in(2)) world_.delete_folder(folder);
    undone_.insert(table);
  }

  void roll_back(const TableName& table) {
    if (!has_progress(table)) return;
    const auto metadata = world_.load(table).metadata;
    const auto ancestry = metadata->ancestry(metadata->current_snapshot()->id);
    const size_t steps = std::min<size_t>(random_.below(5), ancestry.size() - 1);
    tell("{} is rolled back by {}", table, steps);
    const auto rows = table == route ? std::vector<nlohmann::json>() : world_.rows(table);
    world_.other_engine(table).roll_back(ancestry[steps]->id);
    if (table != route) casualties_.note_undone(table, rows, world_.rows(table));
    undone_.insert(table);
  }

  void remove_progress(TableName table) {
    if (random_.one_in(2)) table = ingest::dead_letter_table(table);
    if (!has_progress(table)) return;
    const std::string_view prefix = random_.one_in(2) ? table::progress_key : "calve.";
    tell("{} loses {}*", table, prefix);
    world_.other_engine(table).remove_properties(prefix);
  }

  void dissolve_route() {
    if (is_dissolved_ || !has_progress(rare) || !has_progress(usual)) return;
    tell("the route is dissolved");
    is_dissolved_ = true;
    for (const auto& process : world_.processes()) world_.kill(*process);
    former_route_ = *std::ranges::find(mended_tables_, route, &ingest::TableOptions::name);
    configure(dissolved_route);
  }

  void set_offset(const kafka::Partition& partition, int64_t offset) {
    ingest::TableOptions table = storm_.pick(world_.tables);
    if (table.name == keyed) return;
    if (table.route && random_.one_in(2)) table = table.route->options_for(usual, topics_);
    table.topics = {partition.topic};
    std::ignore = attendant_.run({table,
                                  {.kind = ingest::OffsetTarget::Kind::offset,
                                   .offset = offset,
                                   .partition = partition.index,
                                   .leaves_out_topics = topics_.size() > 1}});
  }

  void on_move(const testing::Attendant::Command& command, const ingest::OffsetMove& move) {
    tell("  {}: {}: {} -> {}, read to {}, cut at {}, undone from {}", command.table.name, move.partition,
         move.from.value_or(-1), move.to.next, move.furthest, move.cut.value_or(-1),
         move.undone_from.value_or(-1));
    casualties_.note_move(command, move);
  }

  // False if it had been rolled back, which no worker reports any more, and that has now been settled.
  bool retry_former_route() {
    if (!former_route_ || !has_retries_) return true;
    const Result<operations::Retried> retried = retry(*former_route_, world_.services());
    if (!retried) attendant_.follow(*former_route_, retried.error().message);
    return retried.has_value();
  }

  // False if a failure had a remedy, which has now been followed.
  bool finish_side_work() {
    if (!has_side_work_) return true;
    world_.clock.sleep(1min);  // So that no row is archived later.
    for (const TableName& table : {archive, aging})
      newest_work_->upkeeper.run_now(upkeep_for(table, config_->maintained));
    return newest_work_->finish_or_remedy();
  }

  void check() {
    if (has_side_work_) check_side_work();
    for (const TableName& table : {plain, once}) casualties_.check_rows(table, {table});
    casualties_.check_rows(aging, {.reader = aging, .archive = archive});
    casualties_.check_rows(rare, {route, "rare", is_dissolved_});
    casualties_.check_rows(usual, {route, "usual", is_dissolved_});
    casualties_.check_keys(keyed);
    // Dead letters stay when their table is rolled back or dropped, and come again.
    for (const TableName& table : {plain, once, aging, keyed, route}) {
      if (table != route || !is_dissolved_) casualties_.check_letters(table, undone_.contains(table));
    }
    for (const TableName& table : {plain, once, aging, keyed, rare, usual}) {
      if (has_progress(table) && !undone_.contains(table) && !is_recreated_) verify(table);
    }
  }

  void check_side_work() {
    for (const TableName& table : {plain, once, aging, keyed, rare, usual}) {
      if (world_.catalog().load(table)) testing::check_delta(world_, table, /*is_current=*/true);
    }
    for (const auto& [model, input] : {std::pair{"sums", plain}, std::pair{"newest", keyed}}) {
      if (world_.load(input).metadata->schema().find("id") == nullptr) continue;  // The model waits for it.
      std::map<std::string, int64_t> expected;
      for (const auto& row : world_.rows(input)) expected[row["who"]] += row["id"].get<int64_t>();
      std::multimap<std::string, int64_t> found;
      for (const auto& row : world_.rows({"lake", model})) found.emplace(row["who"], row["total"]);
      EXPECT_THAT(found, ::testing::ElementsAreArray(expected)) << model;
    }
  }

  // It takes the rows of a log that is gone for doubles, but its counts must hold.
  void verify(const TableName& table) {
    ingest::TableOptions options{.name = table};
    options.is_routed = (table == rare || table == usual) && !is_dissolved_;
    SCOPED_TRACE(format_as(table));
    for (const auto& problem : must(operations::verify(options, world_.services(), nullptr)).problems)
      EXPECT_EQ(problem.kind, operations::Verification::Problem::Kind::doubled) << problem.message;
  }

  Simulation world_;
  Random& random_ = world_.random;
  testing::Storm storm_{world_};
  testing::Casualties casualties_{world_};
  testing::Attendant attendant_{world_, std::bind_front(&MishapChaos::on_move, this)};
  std::vector<std::string> topics_{"events"};
  // A typed offset has no epoch to tell a truncation by, so a seed has the one or the other.
  bool types_offsets_ = random_.one_in(3);
  bool has_side_work_ = !random_.one_in(3);
  bool has_retries_ = random_.one_in(2);
  // They take the records that are too large for the workers.
  std::vector<ingest::TableOptions> mended_tables_;
  std::optional<ingest::TableOptions> former_route_;
  std::map<std::string, std::string> blanks_;
  std::shared_ptr<const Config> config_;
  testing::Upkeeper::Changes changes_;
  testing::SideWork* newest_work_ = nullptr;
  std::set<TableName> undone_;
  bool is_dissolved_ = false;
  bool is_recreated_ = false;
  std::string story_;
};

TEST(Simulation, MishapsCostOnlyWhatTheirRemediesSay) {
  const uint64_t first = setting("CALVE_SEED", 0);
  for (uint64_t seed = first; seed < first + setting("CALVE_SEEDS", 1) && !HasFailure(); ++seed) {
    MishapChaos chaos(seed);
    EXPECT_NO_THROW(chaos.rage(calve::testing::is_optimised ? 500 : 150); chaos.calm());
    if (HasFailure()) ADD_FAILURE() << "seed " << seed << ":\n" << chaos.story();
  }
}

}  // namespace
}  // namespace calve::service
