#include <nlohmann/json.hpp>

#include "base/testing/support.h"
#include "ingest/testing/simulation.h"
#include "push/testing/requests.h"
#include "storage/testing/memory_store.h"

namespace calve::push {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;
using ingest::testing::CommitFate;
using ingest::testing::Simulation;
using testing::request_of;

const catalog::TableName events{"lake", "events"};

// It shares no control records with others, so turns keep nobody apart and every race is run.
class PushWorker {
 public:
  PushWorker(Simulation& world, const ingest::TableOptions& options)
      : process(world.start()),
        control_(std::make_shared<storage::testing::MemoryStore>(&world.clock), "memory://own"),
        lander_(
            events, [options](const auto&, const auto*) { return options; },
            {*process.catalog, control_, world.registry, world.clock, world.random}, {}, 4_KiB) {}

  void land(std::span<Request> requests) {
    is_busy = true;
    lander_.land(requests | std::views::transform([](Request& each) { return &each; }) |
                 std::ranges::to<std::vector>());
    is_busy = false;
  }
  Result<Answer> post(const std::string& key, const std::vector<std::string>& records) {
    Request request = request_of(key, records);
    land({&request, 1});
    return *request.answer;
  }

  Simulation::Process& process;
  bool is_busy = false;

 private:
  control::Control control_;
  Lander lander_;
};

// Clients that each send one request until it is acknowledged, to workers that race, fail and restart.
class PushStorm {
 public:
  PushStorm(uint64_t seed, bool is_keyed) : world_(seed), options_{.name = events} {
    if (is_keyed) options_.keying = {.mode = upsert::Mode::upsert, .key = {"client"}, .order_by = {"number"}};
    ingest::apply_keying(options_);
    for (auto& worker : workers_) worker = std::make_unique<PushWorker>(world_, options_);
    world_.on_store_call = [this](auto&, const auto&) {
      return world_.random.one_in(80) ? fail(ErrorKind::unavailable, "the store is down") : Result<>();
    };
    world_.on_commit = [this](Simulation::Process& process, auto&&...) {
      if (world_.random.one_in(4)) send_some();
      if (world_.random.one_in(3)) world_.land_delayed_commits();
      if (world_.random.one_in(8) && !world_.rows(events).empty())
        world_.other_engine(events).compact_and_expire();
      const auto fate =
          world_.random.one_in(3) ? static_cast<CommitFate>(world_.random.below(5)) : CommitFate::applied;
      is_doomed_[&process] |= world_.random.one_in(12);
      return fate;
    };
  }

  void run() {
    for (int round = 0; round < 12; ++round) send_some();
    world_.on_commit = nullptr;
    world_.on_store_call = nullptr;
    for (auto& worker : workers_) {
      if (worker->process.is_dead) worker = std::make_unique<PushWorker>(world_, options_);
    }
    for (size_t client = 0; client < acknowledged_.size(); ++client) {
      const Answer answer = must(workers_[0]->post(key_of(client), records_of(client)));
      EXPECT_EQ(answer.rejections.size(), 1);
      ++acknowledged_.at(client);
    }
    world_.land_delayed_commits();
    must(workers_[1]->post("", {"drains the letters"}));
    check();
  }

 private:
  [[nodiscard]] std::string key_of(size_t client) const {
    return fmt::format("{}-{}", client, acknowledged_.at(client));
  }
  [[nodiscard]] std::vector<std::string> records_of(size_t client) const {
    const int number = acknowledged_.at(client);
    return {fmt::format(R"({{"client":{},"number":{},"c{}":1}})", client, number, number / 2), "bad"};
  }

  void send_some() {
    std::unique_ptr<PushWorker>& worker = workers_.at(world_.random.below(workers_.size()));
    if (worker->is_busy) return;
    if (worker->process.is_dead) worker = std::make_unique<PushWorker>(world_, options_);
    std::vector<Request> requests;
    std::vector<size_t> clients;
    for (uint64_t count = 1 + world_.random.below(3); count > 0; --count) {
      const size_t client = clients.emplace_back(world_.random.below(acknowledged_.size()));
      requests.push_back(request_of(key_of(client), records_of(client)));
    }
    worker->land(requests);
    // It dies with its answers unsent.
    if (std::exchange(is_doomed_[&worker->process], false)) return world_.kill(worker->process);
    for (const auto& [client, request] : std::views::zip(clients, requests)) {
      if (!*request.answer) {
        EXPECT_TRUE(request.answer->error().is_transient()) << request.answer->error().message;
      } else if (request.idempotency.key == key_of(client)) {
        EXPECT_EQ((*request.answer)->outcomes, table::Outcomes({1, 1}));
        ++acknowledged_.at(client);
      }
    }
  }

  void check() {
    std::multiset<std::pair<size_t, int>> wanted;
    int64_t requests = 0;
    for (const auto [client, count] : std::views::enumerate(acknowledged_)) {
      requests += count;
      for (int number = options_.keying.is_mirror() ? count - 1 : 0; number < count; ++number)
        wanted.emplace(client, number);
    }
    std::multiset<std::pair<size_t, int>> found;
    for (const nlohmann::json& row : world_.rows(events)) found.emplace(row["client"], row["number"]);
    EXPECT_EQ(found, wanted);
    EXPECT_EQ(world_.progress(events).outcomes(), table::Outcomes({requests, requests + 1}));
    EXPECT_EQ(world_.rows(ingest::dead_letter_table(events)).size(), requests + 1);
  }

  Simulation world_;
  ingest::TableOptions options_;
  std::array<std::unique_ptr<PushWorker>, 3> workers_;
  std::map<const Simulation::Process*, bool> is_doomed_;
  std::array<int, 4> acknowledged_{};
};

TEST(Simulation, PushedRecordsLandOnce) {
  const uint64_t first = calve::testing::setting("CALVE_SEED", 0);
  for (uint64_t seed = first; seed < first + calve::testing::setting("CALVE_SEEDS", 4) && !HasFailure();
       ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    PushStorm(seed, /*is_keyed=*/seed % 2 == 1).run();
  }
}

TEST(Lander, ACommitWhoseAnswerAndSnapshotAreBothLostIsNotRepeated) {
  Simulation world(1);
  PushWorker worker(world, {.name = events});
  must(worker.post("", {R"({"a":1})"}));
  world.on_commit = [&](auto&&...) {
    world.on_store_call = [&, is_done = false](auto&, const auto&) mutable {
      if (world.rows(events).size() == 2 && !std::exchange(is_done, true))
        world.other_engine(events).compact_and_expire();
      return Result<>();
    };
    return CommitFate::reply_lost;
  };
  EXPECT_EQ(must(worker.post("", {R"({"a":2})"})).outcomes.rows, 1);
  EXPECT_EQ(world.rows(events).size(), 2);
}

TEST(Lander, ACommitIsNotRepeatedByAWorkerThatWasFrozenUntilAllTraceOfItHadGone) {
  for (const auto [is_keyed, has_clock_stood_still] :
       std::views::cartesian_product(std::array{false, true}, std::array{false, true})) {
    Simulation world(1);
    ingest::TableOptions options{.name = events};
    if (is_keyed) options.keying = {.mode = upsert::Mode::upsert, .key = {"a"}};
    ingest::apply_keying(options);
    PushWorker worker(world, options);
    must(worker.post("", {R"({"a":1})"}));
    bool is_frozen = false;
    world.on_commit = [&, commits = 0](auto&&...) mutable {
      is_frozen = commits++ == 0;
      return is_frozen ? CommitFate::reply_lost : CommitFate::applied;
    };
    world.on_store_call = [&](auto&, const auto&) -> Result<> {
      if (!is_frozen || world.rows(events).size() < 2) return {};
      is_frozen = false;
      world.clock.jump(2h);
      must(PushWorker(world, options).post("", {R"({"a":3})"}));
      world.other_engine(events).compact_and_expire();
      if (has_clock_stood_still) world.clock.jump(-2h);
      return fail(ErrorKind::unavailable, "the connection has timed out");
    };
    EXPECT_THAT(worker.post("", {R"({"a":2})"}), FailsWith(ErrorKind::unknown_outcome, "held up"));
    EXPECT_EQ(world.rows(events).size(), 3);
    EXPECT_EQ(world.progress(events).outcomes().rows, 3);
  }
}

TEST(Lander, AnOutageAfterAnUnansweredCommitLeavesItInDoubt) {
  Simulation world(1);
  PushWorker worker(world, {.name = events});
  must(worker.post("", {R"({"a":1})"}));
  world.on_commit = [count = 0](auto&&...) mutable {
    return count++ == 0 ? CommitFate::delayed : CommitFate::refused;
  };
  EXPECT_THAT(worker.post("k", {R"({"a":2})"}), FailsWith(ErrorKind::unknown_outcome, ""));
  world.on_commit = nullptr;
  world.land_delayed_commits();
  EXPECT_TRUE(must(worker.post("k", {R"({"a":2})"})).is_replay);
  EXPECT_EQ(world.rows(events).size(), 2);
}

TEST(Lander, KeysAreMergedAndLastForTheirWindow) {
  Simulation world(1);
  PushWorker worker(world, {.name = events, .idempotency_window = 2h});
  const auto is_replay = [&](int key) {
    return must(worker.post(std::to_string(key), {R"({"a":1})"})).is_replay;
  };
  const auto stored_files = [&] {
    const catalog::Table table = world.load(events);
    const size_t stored = must(table.store->list(table::key_folder(*table.metadata))).size();
    EXPECT_EQ(must(table::read_key_files(*table.metadata)).size(), stored);
    return stored;
  };
  for (int key = 0; key < 20; ++key) EXPECT_FALSE(is_replay(key));
  EXPECT_EQ(stored_files(), 6);
  world.clock.sleep(119min);
  for (int key = 0; key < 20; ++key) EXPECT_TRUE(is_replay(key));
  world.clock.sleep(2min);
  EXPECT_FALSE(is_replay(0));
  EXPECT_EQ(stored_files(), 1);
}

TEST(Lander, ALostFileOfKeysStopsTheTable) {
  Simulation world(1);
  must(PushWorker(world, {.name = events}).post("k", {R"({"a":1})"}));
  const catalog::Table table = world.load(events);
  must(table.store->remove(must(table::read_key_files(*table.metadata))[0].location(*table.metadata)));
  EXPECT_THAT(PushWorker(world, {.name = events}).post("k", {R"({"a":1})"}),
              FailsWith(ErrorKind::corrupt, "calve.idempotency-keys"));
}

TEST(KeyFile, ReadsBackAndRefusesEveryCut) {
  std::vector<KeyEntry> entries{{hash_key("a"), from_epoch_millis(5), 7, "one"},
                                {hash_key("b"), from_epoch_millis(6), 8, "two"}};
  const std::string bytes = encode_key_file(entries);
  EXPECT_THAT(must(decode_key_file(bytes)), ::testing::UnorderedElementsAreArray(entries));
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THAT(decode_key_file(bytes.substr(0, size)), FailsWith(ErrorKind::corrupt, ""));
}

}  // namespace
}  // namespace calve::push
