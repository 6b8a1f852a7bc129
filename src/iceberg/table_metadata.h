#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "iceberg/partition_spec.h"
#include "iceberg/schema.h"
#include "iceberg/sort_order.h"

namespace calve::iceberg {

using SnapshotId = StrongId<struct SnapshotIdTag, int64_t>;
using Properties = std::map<std::string, std::string, std::less<>>;

struct Snapshot {
  SnapshotId id;
  std::optional<SnapshotId> parent_id;
  int64_t sequence_number = 0;
  Instant timestamp;
  std::string manifest_list;
  Properties summary;  // Includes "operation".
  std::optional<int32_t> schema_id;
  // From version 3: the row ids that it gives out.
  std::optional<int64_t> first_row_id{};
  std::optional<int64_t> added_rows{};
  std::optional<std::string> key_id{};  // From version 3, if its manifest list is encrypted.
  // Version 1 could list the manifests here, and have no manifest list.
  std::vector<std::string> inline_manifests{};
  // As it stands in the metadata file. Set once the snapshot is part of a table.
  std::string json{};
};

struct SnapshotRef {
  SnapshotId snapshot_id;
  bool is_branch = true;
  std::optional<int32_t> min_snapshots_to_keep;
  std::optional<int64_t> max_snapshot_age_ms;
  std::optional<int64_t> max_ref_age_ms;

  bool operator==(const SnapshotRef&) const = default;
};

constexpr std::string_view main_branch = "main";
// Among the properties that a table is to have, this is an instruction, and is never stored.
constexpr std::string_view format_version_property = "format-version";

struct SnapshotLogEntry {
  Instant timestamp;
  SnapshotId snapshot_id;
};

struct MetadataLogEntry {
  Instant timestamp;
  std::string location;
};

// Calve keeps these for the engines that use them.
struct StatisticsFile {
  SnapshotId snapshot_id;
  std::string location;
  std::string json;
};

struct TableMetadata {
  int32_t format_version = 2;
  std::string uuid;
  std::string location;
  int64_t last_sequence_number = 0;
  int64_t next_row_id = 0;  // From version 3.
  Instant last_updated;
  FieldId last_column_id;
  std::vector<std::shared_ptr<const Schema>> schemas;
  int32_t current_schema_id = 0;
  std::vector<PartitionSpec> specs;
  int32_t default_spec_id = 0;
  FieldId last_partition_id{999};
  Properties properties;
  // Shared, like the schemas, so that a commit does not copy the table's history.
  std::vector<std::shared_ptr<const Snapshot>> snapshots;
  std::map<std::string, SnapshotRef, std::less<>> refs;
  std::vector<SnapshotLogEntry> snapshot_log;
  std::vector<MetadataLogEntry> metadata_log;
  std::vector<SortOrder> sort_orders = std::vector<SortOrder>(1);
  int32_t default_sort_order_id = 0;
  std::vector<StatisticsFile> statistics;
  std::vector<StatisticsFile> partition_statistics;

  // Schemas, specs and sort orders never change, so their text, by id, is copied from file to file. That is
  // fast, and keeps what Calve does not model.
  std::map<int32_t, std::shared_ptr<const std::string>> schema_json;
  std::map<int32_t, std::string> spec_json;
  std::map<int32_t, std::string> sort_order_json;
  // The rest of what it does not model, as `,"key":value` pairs.
  std::string other_members;

  [[nodiscard]] const Schema& schema() const;
  [[nodiscard]] const PartitionSpec& spec() const;
  [[nodiscard]] SortOrder sort_order() const;
  // These give null when there is no such thing.
  [[nodiscard]] const Schema* find_schema(int32_t schema_id) const;
  [[nodiscard]] const PartitionSpec* find_spec(int32_t spec_id) const;
  [[nodiscard]] const Snapshot* find_snapshot(SnapshotId id) const;
  [[nodiscard]] const Snapshot* current_snapshot() const;
  // The head of main at that time, by the snapshot log.
  [[nodiscard]] const Snapshot* snapshot_as_of(Instant time) const;

  // That snapshot, its parent, and so on for as long as they have not expired.
  [[nodiscard]] std::vector<const Snapshot*> ancestry(SnapshotId id) const;

  // The result type of a partition field. A source column that has been dropped is looked up in older
  // schemas. Nothing if none has it, or the transform is unknown.
  [[nodiscard]] std::optional<Type> partition_type(const PartitionField& field) const;
  // The same for a whole spec, with binary standing in for what is not known. Such a field's values are
  // whatever its manifests hold, which is good only for telling partitions apart.
  [[nodiscard]] std::vector<Type> partition_types(const PartitionSpec& partition_spec) const;
  // Names that no new column may take: those of the partition fields of every spec, old ones too, since
  // Java refuses to load a table in which one of them also names another column.
  [[nodiscard]] std::set<std::string> partition_field_names() const;

  // A property's value, or `fallback` if it is not set or not of that type.
  [[nodiscard]] bool flag_property(std::string_view key, bool fallback) const;
  [[nodiscard]] int64_t number_property(std::string_view key, int64_t fallback) const;

  // Where a metadata file, manifest list or manifest of this name goes.
  [[nodiscard]] std::string metadata_file_location(std::string_view file_name) const;
  // `now` in whole milliseconds, or the latest time in this metadata if the clock has stepped back.
  // Java refuses a file whose times are out of order.
  [[nodiscard]] Instant next_timestamp(Instant now) const;
  // The folder for new data files, with no slash at its end.
  [[nodiscard]] std::string data_folder() const;

  // Rows have ids, and deletion vectors take the place of position delete files.
  [[nodiscard]] bool is_version_3() const { return format_version >= 3; }
  // Fails with `unsupported` unless Calve can commit to this table.
  [[nodiscard]] Result<> check_writable() const;
  // Names a column that only version 3 can have, and that Calve cannot read. Empty if there is none.
  [[nodiscard]] std::string describe_foreign_column() const;
};

// An empty, unpartitioned table that Calve can write. The fields get fresh ids, from `first_field_id` up.
Result<TableMetadata> new_table(std::string uuid, std::string location, std::vector<Field> fields,
                                Properties properties, Instant now, FieldId first_field_id = FieldId{1});

}  // namespace calve::iceberg
