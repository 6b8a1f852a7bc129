#include "refine/strays.h"

#include <arrow/api.h>

#include <algorithm>

namespace calve::refine {
namespace {

// In any element, on the way through a list or a map.
bool has_value_at(const std::shared_ptr<arrow::Array>& array, std::span<const std::string> path,
                  int64_t row) {
  if (array == nullptr || array->IsNull(row)) return false;
  if (path.empty()) return true;
  if (array->type_id() == arrow::Type::STRUCT) {
    return has_value_at(static_cast<const arrow::StructArray&>(*array).GetFieldByName(path[0]),
                        path.subspan(1), row);
  }
  const auto* list = dynamic_cast<const arrow::ListArray*>(array.get());
  if (list == nullptr) return false;
  // A map's entries are structs with the fields that the path names.
  const auto rest = array->type_id() == arrow::Type::MAP ? path : path.subspan(1);
  return std::ranges::any_of(std::views::iota(list->value_offset(row), list->value_offset(row + 1)),
                             [&](int64_t element) { return has_value_at(list->values(), rest, element); });
}

}  // namespace

bool Stray::has_value(const arrow::RecordBatch& rows, int64_t row) const {
  const int column = rows.schema()->GetFieldIndex(path[0]);
  return column >= 0 && has_value_at(rows.column(column), std::span(path).subspan(1), row);
}

std::vector<Stray> find_strays(const sql::RowSql& sql, const decode::ColumnNotes& notes) {
  std::vector<Stray> strays;
  for (const auto& [path, note] : notes) {
    if (note.role != decode::Role::sibling || !note.key || sql.mentions(path.back())) continue;
    // Its name is that of its column with a type after it.
    const bool is_read =
        sql.mentions(*note.key) || sql.mentions(path.back().substr(0, path.back().rfind("__")));
    if (is_read && (path.size() == 1 || sql.mentions(path[0]))) strays.push_back({path, *note.key});
  }
  return strays;
}

}  // namespace calve::refine
