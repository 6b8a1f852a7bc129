#include "iceberg/new_table.h"

#include <algorithm>

#include "base/text.h"

namespace calve::iceberg {
namespace {

void clear_ids(std::vector<Field>& fields) {
  for (Field& field : fields) {
    field.id = {};
    clear_ids(field.type.fields);
  }
}

void pair_ids(const std::vector<Field>& given, const std::vector<Field>& fresh,
              std::map<FieldId, FieldId>& ids) {
  for (size_t index = 0; index < given.size(); ++index) {
    ids[given[index].id] = fresh[index].id;
    pair_ids(given[index].type.fields, fresh[index].type.fields, ids);
  }
}

Result<> renumber(TableDefinition& table, FieldId first_field_id) {
  const std::vector<Field> given = table.schema.fields;
  clear_ids(table.schema.fields);
  assign_ids(table.schema.fields, FieldId{first_field_id.value - 1});
  std::map<FieldId, FieldId> fresh;
  pair_ids(given, table.schema.fields, fresh);
  const auto replace = [&](FieldId& id) -> Result<> {
    if (!fresh.contains(id)) return fail(ErrorKind::invalid, "the schema has no field {}", id);
    id = fresh.at(id);
    return {};
  };
  for (FieldId& id : table.schema.identifier_field_ids) CALVE_TRY(replace(id));
  for (SortField& field : table.order.fields) CALVE_TRY(replace(field.source_id));
  for (int32_t id = first_partition_field_id; PartitionField& field : table.spec.fields) {
    field.id = FieldId{id++};
    CALVE_TRY(replace(field.source_id));
  }
  return {};
}

}  // namespace

Result<TableMetadata> define_table(std::string uuid, std::string location, TableDefinition definition,
                                   Instant now, FieldId first_field_id) {
  CALVE_TRY(renumber(definition, first_field_id));
  const auto stated = definition.properties.extract(std::string(format_version_property));
  const std::optional<int32_t> version = stated ? parse_number<int32_t>(stated.mapped()) : 2;
  if (!version)
    return fail(ErrorKind::invalid, "'{}' is not a format version", printable(excerpt(stated.mapped())));
  const std::vector<Update> updates{
      UpgradeFormatVersion{*version},      AddSchema{std::move(definition.schema)},
      AddSpec{std::move(definition.spec)}, AddSortOrder{std::move(definition.order)},
      SetDefaultSortOrder{last_added},     SetProperties{std::move(definition.properties)}};
  return table_from(updates, std::move(uuid), std::move(location), now);
}

Result<TableMetadata> table_from(std::span<const Update> updates, std::string usual_uuid,
                                 std::string usual_location, Instant now) {
  const auto has = [&]<typename Kind> {
    return std::ranges::any_of(updates,
                               [](const Update& update) { return std::holds_alternative<Kind>(update); });
  };
  TableMetadata blank{.format_version = has.operator()<UpgradeFormatVersion>() ? 1 : 2,
                      .location = std::move(usual_location)};
  if (!has.operator()<AssignUuid>()) blank.uuid = std::move(usual_uuid);
  if (!has.operator()<AddSpec>()) blank.specs.emplace_back();
  if (has.operator()<AddSortOrder>()) blank.sort_orders.clear();
  return apply_updates(blank, updates, now);
}

}  // namespace calve::iceberg
