#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ingest/reader.h"

namespace calve::ingest {

// All the ingestion of one process, as a state machine that never waits: whoever owns it calls
// step() again and again from one thread, and sleeps when there was nothing to do.
class Worker {
 public:
  Worker(Limits limits, Scheduler& scheduler, const Clock& clock)
      : limits_(std::move(limits)), scheduler_(scheduler), tenancy_(limits_, scheduler, clock) {}

  // Joins the environment's cluster on behalf of these tables.
  Result<> add_cluster(Environment environment, std::vector<TableOptions> tables,
                       PatternRoutes patterns = {});

  // True if anything happened.
  bool step();

  // Tables and routes, also those that are yet to be found.
  void set_paused(const std::set<std::string>& names);

  [[nodiscard]] std::set<catalog::TableName> begun_tables() const;
  // Takes those of the worker that it replaces. They do not wait for one another again.
  void resume(std::set<catalog::TableName> begun) { resumed_ = std::move(begun); }

  // Stops reading. Keep stepping until every table is_settled().
  void wind_down();
  // Updates the groups' offsets, for a last time before leaving.
  void copy_offsets();

  // Each route is followed by its tables. They last until the next step().
  [[nodiscard]] std::vector<TableTask*> tables() const;
  // One for each cluster, in the order in which they were added.
  [[nodiscard]] const std::vector<std::unique_ptr<Reader>>& readers() const { return readers_; }

 private:
  void order_starts();
  void make_room();

  Limits limits_;
  Scheduler& scheduler_;
  Tenancy tenancy_;
  std::set<catalog::TableName> resumed_;
  std::vector<std::unique_ptr<Reader>> readers_;
};

}  // namespace calve::ingest
