#include "iceberg/table_metadata.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "base/text.h"
#include "iceberg/new_table.h"

namespace calve::iceberg {
namespace {

// From the back, since what is asked for is nearly always recent.
template <typename T, typename Id>
const T* find_by_id(const std::vector<std::shared_ptr<const T>>& items, Id id) {
  for (const auto& item : items | std::views::reverse) {
    if (item->id == id) return item.get();
  }
  return nullptr;
}

}  // namespace

const Schema& TableMetadata::schema() const {
  const Schema* found = find_schema(current_schema_id);
  CALVE_CHECK(found != nullptr);
  return *found;
}

const PartitionSpec& TableMetadata::spec() const {
  const PartitionSpec* found = find_spec(default_spec_id);
  CALVE_CHECK(found != nullptr);
  return *found;
}

SortOrder TableMetadata::sort_order() const {
  const auto found = std::ranges::find(sort_orders, default_sort_order_id, &SortOrder::id);
  return found == sort_orders.end() ? SortOrder{} : *found;
}

const Schema* TableMetadata::find_schema(int32_t schema_id) const { return find_by_id(schemas, schema_id); }

const PartitionSpec* TableMetadata::find_spec(int32_t spec_id) const {
  const auto found = std::ranges::find(specs, spec_id, &PartitionSpec::id);
  return found == specs.end() ? nullptr : &*found;
}

const Snapshot* TableMetadata::find_snapshot(SnapshotId id) const { return find_by_id(snapshots, id); }

const Snapshot* TableMetadata::current_snapshot() const {
  const auto main = refs.find(main_branch);
  return main == refs.end() ? nullptr : find_snapshot(main->second.snapshot_id);
}

const Snapshot* TableMetadata::snapshot_as_of(Instant time) const {
  for (const SnapshotLogEntry& entry : snapshot_log | std::views::reverse) {
    if (entry.timestamp <= time) return find_snapshot(entry.snapshot_id);
  }
  return nullptr;
}

std::vector<const Snapshot*> TableMetadata::ancestry(SnapshotId id) const {
  std::unordered_map<int64_t, const Snapshot*> unvisited;
  for (const auto& snapshot : snapshots) unvisited[snapshot->id.value] = snapshot.get();
  std::vector<const Snapshot*> line;
  // Taking each one out ends the walk even if damaged metadata has a cycle.
  for (std::optional next = id; next; next = line.back()->parent_id) {
    const auto node = unvisited.extract(next->value);
    if (node.empty()) break;
    line.push_back(node.mapped());
  }
  return line;
}

std::optional<Type> TableMetadata::partition_type(const PartitionField& field) const {
  if (field.transform.kind == Transform::Kind::unknown) return std::nullopt;
  const Field* source = schema().find(field.source_id);
  for (auto older = schemas.rbegin(); source == nullptr && older != schemas.rend(); ++older) {
    source = (*older)->find(field.source_id);
  }
  if (source != nullptr && !source->type.is_nested()) return field.transform.result_type(source->type);
  if (field.transform.kind == Transform::Kind::identity ||
      field.transform.kind == Transform::Kind::truncate) {
    return std::nullopt;
  }
  return field.transform.result_type({.id = TypeId::int32});
}

std::vector<Type> TableMetadata::partition_types(const PartitionSpec& partition_spec) const {
  std::vector<Type> types;
  types.reserve(partition_spec.fields.size());
  for (const PartitionField& field : partition_spec.fields) {
    types.push_back(partition_type(field).value_or(Type{.id = TypeId::binary}));
  }
  return types;
}

std::set<std::string> TableMetadata::partition_field_names() const {
  std::set<std::string> names;
  for (const PartitionSpec& each : specs) {
    for (const PartitionField& field : each.fields) names.insert(field.name);
  }
  return names;
}

bool TableMetadata::flag_property(std::string_view key, bool fallback) const {
  const auto found = properties.find(key);
  const std::string value = found == properties.end() ? "" : fold_case(found->second);
  return value == "true" || (fallback && value != "false");
}

int64_t TableMetadata::number_property(std::string_view key, int64_t fallback) const {
  const auto found = properties.find(key);
  return found == properties.end() ? fallback : parse_number<int64_t>(found->second).value_or(fallback);
}

std::string TableMetadata::metadata_file_location(std::string_view file_name) const {
  const auto custom = properties.find("write.metadata.path");
  std::string_view folder = custom == properties.end() ? location : custom->second;
  while (folder.ends_with('/')) folder.remove_suffix(1);
  return fmt::format("{}/{}{}", folder, custom == properties.end() ? "metadata/" : "", file_name);
}

Instant TableMetadata::next_timestamp(Instant now) const {
  Instant next = std::max(from_epoch_millis(epoch_millis(now)), last_updated);
  if (!snapshot_log.empty()) next = std::max(next, snapshot_log.back().timestamp);
  if (!metadata_log.empty()) next = std::max(next, metadata_log.back().timestamp);
  return next;
}

std::string TableMetadata::data_folder() const {
  const auto custom = properties.find("write.data.path");
  std::string folder = custom == properties.end() ? location : custom->second;
  folder.erase(folder.find_last_not_of('/') + 1);
  return custom == properties.end() ? folder + "/data" : folder;
}

Result<> TableMetadata::check_writable() const {
  if (format_version >= 2) return {};
  return fail(
      ErrorKind::unsupported,
      "the table has Iceberg format version {}, which Calve reads but does not write; upgrade it from "
      "another engine, as with ALTER TABLE … SET TBLPROPERTIES ('format-version' = '2') in Spark",
      format_version);
}

std::string TableMetadata::describe_foreign_column() const {
  std::string found;
  for (const auto& each : schemas) {
    for_each_field(each->fields, [&](const Field& field, const std::string& name, const Field*) {
      if (!field.type.foreign_name.empty()) {
        found =
            fmt::format("the column {} has the type {}", printable(name), printable(field.type.foreign_name));
      }
      // Its older rows would read as null, and compaction would store that.
      if (each->id == current_schema_id && field.other_members.contains(R"("initial-default":)") &&
          !field.other_members.contains(R"("initial-default":null)")) {
        found = fmt::format("the column {} has a default for older rows", printable(name));
      }
    });
  }
  return found;
}

Result<TableMetadata> new_table(std::string uuid, std::string location, std::vector<Field> fields,
                                Properties properties, Instant now, FieldId first_field_id) {
  CALVE_TRY(plan_properties({}, properties));
  return define_table(std::move(uuid), std::move(location),
                      {.schema = {.fields = std::move(fields)}, .properties = std::move(properties)}, now,
                      first_field_id);
}

}  // namespace calve::iceberg
