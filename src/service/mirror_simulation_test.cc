// A database's mirror under every fault and mishap, while some of its changes are dead letters and come late.

#include <re2/re2.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/testing/pace.h"
#include "base/testing/support.h"
#include "operations/rebuild.h"
#include "operations/retry.h"
#include "operations/verification.h"
#include "service/testing/attendant.h"
#include "service/testing/side_work.h"
#include "service/testing/source_database.h"
#include "service/testing/storm.h"

namespace calve::service {
namespace {

using calve::testing::must;
using calve::testing::setting;
using ingest::testing::Simulation;
using nlohmann::json;

constexpr const char* mirror_mask_key = "0123456789abcdef";
constexpr const char* mirror_config = R"(
kafka: {{main: {{brokers: "localhost:9092"}}}}
tables:
  lake.raw: {{topic: database, freshness: 1s, keep_raw: true, keep_nulls: true}}
  lake.mirror:
    topic: database
    mode: debezium
    freshness: 1s
    dead_letter_limit: 100%
    {}
    soft_deletes: {}
    format_version: {}
    {}
    {}
    mask_key: "{}"
    mask: {{{}}}
    maintenance: {{quiet_after: 1s, history: 20s, keep_tags: 0s, grace: 2s, orphan_age: 3s}}
)";

class MirrorChaos {
 public:
  explicit MirrorChaos(uint64_t seed) : world_(seed) {
    world_.kafka.create_topic("database", 3);
    database_.has_long_docs = true;
    database_.pads_events = !hashes_docs_;  // A record that is too large cannot be masked.
    const bool has_soft_deletes = random_.one_in(2);
    const uint64_t format_version = 2 + random_.below(2);
    const char* key = random_.one_in(2) ? "key: [id]" : "";
    const char* filter = filters_ ? "transform: select * from records where n % 7 != 0" : "";
    const auto with = [&](const char* obstacle) {
      return must(parse_config(fmt::format(mirror_config, obstacle, has_soft_deletes, format_version, key,
                                           filter, mirror_mask_key, hashes_docs_ ? "doc: hash" : ""),
                               "/calve.yaml"));
    };
    const auto config = std::make_shared<const Config>(with(
        hashes_docs_ ? "expect: [{sql: n % 9 != 0, on_failure: dead_letter}]" : "max_record_size: 2KiB"));
    world_.tables = config->clusters.at("main").tables;
    strict_ = options_in(*config);
    mended_ = options_in(with(""));
    tell("soft deletes: {}, hashes: {}, {} {}", has_soft_deletes, hashes_docs_, key, filter);
    world_.on_start = [this, config](Simulation::Process& process) {
      const auto work = std::make_shared<testing::SideWork>(
          process, config, changes_,
          "rolled the table back|was dropped|is no table|another table|has been removed");
      process.other_work = [this, work, &process] {
        work->step();
        if (rebuilds_ && storm_.is_raging() && random_.one_in(80)) rebuild(process);
        if (retries_early_ && storm_.is_raging() && random_.one_in(20))
          std::ignore = retry(process.services());
      };
    };
    world_.start_alone();
    world_.run_for(1s);
  }

  void rage(int ticks) {
    storm_.begin();
    for (int tick = 0; tick < ticks && !::testing::Test::HasFailure(); ++tick) {
      if (random_.one_in(2)) database_.change_something();
      if (random_.one_in(100)) strike();
      if (random_.one_in(10)) attendant_.look();
      storm_.disturb();
      world_.tick();
    }
  }

  // Gives the number of ids that could be checked.
  size_t calm() {
    for (int round = 0; round < 60 && !::testing::Test::HasFailure(); ++round) {
      for (const auto& process : world_.processes()) world_.kill(*process);
      world_.land_delayed_commits();
      storm_.end();
      world_.run_for(4s);
      if (attendant_.look() || !world_.is_caught_up()) continue;
      // One letter may wait for another.
      while (must(retry(world_.services())).outcomes.total() > 0) continue;
      return check();
    }
    if (!::testing::Test::HasFailure()) ADD_FAILURE() << "the remedies lead nowhere";
    return 0;
  }

  [[nodiscard]] const std::string& story() const { return story_; }

 private:
  static inline const catalog::TableName mirror{"lake", "mirror"};

  static ingest::TableOptions options_in(const Config& config) {
    return *std::ranges::find(config.clusters.at("main").tables, mirror, &ingest::TableOptions::name);
  }
  static int64_t lsn_of(std::string_view event) { return json::parse(event)["source"]["lsn"]; }

  [[nodiscard]] bool is_rejected(std::string_view event) const {
    return hashes_docs_ ? lsn_of(event) % 9 == 0 : event.size() > 2_KiB;
  }
  template <typename... Args>
  void tell(fmt::format_string<Args...> format, Args&&... args) {
    story_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }
  Result<operations::Retried> retry(ingest::Services services) const {
    return operations::retry_letters(mended_, {}, services, 16_MiB);
  }

  void rebuild(Simulation::Process& process) {
    const auto rebuilt =
        operations::rebuild(strict_, {catalog::TableName{"lake", "raw"}, false, 16_MiB}, process.services());
    tell("a rebuild: {}", rebuilt ? "done" : rebuilt.error().message);
  }

  void strike() {
    if (!world_.catalog().load(mirror) || world_.progress(mirror).sequence == 0) return;
    const kafka::Partition partition = storm_.pick(world_.kafka.partitions());
    auto& log = world_.kafka.log(partition);
    const int64_t offset = recent_event(log);
    switch (random_.below(loses_logs_ ? 8 : 5)) {
      case 0: tell("the table is dropped"); return must(world_.catalog().drop(mirror));
      case 1: return roll_back();
      case 2:
        tell("the properties are removed");
        world_.land_delayed_commits();  // One would put the progress back, and hide the loss of the rest.
        return world_.other_engine(mirror).remove_properties("calve.");
      case 3:
      case 4:
        // A typed offset has no epoch to tell a truncation by.
        if (!loses_logs_) go_back(partition, offset);
        return;
      case 5:
        tell("{} is deleted before {}", partition, offset);
        lose(log, 0, offset);
        return log.delete_before(offset);
      case 6:
        tell("{} is cut at {}", partition, offset);
        lose(log, offset, log.end);
        return log.elect(offset);
      default:
        tell("the topic is made anew");
        for (const auto& each : world_.kafka.topics.at("database").partitions) lose(each, 0, each.end);
        return world_.kafka.create_topic("database", 3);
    }
  }

  // Never between a delete and its null value.
  int64_t recent_event(const ingest::testing::FakeKafka::Log& log) {
    size_t at = log.entries.size() - std::min<size_t>(random_.below(30), log.entries.size());
    if (at < log.entries.size() && !log.entries[at].value) ++at;
    return at < log.entries.size() ? log.entries[at].offset : log.end;
  }

  void lose(const ingest::testing::FakeKafka::Log& log, int64_t from, int64_t to) {
    for (const auto& entry : log.entries) {
      if (entry.value && entry.offset >= from && entry.offset < to) lost_.insert(lsn_of(*entry.value));
    }
  }

  void go_back(const kafka::Partition& partition, int64_t offset) {
    if (offset >= world_.progress(mirror).position("kafka:database", partition.index).next) return;
    std::ignore = attendant_.run(
        {strict_,
         {.kind = ingest::OffsetTarget::Kind::offset, .offset = offset, .partition = partition.index}});
  }

  void on_move(const testing::Attendant::Command& /*command*/, const ingest::OffsetMove& move) {
    tell("  {}: {} -> {}", move.partition, move.from.value_or(-1), move.to.next);
    lose(world_.kafka.log(move.partition), move.undone_from.value_or(move.from.value_or(0)), move.to.next);
  }

  // No rollback brings back a letter that has been retried.
  void roll_back() {
    const std::set<int64_t> waiting = letters();
    for (const kafka::Partition& partition : world_.kafka.partitions()) {
      for (const auto& entry : world_.kafka.log(partition).entries) {
        if (retries_early_ && entry.value && is_rejected(*entry.value) &&
            !waiting.contains(lsn_of(*entry.value)))
          lost_.insert(lsn_of(*entry.value));
      }
    }
    const auto metadata = world_.load(mirror).metadata;
    auto ancestry = metadata->ancestry(metadata->current_snapshot()->id);
    // Going back past a rebuild must be undone.
    std::erase_if(ancestry, [&](const auto& snapshot) {
      return snapshot->sequence_number < table::last_migration(*metadata);
    });
    if (ancestry.empty()) return;
    const size_t steps = std::min<size_t>(random_.below(5), ancestry.size() - 1);
    tell("the table is rolled back by {}", steps);
    world_.other_engine(mirror).roll_back(ancestry[steps]->id);
  }

  std::set<int64_t> letters() {
    std::set<int64_t> lsns;
    must(operations::list_letters(world_.catalog(), mirror, {}, [&](const operations::Letter& letter) {
      return lsns.insert(lsn_of(letter.record.value)), true;
    }));
    return lsns;
  }

  // A row may be wrong only if an event that it depends on was lost, or is still a dead letter.
  size_t check() {
    std::map<int64_t, json> mirrored;
    for (const json& row : world_.rows(mirror)) {
      const bool is_live = row.value("_deleted_at", json()).is_null();
      const json values{{"id", row["id"]}, {"n", row["n"]}, {"doc", row["doc"]}};
      EXPECT_TRUE(mirrored.emplace(row["id"], is_live ? values : json()).second) << "twice: " << row;
    }
    std::set<int64_t> missing = letters();
    tell("letters: {}\nlost: {}", fmt::join(missing, " "), fmt::join(lost_, " "));
    missing.insert(lost_.begin(), lost_.end());
    size_t checked = 0;
    for (const auto& [id, grounds] : database_.grounds()) {
      if (std::ranges::any_of(grounds, [&](int64_t lsn) { return missing.contains(lsn); })) continue;
      json expected = database_.rows().contains(id) ? database_.rows().at(id) : json();
      if (filters_ && !expected.is_null() && expected["n"].get<int64_t>() % 7 == 0) expected = nullptr;
      if (hashes_docs_ && !expected.is_null())
        expected["doc"] = to_hex(crypto::hmac_sha256(mirror_mask_key, expected["doc"].get<std::string>()));
      EXPECT_EQ(mirrored[id], expected) << fmt::format("id {}, by {}", id, fmt::join(grounds, " "));
      ++checked;
    }
    if (missing.empty()) verify();
    if (::testing::Test::HasFailure()) tell_logs();
    return checked;
  }

  void verify() {
    const auto cluster = world_.kafka.connect(std::make_shared<ingest::testing::FakeKafka::Member>());
    for (const auto& problem : must(operations::verify(mended_, world_.services(), cluster.get())).problems)
      ADD_FAILURE() << "verify: " << problem.message;
  }

  void tell_logs() {
    for (const kafka::Partition& partition : world_.kafka.partitions()) {
      for (const auto& entry : world_.kafka.log(partition).entries) {
        std::string event = entry.value.value_or("null");
        RE2::GlobalReplace(&event, " {9,}|x{9,}", "…");
        tell("{} at {}: {} {} {}", partition, entry.offset, entry.key.value_or("-"), entry.header, event);
      }
    }
  }

  Simulation world_;
  Random& random_ = world_.random;
  testing::Storm storm_{world_};
  testing::SourceDatabase database_{world_.kafka, "database", random_};
  testing::Attendant attendant_{world_, std::bind_front(&MirrorChaos::on_move, this)};
  const bool hashes_docs_ = random_.one_in(2);
  const bool loses_logs_ = random_.one_in(3);
  const bool retries_early_ = random_.one_in(2);
  const bool rebuilds_ = !loses_logs_ && random_.one_in(2);
  const bool filters_ = random_.one_in(3);
  ingest::TableOptions strict_;
  ingest::TableOptions mended_;  // It takes the events that the workers reject.
  testing::Upkeeper::Changes changes_;
  std::set<int64_t> lost_;
  std::string story_;
};

TEST(Simulation, AMirrorIsWrongOnlyWhereItHasSaidSo) {
  const uint64_t first = setting("CALVE_SEED", 0);
  const uint64_t count = setting("CALVE_SEEDS", 1);
  size_t checked = 0;
  for (uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    MirrorChaos chaos(seed);
    EXPECT_NO_THROW(chaos.rage(calve::testing::is_optimised ? 400 : 150); checked += chaos.calm());
    if (HasFailure()) ADD_FAILURE() << "seed " << seed << ":\n" << chaos.story();
  }
  if (count >= 10 && !HasFailure()) EXPECT_GT(checked, 10 * count) << "mishaps excuse nearly everything";
}

}  // namespace
}  // namespace calve::service
