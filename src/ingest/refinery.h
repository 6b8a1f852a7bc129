#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingest/options.h"
#include "refine/checks.h"
#include "refine/transform.h"

namespace calve::ingest {

// A table's transform and then its expectations, for one version of the table. Thread-safe.
class Refinery {
 public:
  // SQL that does not suit the columns is an error only once there are rows, as those may bring more columns.
  Refinery(const TableOptions& options, const iceberg::TableMetadata& table,
           const std::vector<iceberg::Field>& source, const decode::ColumnNotes& notes, sql::Copies copies);

  // As refine::Transform::apply().
  [[nodiscard]] Result<std::optional<std::vector<iceberg::Field>>> apply(refine::RecordRows& rows) const;

  [[nodiscard]] const sql::Copies& copies() const { return copies_; }
  // Fails if the SQL does not suit the columns that there are.
  [[nodiscard]] Result<> status() const;
  // Names something in the SQL that no record has had. Empty if there is nothing.
  [[nodiscard]] const std::string& warning() const { return warning_; }

 private:
  sql::Copies copies_;
  std::vector<iceberg::Field> target_;
  Result<std::optional<refine::Transform>> transform_;
  Result<refine::Checks> checks_;
  std::string warning_;
};

}  // namespace calve::ingest
