#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "decode/column_notes.h"
#include "iceberg/schema.h"
#include "sql/row_sql.h"

namespace arrow {
class RecordBatch;
}

namespace calve::refine {

// A column that SQL does not read, though it reads one whose values go there if they have another type or
// their key another spelling. It would take those values for null.
struct Stray {
  // The field of which it has a value in this row, if any.
  [[nodiscard]] std::optional<std::string> field_in(const arrow::RecordBatch& rows, int64_t row) const;

  decode::ColumnPath path;
  std::optional<std::string>
      field;  // As the records name it. Nothing for the overflow, which has any of `own_columns`.
  // For all but a sibling: the columns that the SQL reads instead, by their names in lower case. One that has
  // a value lacks nothing.
  std::map<std::string, std::string> own_columns{};
};

std::vector<Stray> find_strays(const sql::RowSql& sql, const std::vector<iceberg::Field>& fields,
                               const decode::ColumnNotes& notes);

}  // namespace calve::refine
