#pragma once

#include <deque>
#include <memory>

#include "base/scheduler.h"
#include "maintain/keeper.h"

namespace calve::maintain {

// All the background maintenance of one process, as a state machine that never waits. Labour runs on the
// spare thread, for one table at a time, so one share of memory serves all. Surveys and commits run on the
// I/O pool, at full priority, since they may hold what ingestion waits for. For the coordinating thread only.
class Maintainer {
 public:
  Maintainer(std::vector<Options> tables, Scheduler& scheduler, Environment environment,
             const Keeper::Listener& listener);
  ~Maintainer() { stop_.request_stop(); }

  // From now on it maintains this table too, unless it has one of that name. It waits for share_with().
  void add(Options table);

  // Starts whatever is due.
  void step();

  // Each table falls to one of the live workers that could maintain it, which takes its lease in two steps:
  // it publishes a heartbeat that claims the table, and then reads the others and finds no live one that
  // does. Of two that try at once, at least one sees the other. The lease lasts while the heartbeats do.
  //
  // `own` is what this worker published before it read `others`. Nothing starts until this has been called.
  void share_with(const control::Heartbeat& own, std::span<const control::Heartbeat> others);
  // For a worker that has no company and sends no heartbeats.
  void take_all();
  // The tables that it may work on now.
  [[nodiscard]] std::vector<std::string> leases() const;
  [[nodiscard]] bool has_lease(const catalog::TableName& name) const;
  // What the next heartbeat is to say.
  [[nodiscard]] std::vector<std::string> claims() const;
  [[nodiscard]] std::vector<std::string> table_names() const;

  // Has every table looked at again now. Keep stepping until is_idle().
  void hurry();
  // Every table has had nothing due since hurry().
  [[nodiscard]] bool is_idle() const;
  // Interrupts the labour under way, and starts nothing more.
  void stop() { stop_.request_stop(); }

 private:
  struct Table {
    std::shared_ptr<Keeper> keeper;
    bool is_wanted = true;  // It falls to this worker, as far as that has heard.
    bool is_mine = false;
    bool is_busy = false;  // The keeper is being called.
    bool is_labouring = false;
    bool is_hurried = false;
    std::deque<Chore> chores;
    std::optional<Result<>> laboured;  // Of the first chore.
    Duration survey_after{};
    Duration interval{};
  };

  [[nodiscard]] bool holds(const Table& table) const { return table.is_mine && clock_.now() < leases_end_; }
  [[nodiscard]] static bool has_use_for_lease(const Table& table);
  [[nodiscard]] Duration shortest_interval(const Table& table) const;
  void survey(Table& table);
  void labour(Table& table);
  void finish(Table& table);
  void call(Table& table, std::function<void(Keeper&)> work);

  Environment environment_;
  Keeper::Listener listener_;
  Clock& clock_;
  std::deque<Table> tables_;  // Jobs point into it.

  Instant leases_end_;
  size_t next_table_ = 0;
  int io_jobs_ = 0;
  std::stop_source stop_;
  Jobs jobs_;
};

}  // namespace calve::maintain
