#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "iceberg/table_metadata.h"

// Requirements and updates, named as in the REST specification, so that one change suits every catalog.
namespace calve::iceberg {

struct AssertCreate {};
struct AssertTableUuid {
  std::string uuid;
};
struct AssertRefSnapshotId {
  std::string ref;
  std::optional<SnapshotId> snapshot_id;  // Nothing: the ref must not exist.
};
struct AssertLastAssignedFieldId {
  FieldId id;
};
struct AssertCurrentSchemaId {
  int32_t id;
};
struct AssertLastAssignedPartitionId {
  FieldId id;
};
struct AssertDefaultSpecId {
  int32_t id;
};
struct AssertDefaultSortOrderId {
  int32_t id;
};
using Requirement =
    std::variant<AssertCreate, AssertTableUuid, AssertRefSnapshotId, AssertLastAssignedFieldId,
                 AssertCurrentSchemaId, AssertLastAssignedPartitionId, AssertDefaultSpecId,
                 AssertDefaultSortOrderId>;

// Stands for the schema, spec or sort order that the same change added.
constexpr int32_t last_added = -1;

struct AddSchema {
  Schema schema;
  std::optional<FieldId> last_column_id{};  // Older servers need it.
};
struct SetCurrentSchema {
  int32_t id;
};
struct AddSpec {
  PartitionSpec spec;
};
struct SetDefaultSpec {
  int32_t id;
};
struct AddSortOrder {
  SortOrder order;
};
struct SetDefaultSortOrder {
  int32_t id;
};
struct RemoveSchemas {
  std::vector<int32_t> ids;
};
struct RemovePartitionSpecs {
  std::vector<int32_t> ids;
};
struct AddSnapshot {
  Snapshot snapshot;
};
struct SetSnapshotRef {
  std::string name;
  SnapshotRef ref;
};
struct RemoveSnapshotRef {
  std::string name;
};
// No requirement can rule out a ref that was made meanwhile, so one that points at these is a `conflict`.
struct RemoveSnapshots {
  std::vector<SnapshotId> ids;
};
struct SetProperties {
  Properties updates;
};
struct RemoveProperties {
  std::vector<std::string> keys;
};
struct UpgradeFormatVersion {
  int32_t version;
};
struct AssignUuid {
  std::string uuid;
};
struct SetLocation {
  std::string location;
};
struct SetStatistics {
  StatisticsFile file;
  bool is_of_partitions = false;
};
struct RemoveStatistics {
  SnapshotId snapshot_id;
  bool is_of_partitions = false;
};
struct AddEncryptionKey {
  std::string id;
  std::string json;
};
struct RemoveEncryptionKey {
  std::string id;
};
using Update =
    std::variant<AddSchema, SetCurrentSchema, AddSpec, SetDefaultSpec, AddSortOrder, SetDefaultSortOrder,
                 RemoveSchemas, RemovePartitionSpecs, AddSnapshot, SetSnapshotRef, RemoveSnapshotRef,
                 RemoveSnapshots, SetProperties, RemoveProperties, UpgradeFormatVersion, AssignUuid,
                 SetLocation, SetStatistics, RemoveStatistics, AddEncryptionKey, RemoveEncryptionKey>;

struct TableChange {
  std::vector<Requirement> requirements;
  std::vector<Update> updates;
};

// The metadata after a change. An unmet requirement or a stale sequence number is a `conflict`.
Result<TableMetadata> apply(const TableMetadata& base, const TableChange& change, Instant now);
// Its two halves, which also serve a table of a version that Calve does not write rows to.
Result<> check_requirements(const TableMetadata& table, std::span<const Requirement> requirements);
Result<TableMetadata> apply_updates(const TableMetadata& base, std::span<const Update> updates, Instant now);

// The updates that give a table those of these properties that it lacks, its format version included.
Result<std::vector<Update>> plan_properties(const TableMetadata& base, Properties wanted);

// The change that gives a table these fields and this partitioning, guarded against every concurrent
// change of either. Fields without ids are new. With no `partitioning` the spec stays. There are no
// updates if the table is already so. A change that the specification forbids, or a term that does
// not suit its column, is `invalid`.
Result<TableChange> evolve(const TableMetadata& base, std::vector<Field> fields,
                           const std::optional<std::vector<PartitionTerm>>& partitioning);

}  // namespace calve::iceberg
