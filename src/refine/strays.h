#pragma once

#include <string>
#include <vector>

#include "decode/column_notes.h"
#include "sql/row_sql.h"

namespace arrow {
class RecordBatch;
}

namespace calve::refine {

// A sibling column that SQL does not read, though it reads the column whose values of another type go there.
// It would take those values for null.
struct Stray {
  [[nodiscard]] bool has_value(const arrow::RecordBatch& rows, int64_t row) const;

  decode::ColumnPath path;
  std::string field;  // As the records name it.
};

std::vector<Stray> find_strays(const sql::RowSql& sql, const decode::ColumnNotes& notes);

}  // namespace calve::refine
