#include "service/testing/shop.h"

#include "base/testing/support.h"
#include "maintain/archive.h"
#include "operations/retry.h"
#include "service/testing/delta_check.h"

namespace calve::service::testing {
namespace {

constexpr int64_t people = 12;
constexpr int64_t least_large_amount = 4;
constexpr int64_t most_expected_amount = 7;
constexpr Duration brief_retention = 8s;

constexpr const char* shop_tables = R"(
kafka: {main: {brokers: "localhost:9092", registry: "http://localhost:8081"}}
tenants: {annex: {share: 2}}
tables:
  annex.brief: {topic: events, mask: {email: drop}, retention: 8s}
  lake.events:
    topic: events
    keep_raw: true
    mask: {email: redact}
    partition_by: [bucket(2, who)]
    sort_by: [id]
  lake.latest: {topic: events, mode: upsert, key: [who], order_by: [id], mask: {email: redact}}
  lake.recent: {topic: events, mask: {email: drop}, dedupe: {key: id, window: 1h}, archive: {after: 6s}}
  lake.mirror: {topic: database, mode: debezium, history: true}
  lake.large:
    topic: events
    transform: select id, who, amount from records where amount >= 4
)";
constexpr const char* shop_expectation = "    expect: [{column: amount, max: 7, on_failure: dead_letter}]";
constexpr const char* shop_derived = R"(
routes:
  lake.kinds: {topic: events, by: {field: kind}, mask: {email: redact}}
models:
  lake.totals: select who, sum(amount)::bigint as total from lake.events group by who
)";

}  // namespace

using calve::testing::must;
using nlohmann::json;

Shop::Shop(ingest::testing::Simulation& world) : world_(world) {
  world_.kafka.create_topic("events", 2);
  world_.kafka.create_topic("database", 2);
  if (random_.one_in(3)) avro_.emplace(world_.registry);
  defaults_ = fmt::format(R"(
defaults:
  freshness: 1s
  dead_letter_limit: 100%
  publish: [delta]
  format_version: {}
  maintenance: {{quiet_after: {}s, history: 5s, keep_tags: 0s, grace: {}s, orphan_age: 3s}})",
                          2 + random_.below(2), random_.below(3), random_.below(2) * 2);
  configure(/*is_strict=*/true);
}

void Shop::relax() { configure(/*is_strict=*/false); }

void Shop::configure(bool is_strict) {
  const std::string text = defaults_ + shop_tables + (is_strict ? shop_expectation : "") + shop_derived;
  config_ = std::make_shared<const Config>(must(parse_config(text, "/calve.yaml")));
  world_.tables = config_->clusters.at("main").tables;
  world_.limits.tenants = config_->tenants;
}

ingest::TableOptions Shop::options_of(const catalog::TableName& table) const {
  return *std::ranges::find(world_.tables, table, &ingest::TableOptions::name);
}

Shop::Sent& Shop::new_record() {
  const int64_t id = std::ssize(sent_);
  auto who = static_cast<int64_t>(random_.below(people));
  while (retired_.contains(who)) ++who;
  json record{{"id", id},
              {"who", who},
              {"kind", fmt::format("k{}", random_.below(2))},
              {"amount", random_.below(10)},
              {"email", "someone@example.com"},
              {fmt::format("field{}", random_.below(1 + id / 40)), "text"}};
  // So that migrations have columns to fold.
  if (random_.one_in(8)) record["drifts"] = random_.one_in(2) ? json(id) : json("text");
  return sent_[id] = {.record = std::move(record), .made_at = world_.clock.now()};
}

void Shop::produce() {
  if (random_.one_in(3)) return database_.change_something();
  const auto partition = static_cast<int32_t>(random_.below(2));
  if (random_.one_in(15)) {
    bad_.emplace(partition, world_.kafka.produce({"events", partition}, "{?"));
    return;
  }
  Sent& sent = new_record();
  const std::string value = avro_ ? avro_->encode(sent.record) : sent.record.dump();
  sent.place = {partition, world_.kafka.produce({"events", partition}, value)};
}

Shop::Push Shop::push_for(const catalog::TableName& table) {
  const auto [entry, is_new] = unacknowledged_.try_emplace(table, std::ssize(sent_));
  if (is_new) new_record().pushed_to = table;
  return {entry->second, sent_.at(entry->second).record.dump()};
}

void Shop::acknowledge(const catalog::TableName& table, int64_t id) {
  if (!std::exchange(sent_.at(id).is_acknowledged, true)) unacknowledged_.erase(table);
}

void Shop::retire_someone() { retired_.insert(static_cast<int64_t>(random_.below(people))); }

Shop::Presence Shop::presence(const Sent& sent, const catalog::TableName& table,
                              const table::Progress& progress) const {
  if (!sent.place && sent.pushed_to != table) return Presence::absent;
  if (retired_.contains(sent.record["who"])) return is_over_ ? Presence::absent : Presence::unknown;
  if (!sent.place) return sent.is_acknowledged ? Presence::present : Presence::unknown;
  return sent.place->second < progress.position(ingest::source_of("events"), sent.place->first).next
             ? Presence::present
             : Presence::absent;
}

Shop::Counts Shop::count_rows(const catalog::TableName& table) {
  Counts counts;
  for (const json& row : world_.rows(table)) {
    const json& record = sent_.at(row["id"]).record;
    const std::string text = row.dump(-1, ' ', false, json::error_handler_t::ignore);  // `_raw` may be Avro.
    EXPECT_TRUE(row["who"] == record["who"] && row["amount"] == record["amount"]) << text << " of " << record;
    EXPECT_FALSE(text.contains("example.com")) << text;
    ++counts[row["id"]];
  }
  return counts;
}

void Shop::check_counts(const catalog::TableName& table, Counts counts,
                        const std::function<Presence(const Sent&, Presence)>& adjust) {
  const table::Progress progress = world_.progress(table);
  for (const auto& [id, sent] : sent_) {
    const Presence wanted = adjust(sent, presence(sent, table, progress));
    EXPECT_TRUE(counts[id] >= (wanted == Presence::present) && counts[id] <= (wanted != Presence::absent))
        << fmt::format("{} has {} of {}", table, counts[id], sent.record.dump());
  }
}

void Shop::check() {
  const auto exists = [&](const catalog::TableName& table) {
    return world_.catalog().load(table).has_value();
  };
  if (exists(events)) check_counts(events, count_rows(events), [](auto&, Presence usual) { return usual; });
  if (exists(latest)) check_latest();
  if (exists(large)) check_large();
  if (exists(recent)) check_recent();
  if (exists(brief)) check_brief();
  if (exists(kinds)) check_kinds();
  for (const catalog::TableName& table : {events, latest, large, recent, mirror, brief}) {
    if (exists(table)) check_delta(world_, table, is_over_);
  }
  for (const auto& process : world_.processes()) {
    for (const ingest::TableTask* table : process->worker->tables())
      EXPECT_NE(table->report().state, control::TableState::stopped) << table->report().message;
  }
}

void Shop::check_latest() {
  const Counts counts = count_rows(latest);
  std::map<int64_t, int64_t> shown;
  for (const int64_t id : counts | std::views::keys) {
    EXPECT_TRUE(shown.emplace(sent_.at(id).record["who"], id).second)
        << "a second row with the key of " << id;
  }
  check_counts(latest, counts, [&](const Sent& sent, Presence usual) {
    const auto row = shown.find(sent.record["who"]);
    return row != shown.end() && row->second > sent.record["id"] ? Presence::absent : usual;
  });
}

// A row that fails the expectation is a dead letter until it is retried.
void Shop::check_large() {
  check_counts(large, count_rows(large), [&](const Sent& sent, Presence usual) {
    const int64_t amount = sent.record["amount"];
    if (amount < least_large_amount) return Presence::absent;
    return amount > most_expected_amount && !is_over_ ? std::min(usual, Presence::unknown) : usual;
  });
}

void Shop::check_recent() {
  Counts counts = count_rows(recent);
  for (const auto [id, count] : count_rows({"lake", "recent_archive"})) counts[id] += count;
  const bool is_moving = must(maintain::pending_handover(world_.load(recent), world_.catalog())).has_value();
  EXPECT_FALSE(is_moving && is_over_);
  check_counts(recent, counts, [&](const Sent&, Presence usual) {
    return is_moving ? std::min(usual, Presence::unknown) : usual;
  });
}

// No row is ingested before its record is made, though one clock may be behind and another ahead.
void Shop::check_brief() {
  check_counts(brief, count_rows(brief), [&](const Sent& sent, Presence usual) {
    if (is_over_) return Presence::absent;
    const Duration age_max = world_.clock.now() - sent.made_at + 2 * world_.skew_max;
    return age_max > brief_retention ? std::min(usual, Presence::unknown) : usual;
  });
}

// The route's tables may be ahead of its own place.
void Shop::check_kinds() {
  Counts counts;
  for (const std::string kind : {"k0", "k1"}) {
    for (const auto [id, count] : count_rows({"lake", "kinds_" + kind})) {
      EXPECT_EQ(sent_.at(id).record["kind"], kind);
      counts[id] += count;
    }
  }
  check_counts(kinds, counts, [&](const Sent& sent, Presence usual) {
    return sent.place && !is_over_ ? std::max(usual, Presence::unknown) : usual;
  });
}

void Shop::check_letters(const catalog::TableName& table) {
  std::multiset<std::pair<int32_t, int64_t>> found;
  must(operations::list_letters(world_.catalog(), table, {}, [&](const operations::Letter& letter) {
    return found.emplace(letter.id.partition.index, letter.id.offset), true;
  }));
  EXPECT_THAT(found, ::testing::ElementsAreArray(bad_)) << format_as(table);
}

void Shop::check_model() {
  std::map<int64_t, int64_t> expected;
  for (const json& row : world_.rows(events)) expected[row["who"]] += row["amount"].get<int64_t>();
  std::multimap<int64_t, int64_t> found;
  for (const json& row : world_.rows({"lake", "totals"})) found.emplace(row["who"], row["total"]);
  EXPECT_THAT(found, ::testing::ElementsAreArray(expected));
}

void Shop::check_mirror() {
  std::map<int64_t, json> mirrored;
  for (const json& row : world_.rows(mirror)) {
    EXPECT_TRUE(
        mirrored.emplace(row["id"], json{{"id", row["id"]}, {"n", row["n"]}, {"doc", row["doc"]}}).second)
        << row;
  }
  EXPECT_EQ(mirrored, database_.rows());
}

void Shop::check_outcome() {
  is_over_ = true;
  check();
  for (const catalog::TableName& table : {events, latest, large, recent, kinds}) check_letters(table);
  check_model();
  check_mirror();
}

}  // namespace calve::service::testing
