#include <nlohmann/json.hpp>

#include "base/text.h"
#include "iceberg/change_json.h"
#include "iceberg/metadata_json.h"
#include "iceberg/schema_json.h"

namespace calve::iceberg {
namespace {

using json::Elements;
using json::Json;

// The members of one requirement or update. Each reader gives `Made{value}`.
struct ChangeMembers {
  template <typename Made, typename Value, typename Read = Value>
  [[nodiscard]] Result<Made> one(std::string_view key) const {
    return Made{Value(CALVE_TRY(json::get<Read>(object, key)))};
  }
  template <typename Made, typename Value, typename Read = Value>
  [[nodiscard]] Result<Made> list(std::string_view key) const {
    std::vector<Value> values;
    for (const Json& element : CALVE_TRY(json::get<Elements>(object, key)))
      values.emplace_back(CALVE_TRY(json::as<Read>(element, key)));
    return Made{std::move(values)};
  }
  [[nodiscard]] Result<std::string> text_of(std::string_view key) const {
    return CALVE_TRY(json::require(object, key))->dump();
  }

  const Json& object;
};

Result<Requirement> parse_requirement(const Json& object) {
  const ChangeMembers in{object};
  const std::string type = CALVE_TRY(json::get<std::string>(object, "type"));
  if (type == "assert-create") return AssertCreate{};
  if (type == "assert-table-uuid") return in.one<AssertTableUuid, std::string>("uuid");
  if (type == "assert-ref-snapshot-id") {
    AssertRefSnapshotId required{CALVE_TRY(json::get<std::string>(object, "ref"))};
    if (const auto id = CALVE_TRY(json::get_optional<int64_t>(object, "snapshot-id")))
      required.snapshot_id = SnapshotId{*id};
    return required;
  }
  if (type == "assert-last-assigned-field-id")
    return in.one<AssertLastAssignedFieldId, FieldId, int32_t>("last-assigned-field-id");
  if (type == "assert-current-schema-id") return in.one<AssertCurrentSchemaId, int32_t>("current-schema-id");
  if (type == "assert-last-assigned-partition-id")
    return in.one<AssertLastAssignedPartitionId, FieldId, int32_t>("last-assigned-partition-id");
  if (type == "assert-default-spec-id") return in.one<AssertDefaultSpecId, int32_t>("default-spec-id");
  if (type == "assert-default-sort-order-id")
    return in.one<AssertDefaultSortOrderId, int32_t>("default-sort-order-id");
  return fail(ErrorKind::corrupt, "'{}' is no requirement of a table", printable(excerpt(type)));
}

Result<AddSchema> parse_add_schema(const ChangeMembers& in) {
  AddSchema update{CALVE_TRY(in.text_of("schema").and_then(parse_schema))};
  if (const auto last = CALVE_TRY(json::get_optional<int32_t>(in.object, "last-column-id")))
    update.last_column_id = FieldId{*last};
  return update;
}

// Nothing if the action is of another kind.
std::optional<Result<Update>> parse_layout_update(const std::string& action, const ChangeMembers& in) {
  if (action == "add-schema") return parse_add_schema(in);
  if (action == "set-current-schema") return in.one<SetCurrentSchema, int32_t>("schema-id");
  if (action == "remove-schemas") return in.list<RemoveSchemas, int32_t>("schema-ids");
  if (action == "add-spec") {
    return in.text_of("spec").and_then(parse_spec).transform([](PartitionSpec spec) {
      return AddSpec{std::move(spec)};
    });
  }
  if (action == "set-default-spec") return in.one<SetDefaultSpec, int32_t>("spec-id");
  if (action == "remove-partition-specs") return in.list<RemovePartitionSpecs, int32_t>("spec-ids");
  if (action == "add-sort-order") {
    return in.text_of("sort-order").and_then(parse_sort_order).transform([](SortOrder order) {
      return AddSortOrder{std::move(order)};
    });
  }
  if (action == "set-default-sort-order") return in.one<SetDefaultSortOrder, int32_t>("sort-order-id");
  return std::nullopt;
}

Result<Update> parse_update(const Json& object) {
  const ChangeMembers in{object};
  const std::string action = CALVE_TRY(json::get<std::string>(object, "action"));
  if (auto update = parse_layout_update(action, in)) return *std::move(update);
  if (action == "assign-uuid") return in.one<AssignUuid, std::string>("uuid");
  if (action == "upgrade-format-version") return in.one<UpgradeFormatVersion, int32_t>("format-version");
  if (action == "add-snapshot")
    return AddSnapshot{CALVE_TRY(in.text_of("snapshot").and_then(parse_snapshot))};
  if (action == "set-snapshot-ref") {
    return SetSnapshotRef{CALVE_TRY(json::get<std::string>(object, "ref-name")),
                          CALVE_TRY(parse_ref(object))};
  }
  if (action == "remove-snapshot-ref") return in.one<RemoveSnapshotRef, std::string>("ref-name");
  if (action == "remove-snapshots") return in.list<RemoveSnapshots, SnapshotId, int64_t>("snapshot-ids");
  if (action == "set-location") return in.one<SetLocation, std::string>("location");
  if (action == "set-properties") {
    return SetProperties{
        CALVE_TRY(parse_properties(*CALVE_TRY(json::require(object, "updates")), "updates"))};
  }
  if (action == "remove-properties") return in.list<RemoveProperties, std::string>("removals");
  if (action == "set-statistics" || action == "set-partition-statistics") {
    return SetStatistics{CALVE_TRY(in.text_of(action.substr(4)).and_then(parse_statistics)),
                         action != "set-statistics"};
  }
  if (action == "remove-statistics" || action == "remove-partition-statistics") {
    return RemoveStatistics{SnapshotId{CALVE_TRY(json::get<int64_t>(object, "snapshot-id"))},
                            action != "remove-statistics"};
  }
  if (action == "add-encryption-key") {
    const Json& key = *CALVE_TRY(json::require(object, "encryption-key"));
    return AddEncryptionKey{CALVE_TRY(json::get<std::string>(key, "key-id")), key.dump()};
  }
  if (action == "remove-encryption-key") return in.one<RemoveEncryptionKey, std::string>("key-id");
  return fail(ErrorKind::corrupt, "'{}' is no update of a table", printable(excerpt(action)));
}

}  // namespace

Result<TableChange> parse_change(const Json& request) {
  TableChange change;
  for (const Json& object : CALVE_TRY(json::get_or<Elements>(request, "requirements", {}))) {
    change.requirements.push_back(CALVE_TRY(parse_requirement(object)));
  }
  for (const Json& object : CALVE_TRY(json::get<Elements>(request, "updates")))
    change.updates.push_back(CALVE_TRY(parse_update(object)));
  return change;
}

}  // namespace calve::iceberg
