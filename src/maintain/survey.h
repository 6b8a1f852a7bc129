#pragma once

#include "maintain/archive.h"
#include "maintain/chore.h"
#include "maintain/policy.h"
#include "maintain/retention_plan.h"
#include "maintain/unreadable_files.h"

namespace calve::maintain {

// How maintenance that a person asks for differs: it does not wait for work to pile up or partitions to go
// quiet.
struct Request {
  bool lays_out_old_data = false;
};

// What is remembered of a table from one survey to the next. All of it can be found again.
struct Memory {
  Inventory inventory;
  RetentionPlanner retention;
  RetentionPlanner archive;
  HandoverWatch handover;
  UnreadableFiles unreadable;
  // The layout is applied once for each schema, so that workers with different configurations do not take
  // turns.
  std::optional<int32_t> laid_out_schema_id;
  std::optional<Instant> orphans_sought_at;
  // A request is about the table as it then was. Otherwise time and writers would keep making more work.
  std::optional<Instant> requested_at;
  int64_t requested_at_sequence = 0;
};

// Expiry needs no inventory, so it can be planned while another chore is using that.
std::optional<Chore> plan_expiry(const catalog::Table& table, const Options& options, const Policy& policy,
                                 bool is_requested, Environment environment);

// Decides what each task has to do to one version of a table. It writes nothing. The chores refer to the
// options and the memory, and to nothing else here.
class Survey {
 public:
  // A table that must be left alone is an error.
  static Result<Survey> of(catalog::Table table, const Options& options, std::optional<Request> request,
                           Memory& memory, Environment environment);

  // Nothing if the task is not due. Ask in the order of the tasks. After a chore for the layout, the rest
  // are planned as if that were done, which is good for a dry run but not for running them.
  Result<std::optional<Chore>> plan(Task task);

 private:
  using Planned = Result<std::optional<Chore>>;

  Survey(catalog::Table table, const Options& options, Policy policy, std::optional<Request> request,
         Memory& memory, Environment environment);

  Planned plan_layout();
  Planned plan_archive();
  Planned plan_cut(Task task, const AgeLimit& limit);
  Planned plan_compaction();
  Planned plan_manifests();
  Planned plan_specs();
  Planned plan_delta();
  Planned plan_orphans();
  Planned plan_deletion();

  [[nodiscard]] int64_t quiet_through() const;
  [[nodiscard]] bool may_delete() const { return policy_.why_all_is_kept.empty(); }

  catalog::Table table_;
  const Options& options_;
  Policy policy_;
  std::optional<Request> request_;
  Memory& memory_;
  Environment environment_;
  Instant now_;
  Locations claimed_files_;  // By earlier tasks, or not to be touched at all.
  bool rewrites_files_ = false;
};

}  // namespace calve::maintain
