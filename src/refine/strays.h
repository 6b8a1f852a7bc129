#pragma once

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
  [[nodiscard]] bool has_value(const arrow::RecordBatch& rows, int64_t row) const;

  decode::ColumnPath path;
  std::string field;         // As the records name it.
  std::string own_column{};  // If there is one, only rows in which that is null count.
  bool is_overflow = false;  // It has the value under `field`, in JSON.
};

std::vector<Stray> find_strays(const sql::RowSql& sql, const std::vector<iceberg::Field>& fields,
                               const decode::ColumnNotes& notes);

}  // namespace calve::refine
