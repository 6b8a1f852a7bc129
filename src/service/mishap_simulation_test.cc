// All that must stop a table, under every fault, with someone at hand who does as each stop says.
#include "base/testing/pace.h"
#include "base/testing/support.h"
#include "ingest/testing/routed_records.h"
#include "operations/verification.h"
#include "service/testing/casualties.h"
#include "service/testing/storm.h"

namespace calve::service {
namespace {

using calve::testing::must;
using calve::testing::setting;
using catalog::TableName;
using ingest::testing::Simulation;

class MishapChaos {
 public:
  explicit MishapChaos(uint64_t seed) : world_(seed) {
    if (random_.one_in(2)) topics_.emplace_back("more");
    for (const std::string& topic : topics_) world_.kafka.create_topic(topic, 2);
    world_.tables = {table_named(plain), table_named(twin), table_named(keyed),
                     ingest::testing::route_by("kind", [&](auto& of) { of.usual.topics = topics_; })};
    world_.tables[2].keying = {upsert::Mode::upsert, {"who"}};
    world_.start_alone();
    world_.run_for(1s);
  }

  void rage(int ticks) {
    storm_.begin();
    for (int tick = 0; tick < ticks && !::testing::Test::HasFailure(); ++tick) {
      if (random_.one_in(3)) casualties_.produce(storm_.pick(world_.kafka.partitions()));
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
      if (!attendant_.look() && world_.is_caught_up()) return check();
    }
    ADD_FAILURE() << "the remedies lead nowhere";
  }

  [[nodiscard]] const std::string& story() const { return story_; }

 private:
  static inline const TableName plain{"lake", "plain"};
  static inline const TableName twin{"lake", "twin"};
  static inline const TableName keyed{"lake", "keyed"};
  static inline const TableName route{"lake", "events"};
  static inline const TableName rare{"lake", "events_rare"};
  static inline const TableName usual{"lake", "events_usual"};

  [[nodiscard]] ingest::TableOptions table_named(const TableName& name) const {
    return {.name = name, .topics = topics_, .freshness = 1s, .dead_letters_max = ingest::flood_window};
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
    switch (random_.below(13)) {
      case 0:
        tell("{} is made anew", partition.topic);
        is_recreated_ = true;
        return casualties_.recreate(partition.topic);
      case 1: world_.kafka.topics.at(partition.topic).partitions.emplace_back(); return;
      case 2:
      case 3:
        tell("{} is deleted before {}", partition, offset);
        return casualties_.delete_before(partition, offset);
      case 4: return drop(storm_.pick<TableName>({plain, keyed, rare}));
      case 5: return roll_back(storm_.pick<TableName>({plain, keyed, usual, route}));
      case 6: roll_back(rare); return roll_back(usual);
      case 7: return dissolve_route();
      default:
        if (types_offsets_) return set_offset(partition, offset);
        tell("{} is cut at {}", partition, offset);
        return casualties_.truncate(partition, offset);
    }
  }

  void drop(const TableName& table) {
    if (!has_progress(table)) return;
    tell("{} is dropped", table);
    must(world_.catalog().drop(table));
    undone_.insert(table);
  }

  void roll_back(const TableName& table) {
    if (!has_progress(table)) return;
    const auto metadata = world_.load(table).metadata;
    const auto ancestry = metadata->ancestry(metadata->current_snapshot()->id);
    const size_t steps = std::min<size_t>(random_.below(5), ancestry.size() - 1);
    tell("{} is rolled back by {}", table, steps);
    world_.other_engine(table).roll_back(ancestry[steps]->id);
    undone_.insert(table);
  }

  // Its tables go on by themselves, and get records of every kind.
  void dissolve_route() {
    if (is_dissolved_ || !has_progress(rare) || !has_progress(usual)) return;
    tell("the route is dissolved");
    is_dissolved_ = true;
    for (const auto& process : world_.processes()) world_.kill(*process);
    world_.tables.back() = table_named(rare);
    world_.tables.push_back(table_named(usual));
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

  void check() {
    for (const TableName& table : {plain, twin}) casualties_.check_rows(table, {table});
    casualties_.check_rows(rare, {route, "rare", is_dissolved_});
    casualties_.check_rows(usual, {route, "usual", is_dissolved_});
    casualties_.check_keys(keyed);
    // Dead letters stay when their table is rolled back or dropped, and come again.
    for (const TableName& table : {plain, twin, keyed, route}) {
      if (table != route || !is_dissolved_) casualties_.check_letters(table, undone_.contains(table));
    }
    for (const TableName& table : {plain, twin, keyed, rare, usual}) {
      if (has_progress(table) && !undone_.contains(table) && !is_recreated_) verify(table);
    }
  }

  // It takes the rows of a log that is gone for doubles, but its counts must hold.
  void verify(const TableName& table) {
    for (const auto& problem : must(operations::verify({.name = table}, world_.services(), nullptr)).problems)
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
