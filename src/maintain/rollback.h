#pragma once

#include "maintain/options.h"
#include "table/progress.h"

namespace calve::maintain {

// What becomes of the records whose rows a rollback undoes.
enum class UndoneRecords { reread, skip };

struct Rollback {
  catalog::Table table;
  const iceberg::Snapshot* target = nullptr;  // Part of `table`.
  table::Progress before;
  table::Sources after;  // Where the sources stand afterwards.
  bool rereads = false;
};

// `to` is a snapshot id, a tag, a branch or a time. A table that reads sources needs a choice for `undone`.
Result<Rollback> plan_rollback(const catalog::Table& table, const std::string& to,
                               std::optional<UndoneRecords> undone, Instant now);

// One commit gives main the target's files and sets the offsets, so workers may be running: their batches are
// refused. If the offsets have moved since the plan was made, it is a `conflict`.
Result<> roll_back(const Rollback& rollback, Environment environment);

}  // namespace calve::maintain
