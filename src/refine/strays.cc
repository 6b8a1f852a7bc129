#include "refine/strays.h"

#include <arrow/api.h>

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "table/columns.h"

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

std::optional<std::string> Stray::field_in(const arrow::RecordBatch& rows, int64_t row) const {
  const std::shared_ptr<arrow::Array> column = rows.GetColumnByName(path[0]);
  if (!has_value_at(column, std::span(path).subspan(1), row)) return std::nullopt;
  const auto is_missed = [&](const std::string& key) {
    const auto own = own_columns.find(fold_case(key));
    return own != own_columns.end() && !has_value_at(rows.GetColumnByName(own->second), {}, row);
  };
  if (field) return own_columns.empty() || is_missed(*field) ? field : std::nullopt;
  const auto object =
      nlohmann::json::parse(table::bytes_at(*column, row), nullptr, /*allow_exceptions=*/false);
  for (const auto& [key, value] : object.items()) {
    if (!value.is_null() && is_missed(key)) return key;
  }
  return std::nullopt;
}

std::vector<Stray> find_strays(const sql::RowSql& sql, const std::vector<iceberg::Field>& fields,
                               const decode::ColumnNotes& notes) {
  std::map<std::string, std::string> read;
  for (const iceberg::Field& field : fields) {
    if (sql.mentions(field.name)) read.emplace(fold_case(field.name), field.name);
  }
  std::vector<Stray> strays;
  for (const auto& [path, note] : notes) {
    if (path.empty() || sql.mentions(path.back())) continue;
    if (note.role == decode::Role::sibling && note.key) {
      // Its name is that of its column with a type after it.
      const bool is_read =
          sql.mentions(*note.key) || sql.mentions(path.back().substr(0, path.back().rfind("__")));
      if (is_read && (path.size() == 1 || sql.mentions(path[0]))) strays.push_back({path, note.key});
      continue;
    }
    if (path.size() > 1 || read.empty()) continue;
    if (note.role == decode::Role::overflow) {
      strays.push_back({path, std::nullopt, read});
    } else if (const auto own = note.key ? read.find(fold_case(*note.key)) : read.end(); own != read.end()) {
      strays.push_back({path, note.key, {*own}});
    }
  }
  return strays;
}

}  // namespace calve::refine
