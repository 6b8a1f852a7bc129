#include "base/text.h"
#include "iceberg/table_change.h"

// Clients look for the words with which Iceberg's own server reports each of these.
namespace calve::iceberg {
namespace {

Result<> expect(std::string_view otherwise, const auto& actual, const auto& expected) {
  if (actual == expected) return {};
  return fail(ErrorKind::conflict, "{}: it is {}, not {}", otherwise, actual, expected);
}

Result<> check(const TableMetadata& /*table*/, const AssertCreate& /*required*/) {
  return fail(ErrorKind::conflict, "table already exists");
}
Result<> check(const TableMetadata& table, const AssertTableUuid& required) {
  return expect("UUID does not match", fold_case(table.uuid), fold_case(required.uuid));
}
Result<> check(const TableMetadata& table, const AssertRefSnapshotId& required) {
  const auto ref = table.refs.find(required.ref);
  const auto describe = [](SnapshotId id) { return fmt::format("at snapshot {}", id); };
  const bool is_tag = ref != table.refs.end() && !ref->second.is_branch;
  return expect(fmt::format("{} {} has changed", is_tag ? "tag" : "branch", required.ref),
                ref == table.refs.end() ? "absent" : describe(ref->second.snapshot_id),
                required.snapshot_id ? describe(*required.snapshot_id) : "absent");
}
Result<> check(const TableMetadata& table, const AssertLastAssignedFieldId& required) {
  return expect("last assigned field id changed", table.last_column_id, required.id);
}
Result<> check(const TableMetadata& table, const AssertCurrentSchemaId& required) {
  return expect("current schema changed", table.current_schema_id, required.id);
}
Result<> check(const TableMetadata& table, const AssertLastAssignedPartitionId& required) {
  return expect("last assigned partition id changed", table.last_partition_id, required.id);
}
Result<> check(const TableMetadata& table, const AssertDefaultSpecId& required) {
  return expect("default partition spec changed", table.default_spec_id, required.id);
}
Result<> check(const TableMetadata& table, const AssertDefaultSortOrderId& required) {
  return expect("default sort order changed", table.default_sort_order_id, required.id);
}

}  // namespace

Result<> check_requirements(const TableMetadata& table, std::span<const Requirement> requirements) {
  for (const Requirement& requirement : requirements) {
    CALVE_TRY(
        in_context("Requirement failed",
                   std::visit([&](const auto& required) { return check(table, required); }, requirement)));
  }
  return {};
}

}  // namespace calve::iceberg
