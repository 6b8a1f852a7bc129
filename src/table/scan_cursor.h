#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "table/scan_reader.h"

namespace calve::table {

// Some columns of a version's live rows, one file after another. Not thread-safe.
class ScanCursor {
 public:
  // `filter` only skips files and row groups.
  static Result<std::unique_ptr<ScanCursor>> open(const Version& version, std::vector<iceberg::Field> fields,
                                                  const Predicate& filter = {});

  ScanCursor(ScanPlan plan, const Version& version, std::vector<iceberg::Field> fields,
             const Predicate& filter)
      : plan_(std::move(plan)), reader_(version, std::move(fields), filter) {}

  // Nothing at the end.
  Result<std::optional<ScanBatch>> next();

  [[nodiscard]] const std::vector<FileTask>& tasks() const { return plan_.tasks; }
  // Of the task that the last batch came from.
  [[nodiscard]] size_t task_index() const { return opened_ - 1; }

 private:
  ScanPlan plan_;
  ScanReader reader_;
  size_t opened_ = 0;
  std::optional<TaskRows> rows_;
};

}  // namespace calve::table
