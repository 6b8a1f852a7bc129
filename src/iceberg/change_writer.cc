#include <fmt/ranges.h>

#include "iceberg/change_json.h"
#include "iceberg/metadata_json.h"
#include "iceberg/schema_json.h"

namespace calve::iceberg {
namespace {

using json::quote;

// An object's members, whose first value names its kind.
std::string members(std::string_view kind, std::string_view key, const auto& value) {
  return fmt::format(R"("{}","{}":{})", kind, key, value);
}

std::string list_of(const auto& items) { return fmt::format("[{}]", fmt::join(items, ",")); }

std::string write(const AssertCreate& /*required*/) { return R"("assert-create")"; }
std::string write(const AssertTableUuid& required) {
  return members("assert-table-uuid", "uuid", quote(required.uuid));
}
std::string write(const AssertRefSnapshotId& required) {
  return fmt::format(R"({},"snapshot-id":{})", members("assert-ref-snapshot-id", "ref", quote(required.ref)),
                     required.snapshot_id ? fmt::to_string(*required.snapshot_id) : "null");
}
std::string write(const AssertLastAssignedFieldId& required) {
  return members("assert-last-assigned-field-id", "last-assigned-field-id", required.id);
}
std::string write(const AssertCurrentSchemaId& required) {
  return members("assert-current-schema-id", "current-schema-id", required.id);
}
std::string write(const AssertLastAssignedPartitionId& required) {
  return members("assert-last-assigned-partition-id", "last-assigned-partition-id", required.id);
}
std::string write(const AssertDefaultSpecId& required) {
  return members("assert-default-spec-id", "default-spec-id", required.id);
}
std::string write(const AssertDefaultSortOrderId& required) {
  return members("assert-default-sort-order-id", "default-sort-order-id", required.id);
}

std::string write(const AssignUuid& update) { return members("assign-uuid", "uuid", quote(update.uuid)); }
std::string write(const UpgradeFormatVersion& update) {
  return members("upgrade-format-version", "format-version", update.version);
}
std::string write(const AddSchema& update) {
  const std::string schema = members("add-schema", "schema", to_json(update.schema));
  return update.last_column_id ? fmt::format(R"({},"last-column-id":{})", schema, *update.last_column_id)
                               : schema;
}
std::string write(const SetCurrentSchema& update) {
  return members("set-current-schema", "schema-id", update.id);
}
std::string write(const AddSpec& update) { return members("add-spec", "spec", to_json(update.spec)); }
std::string write(const SetDefaultSpec& update) { return members("set-default-spec", "spec-id", update.id); }
std::string write(const AddSortOrder& update) {
  // The catalog chooses the id, but Java first checks that only the empty order has 0.
  return members("add-sort-order", "sort-order",
                 to_json(SortOrder{update.order.fields.empty() ? 0 : std::max(update.order.id, 1),
                                   update.order.fields}));
}
std::string write(const SetDefaultSortOrder& update) {
  return members("set-default-sort-order", "sort-order-id", update.id);
}
std::string write(const RemoveSchemas& update) {
  return members("remove-schemas", "schema-ids", list_of(update.ids));
}
std::string write(const RemovePartitionSpecs& update) {
  return members("remove-partition-specs", "spec-ids", list_of(update.ids));
}
std::string write(const AddSnapshot& update) {
  return members("add-snapshot", "snapshot", to_json(update.snapshot));
}
std::string write(const SetSnapshotRef& update) {
  return fmt::format("{},{}", members("set-snapshot-ref", "ref-name", quote(update.name)),
                     members_of(update.ref));
}
std::string write(const RemoveSnapshotRef& update) {
  return members("remove-snapshot-ref", "ref-name", quote(update.name));
}
std::string write(const RemoveSnapshots& update) {
  return members("remove-snapshots", "snapshot-ids", list_of(update.ids));
}
std::string write(const SetLocation& update) {
  return members("set-location", "location", quote(update.location));
}
std::string write(const SetProperties& update) {
  return members("set-properties", "updates", to_json(update.updates));
}
std::string write(const RemoveProperties& update) {
  return members("remove-properties", "removals", list_of(update.keys | std::views::transform(quote)));
}
std::string write(const SetStatistics& update) {
  return update.is_of_partitions
             ? members("set-partition-statistics", "partition-statistics", update.file.json)
             : members("set-statistics", "statistics", update.file.json);
}
std::string write(const RemoveStatistics& update) {
  return members(update.is_of_partitions ? "remove-partition-statistics" : "remove-statistics", "snapshot-id",
                 update.snapshot_id);
}
std::string write(const AddEncryptionKey& update) {
  return members("add-encryption-key", "encryption-key", update.json);
}
std::string write(const RemoveEncryptionKey& update) {
  return members("remove-encryption-key", "key-id", quote(update.id));
}

void append_all(std::string& out, std::string_view kind_key, const auto& items) {
  json::append_each(out, items, [&](const auto& item) {
    out += fmt::format(R"({{"{}":{}}})", kind_key,
                       std::visit([](const auto& each) { return write(each); }, item));
  });
}

}  // namespace

std::string to_json(const TableChange& change) {
  std::string out = R"({"requirements":[)";
  append_all(out, "type", change.requirements);
  out += R"(],"updates":[)";
  append_all(out, "action", change.updates);
  return out + "]}";
}

}  // namespace calve::iceberg
