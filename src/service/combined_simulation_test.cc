// Every kind of table at once, with requests, files, models, Delta logs and commands, under every fault.

#include "base/testing/pace.h"
#include "base/testing/support.h"
#include "files/byte_stream.h"
#include "maintain/rollback.h"
#include "operations/migration.h"
#include "operations/rebuild.h"
#include "operations/retry.h"
#include "operations/verification.h"
#include "push/load.h"
#include "push/testing/requests.h"
#include "service/testing/shop.h"
#include "service/testing/side_work.h"
#include "service/testing/storm.h"
#include "service/testing/whole_erasure.h"
#include "service/upkeep.h"

namespace calve::service {
namespace {

using calve::testing::must;
using calve::testing::setting;
using ingest::testing::Simulation;
using testing::Shop;
using testing::SideWork;

// A command may come before a table has its records, name a snapshot that will not do, or read one for longer
// than the grace period.
constexpr const char* fair_refusals =
    "there is no table|has no column 'who'|has not (yet )?read|snapshot [0-9]+ has (expired|no offsets)"
    "|[.](avro|parquet) does not exist";

// What a worker does with requests, and a command with files.
class Pusher {
 public:
  Pusher(Simulation::Process& process, Shop& shop) : process_(process), shop_(shop) {
    for (const catalog::TableName& name : {Shop::events, Shop::latest}) {
      landers_.try_emplace(
          name, name, [options = shop.options_of(name)](const auto&, const auto*) { return options; },
          process.services(), upsert::IndexLimits(), 4_KiB);
    }
  }

  Result<> push(const catalog::TableName& table) {
    const auto [id, record] = shop_.push_for(table);
    const push::Answer answer =
        CALVE_TRY(id % 3 == 0 ? load(shop_.options_of(table), id, record) : post(table, id, record));
    EXPECT_EQ(answer.outcomes.dead_letters, 0);
    shop_.acknowledge(table, id);
    return {};
  }

 private:
  Result<push::Answer> post(const catalog::TableName& table, int64_t id, const std::string& record) {
    push::Request request = push::testing::request_of(std::to_string(id), {record});
    landers_.at(table).land(std::array{&request});
    return request.answer.value();
  }

  Result<push::Answer> load(ingest::TableOptions table, int64_t id, const std::string& record) {
    const auto fields = nlohmann::json::parse(record);
    const std::string csv = fmt::format("id,who,amount,email\n{},{},{},{}\n", id, fields["who"].dump(),
                                        fields["amount"].dump(), fields["email"].dump());
    return CALVE_TRY(push::load({.table = std::move(table),
                                 .inputs = {{"event.csv", [&] { return files::object_in_memory(csv); }}},
                                 .idempotency = {std::to_string(id)}},
                                process_.services()))
        .answer;
  }

  Simulation::Process& process_;
  Shop& shop_;
  std::map<catalog::TableName, push::Lander> landers_;
};

class CombinedChaos {
 public:
  // `successes` counts the commands that ran to their end among the faults.
  CombinedChaos(uint64_t seed, std::map<std::string, int>& successes)
      : world_(seed, seed % 2 == 0 ? 1 : 100), successes_(successes) {
    if (random_.one_in(2)) world_.limits.buffer_bytes = 128_KiB;
    world_.on_start = [this](Simulation::Process& process) {
      const auto work = std::make_shared<SideWork>(process, shop_.config(), changes_);
      const auto pusher = std::make_shared<Pusher>(process, shop_);
      newest_work_ = work.get();
      newest_pusher_ = pusher.get();
      process.other_work = [this, work, pusher, &process] {
        work->step();
        if (storm_.is_raging() && random_.one_in(8)) command(process, *work, *pusher);
      };
    };
  }

  void rage(int ticks) {
    storm_.begin();
    for (int tick = 0; tick < ticks && !::testing::Test::HasFailure(); ++tick) {
      for (uint64_t count = random_.below(3); count > 0; --count) shop_.produce();
      if (tick == ticks / 2) shop_.relax();
      storm_.disturb();
      if (random_.one_in(world_.registry.is_down ? 10 : 80))
        world_.registry.is_down = !world_.registry.is_down;
      if (random_.one_in(60)) compact_from_outside();
      world_.tick();
      if (tick % 15 == 0) shop_.check();
    }
  }

  // One fresh worker finishes whatever the others have left.
  void calm() {
    for (const auto& process : world_.processes()) world_.kill(*process);
    storm_.end();
    world_.registry.is_down = false;
    Simulation::Process& worker = *world_.processes().back();
    ASSERT_TRUE(world_.run_until([&] { return world_.is_caught_up(); }));
    world_.clock.sleep(7s);  // A worker that died in its turn holds requests up for so long.
    for (const catalog::TableName& table : {Shop::events, Shop::latest}) must(newest_pusher_->push(table));
    world_.land_delayed_commits();
    must(retry(worker));
    if (!shop_.retired().empty()) must(erase(worker));
    world_.clock.sleep(5min);
    world_.run_for(3s);
    for (const catalog::TableName& table : {Shop::recent, Shop::brief})
      newest_work_->upkeeper.run_now(upkeep_for(table, shop_.config()->maintained));
    EXPECT_THAT(newest_work_->finish(), ::testing::IsEmpty());
    shop_.check_outcome();
    for (const catalog::TableName& table : fed_) must(verify(worker, table));
  }

  [[nodiscard]] uint64_t fingerprint() { return world_.fingerprint(); }

 private:
  void command(Simulation::Process& process, const SideWork& work, Pusher& pusher) {
    const catalog::TableName& table = storm_.pick(fed_);
    if (!world_.catalog().load(table)) return;
    const auto note = [&](const std::string& name, const auto& outcome) {
      if (outcome) {
        ++successes_[name];
      } else if (!outcome.error().is_transient()) {
        EXPECT_THAT(outcome.error().message, ::testing::ContainsRegex(fair_refusals)) << name;
      }
    };
    switch (random_.below(13)) {
      case 0: return note("retry", retry(process));
      case 1:
        return note("migrate",
                    operations::migrate(shop_.options_of(table), {}, testing::upkeep_environment(process)));
      case 2:
        return note("rebuild", operations::rebuild(shop_.options_of(Shop::large),
                                                   {Shop::events, false, 16_MiB}, process.services()));
      case 3:
        if (shop_.retired().empty() || random_.one_in(3)) shop_.retire_someone();
        return note("erase", erase(process));
      case 4:
      case 5: return note("verify", verify(process, table));
      case 6: return work.upkeeper.run_now(storm_.pick(std::vector(shop_.config()->maintained)));
      case 7: return note("rollback", roll_back_mirror(process));
      default: return note("push", pusher.push(random_.one_in(2) ? Shop::events : Shop::latest));
    }
  }

  Result<operations::Retried> retry(Simulation::Process& process) const {
    return operations::retry_letters(shop_.options_of(Shop::large), {}, process.services(), 16_MiB);
  }

  Result<> roll_back_mirror(Simulation::Process& process) {
    const catalog::Table table = CALVE_TRY(process.catalog->load(Shop::mirror));
    if (table.metadata->snapshots.empty()) return {};
    const std::string to = fmt::to_string(storm_.pick(table.metadata->snapshots)->id);
    return maintain::roll_back(
        CALVE_TRY(maintain::plan_rollback(table, to, maintain::UndoneRecords::reread, world_.clock.now())),
        testing::upkeep_environment(process));
  }

  Result<> erase(Simulation::Process& process) {
    const int number = ++erasures_begun_;
    const std::string where = fmt::format("who in ({})", fmt::join(shop_.retired(), ", "));
    CALVE_TRY(testing::erase_with_history(std::array{Shop::events, Shop::latest}, where, *shop_.config(),
                                          process.services(), testing::upkeep_environment(process)));
    last_finished_erasure_ = number;
    return {};
  }

  Result<> verify(Simulation::Process& process, const catalog::TableName& table) const {
    const int erased_through = last_finished_erasure_;
    const operations::Verification verification =
        CALVE_TRY(operations::verify(shop_.options_of(table), process.services(), process.cluster.get()));
    // An erased record gives no row, so its row differs until it has gone. So long, the change that it has
    // replaced passes for its key's last.
    using Problem = operations::Verification::Problem;
    const bool awaits_erasure =
        erased_through != erasures_begun_ &&
        std::ranges::contains(verification.problems, Problem::Kind::differing, &Problem::kind);
    for (const Problem& problem : verification.problems) {
      EXPECT_TRUE(awaits_erasure && (problem.kind == Problem::Kind::differing ||
                                     (problem.kind == Problem::Kind::missing && table == Shop::latest)))
          << fmt::format("verifying {}: {}: {}", table, problem.kind, problem.message);
    }
    return {};
  }

  void compact_from_outside() {
    const catalog::TableName& table = storm_.pick(fed_);
    if (!world_.rows(table).empty()) world_.other_engine(table).compact_and_expire();
  }

  const std::vector<catalog::TableName> fed_{Shop::events, Shop::latest, Shop::large,
                                             Shop::recent, Shop::mirror, Shop::brief};
  Simulation world_;
  Random& random_ = world_.random;
  testing::Storm storm_{world_};
  Shop shop_{world_};
  testing::Upkeeper::Changes changes_;
  std::map<std::string, int>& successes_;
  int erasures_begun_ = 0;
  int last_finished_erasure_ = 0;
  SideWork* newest_work_ = nullptr;
  Pusher* newest_pusher_ = nullptr;
};

TEST(Simulation, EveryFeatureTogetherLosesAndDoublesNothing) {
  const uint64_t first = setting("CALVE_SEED", 0);
  const uint64_t count = setting("CALVE_SEEDS", 1);
  const int ticks = calve::testing::is_optimised ? 240 : 30;
  std::map<std::string, int> successes;
  for (uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    CombinedChaos chaos(seed, successes);
    EXPECT_NO_THROW(chaos.rage(ticks); if (!HasFailure()) chaos.calm());
  }
  for (const auto& [command, times] : successes) fmt::println("{}: {}", command, times);
  successes.erase("erase");  // It makes so many calls that a fault nearly always leaves its end to calm().
  if (count >= 50 && !HasFailure()) EXPECT_EQ(successes.size(), 6) << "some command never ran to its end";
}

TEST(Simulation, ASeedAlwaysGivesTheSameRun) {
  const auto run = [](uint64_t seed) {
    std::map<std::string, int> successes;
    CombinedChaos chaos(seed, successes);
    chaos.rage(calve::testing::is_optimised ? 120 : 15);
    return chaos.fingerprint();
  };
  const uint64_t first = setting("CALVE_SEED", 0);
  for (uint64_t seed = first; seed < first + setting("CALVE_SEEDS", 1); ++seed)
    EXPECT_EQ(run(seed), run(seed)) << "seed " << seed;
}

}  // namespace
}  // namespace calve::service
