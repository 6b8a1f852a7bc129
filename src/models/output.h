#pragma once

#include <optional>
#include <vector>

#include "iceberg/file_changes.h"
#include "models/patch.h"
#include "models/state.h"
#include "table/position_deletes.h"

namespace calve::models {

// One refresh's change to a model's table. Not thread-safe.
class Output {
 public:
  // `fields` are what the query gives. It fails if the table could not have them.
  static Result<Output> open(catalog::Table table, const Options& options,
                             const std::vector<iceberg::Field>& fields, Environment environment);

  // Whether the table is to have other columns or partitions, so that all its rows must be written again.
  [[nodiscard]] bool reshapes() const { return !reshaping_.updates.empty(); }

  // Writes the query's rows to new files, in place of any that it wrote before.
  Result<> write(sql::Workspace& workspace, const std::string& query);
  [[nodiscard]] int64_t rows_written() const;

  // The rows that are to go. With neither call, none do.
  void replace_all() { replaces_all_ = true; }
  void replace(sql::Workspace& workspace, Patch patch) { patching_.emplace(&workspace, std::move(patch)); }

  // It is a `conflict` if another refresh has committed since `table` was loaded.
  Result<> commit(State state, std::optional<Instant> complete_through);

 private:
  Output(catalog::Table table, Environment environment)
      : table_(std::move(table)), environment_(std::move(environment)) {}

  [[nodiscard]] Result<iceberg::FileChanges> plan_removals(const catalog::Table& table,
                                                           int64_t& row_count) const;
  [[nodiscard]] Result<table::PositionsByFile> find_replaced(const catalog::Table& table) const;

  catalog::Table table_;
  Environment environment_;
  catalog::Table shaped_;
  iceberg::TableChange reshaping_;
  std::vector<std::string> names_;
  std::vector<iceberg::DataFile> written_;
  bool replaces_all_ = false;
  std::optional<std::pair<sql::Workspace*, Patch>> patching_;
};

// The change that gives a model's table the query's columns, and keeps those that others have added.
Result<iceberg::TableChange> plan_reshaping(const iceberg::TableMetadata& table, const Options& options,
                                            const std::vector<iceberg::Field>& fields);

}  // namespace calve::models
