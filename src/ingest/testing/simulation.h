#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "ingest/offsets.h"
#include "ingest/testing/fake_kafka.h"
#include "ingest/testing/seeded_scheduler.h"
#include "ingest/worker.h"
#include "registry/testing/fake_registry.h"
#include "storage/testing/memory_store.h"
#include "table/testing/other_engine.h"

namespace calve::ingest::testing {

// What the catalog does with one commit.
enum class CommitFate {
  applied,
  refused,          // An outage.
  reply_lost,       // Applied, but unanswered.
  delayed,          // Unanswered, and applied only at land_delayed_commits(), if its requirements still hold.
  repeat_conflict,  // Applied, and then sent again by a proxy, whose conflict is the answer.
};

// One machine's view of the true time.
class SkewedClock final : public Clock {
 public:
  explicit SkewedClock(Clock& true_clock) : true_clock_(true_clock) {}

  [[nodiscard]] Instant now() const override { return true_clock_.now() + skew_.load(); }
  [[nodiscard]] Duration uptime() const override { return true_clock_.uptime(); }
  void sleep(Duration duration) override { true_clock_.sleep(duration); }
  void set_skew(Duration skew) { skew_ = skew; }

 private:
  Clock& true_clock_;
  std::atomic<Duration> skew_{};
};

// Real workers on one thread, with time, Kafka, the store and the catalog simulated from one seed.
class Simulation {
 public:
  class Process;

  explicit Simulation(uint64_t seed, int32_t first_field_id = 1);
  ~Simulation();

  // Starts a worker for `tables`. It reads nothing until it is assigned partitions.
  Process& start();
  // Starts one and gives it every partition.
  Process& start_alone();
  // Its calls fail from this instant, even within a job, and it is gone at the next tick.
  void kill(Process& process);
  [[nodiscard]] const std::vector<std::unique_ptr<Process>>& processes() const { return processes_; }

  // Time passes, and each worker that is not frozen gets a turn.
  void tick();
  void run_for(Duration duration);
  // False if that does not come about in a simulated minute.
  [[nodiscard]] bool run_until(const std::function<bool()>& condition);
  // Every table has accounted for the whole of its topics, and has drained its dead letters.
  [[nodiscard]] bool is_caught_up();
  void land_delayed_commits();
  // Differs between two runs unless they have written the same files at the same times.
  [[nodiscard]] uint64_t fingerprint();

  // What others see and do, free of faults.
  [[nodiscard]] catalog::Catalog& catalog() { return *catalog_; }
  [[nodiscard]] storage::ObjectStore& store() { return *store_; }
  [[nodiscard]] Services services() { return {*catalog_, control_, registry, clock, random}; }
  [[nodiscard]] catalog::Table load(const catalog::TableName& name);
  [[nodiscard]] table::Progress progress(const catalog::TableName& name);
  // None if there is no such table.
  [[nodiscard]] std::vector<nlohmann::json> rows(const catalog::TableName& name);
  void delete_folder(const std::string& folder);
  Result<std::vector<OffsetMove>> set_offsets(const TableOptions& table, std::string_view to,
                                              std::optional<int32_t> partition = {});
  [[nodiscard]] table::testing::OtherEngine other_engine(const catalog::TableName& name) {
    return {*catalog_, name, clock, random};
  }

  ManualClock clock;
  Duration skew_max{};  // No worker's clock has ever been further from the true one.
  SeededRandom random;
  FakeKafka kafka{clock, random};
  registry::testing::FakeRegistry registry;
  std::vector<TableOptions> tables;
  PatternRoutes patterns;
  Limits limits{.buffer_bytes = 1_MiB, .parallelism = 2, .chunk_bytes = 600, .shared_read_gap_max = 10};

  std::function<void(Process&)> on_start;
  // Each is asked on every call that a worker makes, and may itself tick() or kill().
  std::function<Result<>(Process&, const std::string& location)> on_store_call;
  std::function<CommitFate(Process&, const catalog::TableName&, const iceberg::TableChange&)> on_commit;

 private:
  class FaultyCatalog;

  std::shared_ptr<storage::ObjectStore> store_;
  std::unique_ptr<catalog::Catalog> catalog_;
  control::Control control_;
  std::vector<std::pair<catalog::TableName, iceberg::TableChange>> delayed_;
  std::vector<std::unique_ptr<Process>> processes_;
  int tick_depth_ = 0;
};

class Simulation::Process {
 public:
  explicit Process(Simulation& simulation);
  ~Process();

  [[nodiscard]] control::TableReport report(size_t table = 0) const {
    return worker->tables().at(table)->report();
  }
  // As it reaches them, through its faults.
  [[nodiscard]] Services services() { return {*catalog, *control, world.registry, clock, world.random}; }

  Simulation& world;
  SkewedClock clock{world.clock};
  std::shared_ptr<FakeKafka::Member> member = std::make_shared<FakeKafka::Member>();
  bool is_frozen = false;
  bool is_dead = false;
  bool is_running = false;  // Its turn is on the stack.

  std::shared_ptr<storage::ObjectStore> store;
  std::unique_ptr<catalog::Catalog> catalog;
  std::unique_ptr<kafka::Cluster> cluster;
  std::optional<control::Control> control;
  SeededScheduler scheduler;
  std::optional<Worker> worker;
  std::function<void()> other_work;  // Part of each turn.
};

}  // namespace calve::ingest::testing
