#include "maintain/sort_keys.h"

#include <arrow/api.h>

#include "base/text.h"
#include "iceberg/transform.h"
#include "table/arrow_result.h"
#include "table/sortable.h"

namespace calve::maintain {
namespace {

using Kind = iceberg::Transform::Kind;

}  // namespace

Result<SortKeys> SortKeys::make(const iceberg::Schema& schema, std::span<const iceberg::SortField> fields) {
  SortKeys keys;
  for (const iceberg::SortField& field : fields) {
    if (field.transform.kind == Kind::always_null) continue;
    auto path = table::find_column(schema.fields, field.source_id);
    if (!path || !field.transform.accepts(table::field_at(schema.fields, *path).type)) {
      return fail(
          ErrorKind::unsupported,
          "the table is ordered by the transform {} of column '{}', which Calve cannot compute; set sort_by",
          printable(to_string(field.transform)), printable(schema.full_name(field.source_id)));
    }
    keys.parts_.push_back({field, table::field_at(schema.fields, *path).type, *path});
  }
  return keys;
}

Result<std::shared_ptr<arrow::Array>> SortKeys::of(const arrow::RecordBatch& batch) const {
  arrow::ArrayVector columns;
  for (const Part& part : parts_) columns.push_back(CALVE_TRY(table::column_at(batch, part.path)));

  arrow::BinaryBuilder keys;
  std::string key;
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    key.clear();
    for (const auto& [part, column] : std::views::zip(parts_, columns)) {
      const auto& [source_id, transform, direction] = part.field;
      const bool is_null = column->IsNull(row);
      key += static_cast<char>(is_null != direction.has_nulls_first);
      if (is_null) continue;
      const size_t begin = key.size();
      if (transform.kind == Kind::identity && part.type.id >= iceberg::TypeId::string) {
        table::append_sortable_bytes(key, table::bytes_at(*column, row));
      } else {
        table::append_sortable(key,
                               iceberg::apply_transform(transform, part.type, table::value_at(*column, row)));
      }
      if (!direction.is_descending) continue;
      for (char& byte : std::span(key).subspan(begin)) byte = static_cast<char>(~byte);
    }
    CALVE_TRY(table::from_arrow(keys.Append(key)));
  }
  return table::from_arrow(keys.Finish());
}

}  // namespace calve::maintain
