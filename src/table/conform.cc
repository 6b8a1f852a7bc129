#include "table/conform.h"

#include <arrow/api.h>
#include <arrow/compute/cast.h>

#include "base/text.h"
#include "table/arrow_result.h"
#include "table/arrow_schema.h"
#include "table/columns.h"

namespace calve::table {
namespace {

using iceberg::Field;
using iceberg::Type;
using iceberg::TypeId;
using Data = std::shared_ptr<arrow::ArrayData>;

auto find_named(auto& fields, const std::string& name) {
  const auto exact = std::ranges::find(fields, name, &Field::name);
  if (exact != fields.end()) return exact;
  return std::ranges::find(fields, fold_case(name), [](const Field& field) { return fold_case(field.name); });
}

// A value that the cast would change fails by itself.
bool can_hold(const Type& column, const Type& values) {
  const bool is_whole = values.id == TypeId::int32 || values.id == TypeId::int64;
  return iceberg::can_promote(values, column) || (is_whole && column.id == TypeId::float64) ||
         (values.id == TypeId::binary && column.id == TypeId::fixed);
}

Result<> widen_in_place(std::vector<Field>& fields, std::span<const Field> computed,
                        const std::string& prefix) {
  for (const Field& wanted : computed) {
    const auto field = find_named(fields, wanted.name);
    if (field == fields.end()) {
      fields.push_back(wanted);
    } else if (wanted.type.is_nested() && wanted.type.id == field->type.id) {
      CALVE_TRY(widen_in_place(field->type.fields, wanted.type.fields, prefix + field->name + "."));
    } else if (iceberg::can_promote(field->type, wanted.type)) {
      field->type = wanted.type;
    } else if (!can_hold(field->type, wanted.type)) {
      return fail(ErrorKind::invalid, "the column '{}{}' is {}, and the SQL now gives {}", prefix,
                  field->name, to_string(field->type), to_string(wanted.type));
    }
  }
  return {};
}

// The children of a struct, the element of a list, or the key and value of a map.
const arrow::ArrayDataVector& children_of(const arrow::ArrayData& data) {
  return data.type->id() == arrow::Type::MAP ? data.child_data[0]->child_data : data.child_data;
}

std::vector<Field> with_values(std::span<const Field> fields, const arrow::ArrayDataVector& columns) {
  std::vector<Field> kept;
  for (const auto& [field, data] : std::views::zip(fields, columns)) {
    if (data->GetNullCount() == data->length) continue;
    Field narrowed = field;
    narrowed.type.fields = with_values(field.type.fields, children_of(*data));
    const size_t needed = field.type.id == TypeId::structure ? 1 : field.type.fields.size();
    if (narrowed.type.fields.size() >= needed) kept.push_back(std::move(narrowed));
  }
  return kept;
}

Result<Data> conform_data(const Data& data, const Field& field);

Result<arrow::ArrayDataVector> conform_fields(const arrow::FieldVector& names,
                                              const arrow::ArrayDataVector& given, int64_t length,
                                              std::span<const Field> fields) {
  std::map<std::string, size_t> indexes;
  for (size_t index = 0; index < names.size(); ++index)
    indexes.emplace(fold_case(names[index]->name()), index);
  arrow::ArrayDataVector columns;
  for (const Field& field : fields) {
    const auto found = indexes.find(fold_case(field.name));
    columns.push_back(found == indexes.end() ? CALVE_TRY(repeat({}, field.type, length))->data()
                                             : CALVE_TRY(conform_data(given[found->second], field)));
  }
  return columns;
}

Result<Data> conform_data(const Data& data, const Field& field) {
  if (data->GetNullCount() == data->length) return CALVE_TRY(repeat({}, field.type, data->length))->data();
  const auto type = to_arrow(field.type);
  if (!field.type.is_nested()) {
    if (data->type->Equals(type)) return data;
    return CALVE_TRY(in_context(fmt::format("the column '{}'", field.name),
                                from_arrow(arrow::compute::Cast(*arrow::MakeArray(data), type))))
        ->data();
  }
  if (data->type->id() != type->id())
    return fail(ErrorKind::invalid, "the column '{}' is {}", field.name, to_string(field.type));
  Data fitted = data->Copy();
  fitted->type = type;
  if (field.type.id == TypeId::structure) {
    fitted->child_data = CALVE_TRY(conform_fields(data->type->fields(), data->child_data,
                                                  data->offset + data->length, field.type.fields));
    return fitted;
  }
  arrow::ArrayDataVector children;
  for (const auto& [child, wanted] : std::views::zip(children_of(*data), field.type.fields))
    children.push_back(CALVE_TRY(conform_data(child, wanted)));
  if (field.type.id == TypeId::map) {
    const Data entries = fitted->child_data[0] = data->child_data[0]->Copy();
    entries->type = type->field(0)->type();
    entries->child_data = std::move(children);
  } else {
    fitted->child_data = std::move(children);
  }
  return fitted;
}

}  // namespace

Result<std::vector<Field>> widen(std::vector<Field> fields, std::span<const Field> computed) {
  CALVE_TRY(widen_in_place(fields, computed, ""));
  return fields;
}

std::vector<Field> inherit_ids(std::vector<Field> computed, std::span<const Field> fields) {
  for (Field& field : computed) {
    const auto old = find_named(fields, field.name);
    if (old == fields.end() || !(field.type.is_nested() ? field.type.id == old->type.id
                                                        : iceberg::can_promote(old->type, field.type)))
      continue;
    Field heir = field;
    heir.id = old->id;
    heir.doc = old->doc;
    heir.type.fields = inherit_ids(field.type.fields, old->type.fields);
    // A list or a map cannot be given another element.
    if (field.type.id == TypeId::structure ||
        !std::ranges::contains(heir.type.fields, iceberg::FieldId{}, &Field::id))
      field = std::move(heir);
  }
  return computed;
}

std::vector<Field> without_ids(std::vector<Field> fields) {
  for (Field& field : fields) {
    field.id = {};
    field.type.fields = without_ids(std::move(field.type.fields));
  }
  return fields;
}

std::vector<Field> fields_with_values(std::span<const Field> computed, const arrow::RecordBatch& rows) {
  return with_values(computed, rows.column_data());
}

Result<std::shared_ptr<arrow::RecordBatch>> conform(const arrow::RecordBatch& rows,
                                                    std::span<const Field> fields) {
  arrow::ArrayDataVector columns =
      CALVE_TRY(conform_fields(rows.schema()->fields(), rows.column_data(), rows.num_rows(), fields));
  for (const auto& [field, data] : std::views::zip(fields, columns)) {
    if (field.required && data->GetNullCount() > 0)
      return fail(ErrorKind::invalid, "the column '{}' is required, and the SQL gives null", field.name);
  }
  return arrow::RecordBatch::Make(to_arrow(fields), rows.num_rows(), std::move(columns));
}

}  // namespace calve::table
