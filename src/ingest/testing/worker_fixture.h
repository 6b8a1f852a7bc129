#pragma once

#include <nlohmann/json.hpp>

#include "base/testing/support.h"
#include "ingest/testing/simulation.h"

// One topic of numbered records and its table, for one trouble at a time on the simulation's real workers.
namespace calve::ingest::testing {

using calve::testing::must;
using control::TableState;
using ::testing::HasSubstr;
using Process = Simulation::Process;

inline const catalog::TableName clicks{"shop", "clicks"};
inline const kafka::Partition partition{"clicks", 0};

inline std::vector<int64_t> range(int64_t begin, int64_t end) {
  return std::views::iota(begin, end) | std::ranges::to<std::vector>();
}

inline bool adds_rows(const iceberg::TableChange& change) {
  return std::ranges::any_of(change.updates, [](const iceberg::Update& update) {
    const auto* added = std::get_if<iceberg::AddSnapshot>(&update);
    return added != nullptr && added->snapshot.summary.contains("added-records");
  });
}

class WorkerTest : public ::testing::Test {
 protected:
  WorkerTest() {
    world.kafka.create_topic("clicks", 1);
    world.tables = {{.name = clicks, .topics = {"clicks"}, .freshness = 1s}};
    world.limits.chunk_bytes = 4_KiB;
  }

  void produce(int count, const std::string& tail = "") {
    for (int i = 0; i < count; ++i) {
      world.kafka.produce(partition, fmt::format(R"({{"n":{}}}{})", serial++, tail));
    }
  }
  void catch_up() {
    ASSERT_TRUE(world.run_until([&] { return world.is_caught_up(); }))
        << world.processes().back()->report().message;
  }
  // Ingests this many more records with a worker that then ends.
  void ingest(int count) {
    produce(count);
    Process& worker = world.start_alone();
    catch_up();
    world.kill(worker);
  }
  std::string stop_of(const Process& worker, size_t table = 0) {
    EXPECT_TRUE(world.run_until([&] { return worker.report(table).state == TableState::stopped; }));
    return worker.report(table).message;
  }
  std::vector<int64_t> values(const catalog::TableName& table = clicks) {
    std::vector<int64_t> found;
    for (const nlohmann::json& row : world.rows(table)) found.push_back(row.at("n"));
    std::ranges::sort(found);
    return found;
  }
  // Runs `action` in place of the first commit of rows, which then meets the fate that it returns.
  void at_first_commit(const std::function<CommitFate()>& action) {
    world.on_commit = [action, is_done = false](Process&, const auto&,
                                                const iceberg::TableChange& change) mutable {
      return adds_rows(change) && !std::exchange(is_done, true) ? action() : CommitFate::applied;
    };
  }

  Simulation world{1};
  int64_t serial = 0;
};

}  // namespace calve::ingest::testing
