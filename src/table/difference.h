// How the rows of a table have changed between two of its snapshots.
#pragma once

#include "table/scan_plan.h"

namespace calve::table {

// Null stands for a table with no rows.
struct Step {
  const iceberg::Snapshot* from = nullptr;
  const iceberg::Snapshot* to = nullptr;
};

// The commits after `from` up to the head of main that may have changed rows, oldest first: all but
// compactions. Where history between the two has expired, or `from` has been rolled back, one step leaps it.
std::vector<Step> steps_since(const iceberg::TableMetadata& table, const iceberg::Snapshot* from);

// Joins the steps that no compaction comes between.
std::vector<Step> join_steps(std::span<const Step> steps);

// A row that was only moved to another file is in both.
struct Difference {
  [[nodiscard]] bool is_empty() const { return added.empty() && removed.empty(); }

  std::vector<FileTask> added;
  std::vector<FileTask> removed;
};

// Its tasks are to be read with the table's current schema. An append costs only its own manifests.
Result<Difference> difference_of(const catalog::Table& table, Step step);

}  // namespace calve::table
