#include "service/testing/ordeal.h"

#include <re2/re2.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/testing/pace.h"
#include "base/testing/support.h"
#include "operations/rebuild.h"
#include "operations/retry.h"
#include "operations/verification.h"
#include "push/testing/requests.h"
#include "service/testing/delta_check.h"
#include "service/testing/whole_erasure.h"

namespace calve::service::testing {
namespace {

constexpr const char* ordeal_mask_key = "0123456789abcdef";
constexpr const char* ordeal_config = R"(
kafka: {{main: {{brokers: "localhost:9092"}}}}
tables:
  lake.raw: {{topic: changes, freshness: 1s, keep_raw: true, keep_nulls: true}}
{}
    topic: changes
    freshness: 1s
    dead_letter_limit: 100%
    mask_key: "{}"
    maintenance: {{quiet_after: 1s, history: 20s, keep_tags: 0s, grace: 2s, orphan_age: 3s}}
    {}
)";
constexpr const char* ordeal_route = R"(routes:
  lake.route:
    by: {field: source.table}
    table: lake.{value})";

}  // namespace

using calve::testing::must;
using calve::testing::setting;

Ordeal::Ordeal(uint64_t seed) : world_(seed) { world_.kafka.create_topic(topic, partitions); }

std::string Ordeal::hashed(std::string_view text) {
  return to_hex(crypto::hmac_sha256(ordeal_mask_key, text));
}

void Ordeal::begin(std::vector<std::string> settings, const std::string& obstacle) {
  const auto configure = [&](ingest::TableOptions& options) {
    const std::string text =
        fmt::format(ordeal_config, is_routed_ ? ordeal_route : "  lake.subject:", ordeal_mask_key,
                    fmt::join(settings, "\n    "));
    config_ = std::make_shared<const Config>(must(parse_config(text, "/calve.yaml")));
    world_.tables = config_->clusters.at("main").tables;
    const ingest::TableOptions& last = world_.tables.back();
    options = is_routed_ ? last.route->options_for(subject, last.topics)
                         : *std::ranges::find(world_.tables, subject, &ingest::TableOptions::name);
  };
  std::erase(settings, "");
  if (publishes_) settings.emplace_back("publish: [delta]");
  settings.push_back(fmt::format("format_version: {}", 2 + random_.below(2)));
  if (is_routed_) tell("it is a route's");
  configure(mended_);
  retried_ = world_.tables;
  if (is_routed_) retried_.push_back(mended_);
  settings.push_back(obstacle);
  configure(strict_);
  tell("{}", fmt::join(settings, "; "));

  world_.on_start = [this](Process& process) {
    const auto work = std::make_shared<SideWork>(
        process, config_, changes_,
        "rolled the table back|was dropped|is no table|another table|has been removed");
    newest_work_ = work.get();
    const auto lander = std::make_shared<push::Lander>(
        subject, [this](const auto&, const auto*) { return strict_; }, process.services(),
        upsert::IndexLimits(), 4_KiB);
    process.other_work = [this, work, lander, &process] {
      work->step();
      if (gets_requests_ && !is_routed_ && storm_.is_raging() && random_.one_in(15)) send_request(*lander);
      if (rebuilds_ && !is_routed_ && storm_.is_raging() && random_.one_in(80)) rebuild(process);
      if (retries_early_ && storm_.is_raging() && random_.one_in(20)) std::ignore = retry(process.services());
      if (storm_.is_raging()) meddle(process);
    };
  };
  world_.start_alone();
  world_.run_for(1s);
}

void Ordeal::rage(int ticks) {
  storm_.begin();
  for (int tick = 0; tick < ticks && !::testing::Test::HasFailure(); ++tick) {
    if (random_.one_in(2)) produce();
    if (random_.one_in(100)) strike();
    if (random_.one_in(300) && !world_.rows(subject).empty()) compact_from_outside();
    if (random_.one_in(10)) attendant_.look();
    storm_.disturb();
    world_.tick();
  }
}

size_t Ordeal::calm() {
  for (int round = 0; round < 60 && !::testing::Test::HasFailure(); ++round) {
    for (const auto& process : world_.processes()) world_.kill(*process);
    world_.land_delayed_commits();
    storm_.end();
    if (gets_requests_) world_.clock.sleep(7s);  // A worker that died in its turn holds the others up.
    world_.run_for(4s);
    if (attendant_.look() || !world_.is_caught_up()) continue;
    // One letter may wait for another.
    while (must(retry(world_.services()))) continue;
    if (newest_work_->finish_or_remedy()) return check();
  }
  if (!::testing::Test::HasFailure()) ADD_FAILURE() << "the remedies lead nowhere";
  return 0;
}

// True if any letter has gone.
Result<bool> Ordeal::retry(ingest::Services services) const {
  int64_t gone = 0;
  for (const ingest::TableOptions& table : retried_)
    gone += CALVE_TRY(operations::retry_letters(table, {}, services, 16_MiB)).outcomes.total();
  return gone > 0;
}

void Ordeal::rebuild(Process& process) {
  const auto rebuilt =
      operations::rebuild(strict_, {catalog::TableName{"lake", "raw"}, false, 16_MiB}, process.services());
  tell("a rebuild: {}", rebuilt ? "done" : rebuilt.error().message);
}

void Ordeal::send_request(push::Lander& lander) {
  const auto composed = compose_request(requests_under_way_);
  if (!composed) return;
  const auto& [serial, record] = *composed;
  world_.clock.sleep(1ms);  // A retry orders requests by their times.
  push::Request request =
      push::testing::request_of(std::to_string(serial), {record.dump()}, world_.clock.now());
  lost_.insert(serial);  // The worker may die before it answers.
  ++requests_under_way_;
  lander.land(std::array{&request});
  --requests_under_way_;
  const Result<push::Answer>& answer = request.answer.value();
  tell("a request, {}: {}", record.dump(), answer ? "done" : answer.error().message);
  if (!answer) return;
  lost_.erase(serial);
  requested_.insert(serial);
}

bool Ordeal::erase(const std::string& where) {
  const ingest::Services services = world_.services();
  const Result<> done =
      erase_with_history(std::array{subject}, where, *config_, services,
                         {services.catalog, services.control, services.clock, random_, 16_MiB});
  tell("erasing {}: {}", where, done ? "done" : done.error().message);
  has_unfinished_erasure_ |= !done;
  return done.has_value();
}

void Ordeal::strike() {
  if (!world_.catalog().load(subject) || world_.progress(subject).sequence == 0) return;
  const kafka::Partition partition = storm_.pick(world_.kafka.partitions());
  Log& log = world_.kafka.log(partition);
  const int64_t offset = recent_offset(log);
  switch (random_.below(loses_logs_ ? 8 : 5)) {
    case 0:
      if (is_routed_ && retries_early_) return;  // The route's letters that it has got would be lost.
      tell("the table is dropped");
      lost_.merge(requested_);
      return must(world_.catalog().drop(subject));
    case 1: return roll_back();
    case 2:
      if (!can_resume_from(world_.load(subject).metadata->current_snapshot())) return;
      tell("the properties are removed");
      world_.land_delayed_commits();  // One would put the progress back, and hide the loss of the rest.
      return world_.other_engine(subject).remove_properties("calve.");
    case 3:
    case 4:
      // A typed offset has no epoch to tell a truncation by.
      if (!loses_logs_) go_back(partition, offset);
      return;
    case 5:
      tell("{} is deleted before {}", partition, offset);
      note(lost_, log, 0, offset);
      return log.delete_before(offset);
    case 6:
      tell("{} is cut at {}", partition, offset);
      note(lost_, log, offset, log.end);
      return log.elect(offset);
    default:
      tell("the topic is made anew");
      for (const Log& each : world_.kafka.topics.at(topic).partitions) note(lost_, each, 0, each.end);
      return world_.kafka.create_topic(topic, partitions);
  }
}

void Ordeal::compact_from_outside() {
  // After a rollback, the history that the remedy needs must not expire.
  if (!table::check_history(*world_.load(subject).metadata, world_.progress(subject))) return;
  tell("another engine compacts");
  has_lost_history_ = true;
  world_.other_engine(subject).compact_and_expire();
}

// Otherwise it takes a person to choose the offsets.
bool Ordeal::can_resume_from(const iceberg::Snapshot* snapshot) {
  return !has_lost_history_ || must(table::read_progress_from_history(world_.load(subject), snapshot));
}

// Never between two records of one change.
int64_t Ordeal::recent_offset(const Log& log) {
  size_t at = log.entries.size() - std::min<size_t>(random_.below(30), log.entries.size());
  if (at < log.entries.size() && !serial_of(log.entries[at])) ++at;
  return at < log.entries.size() ? log.entries[at].offset : log.end;
}

void Ordeal::note(Serials& serials, const Log& log, int64_t from, int64_t to) const {
  for (const Entry& entry : log.entries) {
    if (entry.offset < from || entry.offset >= to) continue;
    if (const std::optional<int64_t> serial = serial_of(entry)) serials.insert(*serial);
  }
}

void Ordeal::go_back(const kafka::Partition& partition, int64_t offset) {
  if (offset >= world_.progress(subject).position(ingest::source_of(topic), partition.index).next) return;
  // The table takes earlier changes again, while its route still rejects the record that a retry has landed.
  if (is_routed_) give_up_retried_letters();
  std::ignore = attendant_.run(
      {strict_,
       {.kind = ingest::OffsetTarget::Kind::offset, .offset = offset, .partition = partition.index}});
}

void Ordeal::on_move(const Attendant::Command& command, const ingest::OffsetMove& move) {
  using Kind = ingest::OffsetTarget::Kind;
  if (command.target.kind == Kind::offset || command.target.kind == Kind::earliest)
    note(repeated_, world_.kafka.log(move.partition), move.to.next, move.from.value_or(0));
  tell("  {}: {} -> {}", move.partition, move.from.value_or(-1), move.to.next);
  note(lost_, world_.kafka.log(move.partition), move.undone_from.value_or(move.from.value_or(0)),
       move.to.next);
}

void Ordeal::give_up_retried_letters() {
  const Serials waiting = letters();
  for (const Log& log : world_.kafka.topics.at(topic).partitions) {
    for (const Entry& entry : log.entries) {
      if (retries_early_ && entry.value && may_be_rejected(entry) && !waiting.contains(*serial_of(entry)))
        lost_.insert(*serial_of(entry));
    }
  }
}

// No rollback brings back a request, or a letter that has been retried.
void Ordeal::roll_back() {
  lost_.merge(requested_);
  give_up_retried_letters();
  const auto metadata = world_.load(subject).metadata;
  auto ancestry = metadata->ancestry(metadata->current_snapshot()->id);
  // Going back past a rebuild must be undone.
  std::erase_if(ancestry, [&](const auto& snapshot) {
    return snapshot->sequence_number < table::last_migration(*metadata) || !can_resume_from(snapshot);
  });
  if (ancestry.empty()) return;
  const size_t steps = std::min<size_t>(random_.below(5), ancestry.size() - 1);
  tell("the table is rolled back by {}", steps);
  world_.other_engine(subject).roll_back(ancestry[steps]->id);
}

Ordeal::Serials Ordeal::letters() {
  Serials serials;
  for (const ingest::TableOptions& table : retried_) {
    if (!world_.catalog().load(table.name)) continue;
    must(operations::list_letters(world_.catalog(), table.name, {}, [&](const operations::Letter& letter) {
      if (!letter.record.value.empty())
        serials.insert(*serial_of({.value = std::string(letter.record.value)}));
      return true;
    }));
  }
  return serials;
}

size_t Ordeal::check() {
  Serials missing = letters();
  tell("letters: {}\nlost: {}", fmt::join(missing, " "), fmt::join(lost_, " "));
  missing.insert(lost_.begin(), lost_.end());
  const size_t checked = check_rows(missing);
  if (publishes_) check_delta(world_, subject, /*is_current=*/true);
  if (missing.empty() && !has_unfinished_erasure_ && can_be_verified()) {
    const auto cluster = world_.kafka.connect(std::make_shared<ingest::testing::FakeKafka::Member>());
    for (const auto& problem : must(operations::verify(mended_, world_.services(), cluster.get())).problems)
      ADD_FAILURE() << "verify: " << problem.message;
  }
  if (::testing::Test::HasFailure()) tell_logs();
  return checked;
}

void Ordeal::tell_logs() {
  for (const kafka::Partition& partition : world_.kafka.partitions()) {
    for (const Entry& entry : world_.kafka.log(partition).entries) {
      std::string value = entry.value.value_or("null");
      RE2::GlobalReplace(&value, " {9,}|x{9,}", "…");
      tell("{} at {}: {} {} {}", partition, entry.offset, entry.key.value_or("-"), entry.header, value);
    }
  }
}

void run_ordeals(const std::function<std::unique_ptr<Ordeal>(uint64_t seed)>& make) {
  const uint64_t first = setting("CALVE_SEED", 0);
  const uint64_t count = setting("CALVE_SEEDS", 1);
  size_t checked = 0;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const std::unique_ptr<Ordeal> ordeal = make(seed);
    EXPECT_NO_THROW(ordeal->rage(calve::testing::is_optimised ? 400 : 150); checked += ordeal->calm());
    ASSERT_FALSE(::testing::Test::HasFailure()) << "seed " << seed << ":\n" << ordeal->story();
  }
  if (count >= 10) EXPECT_GT(checked, 10 * count) << "mishaps excuse nearly everything";
}

}  // namespace calve::service::testing
