#include "iceberg/table_change.h"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "base/encoding.h"

#include "base/text.h"
#include "iceberg/json.h"
#include "iceberg/metadata_json.h"
#include "iceberg/schema_json.h"

namespace calve::iceberg {
namespace {

Result<> check_text(const Properties& properties) {
  for (const auto& [key, value] : properties) {
    if (is_utf8(key) && is_utf8(value)) continue;
    return fail(ErrorKind::invalid, "the property '{}' is not UTF-8", printable(excerpt(key)));
  }
  return {};
}

// What Java checks each time it loads a table.
Result<> check_layout(const TableMetadata& table) {
  if (const std::string column = table.describe_foreign_column(); !column.empty() && !table.is_version_3()) {
    return fail(ErrorKind::invalid, "{} is not supported until v3; set the property format-version to 3",
                column);
  }
  const Schema& schema = table.schema();
  CALVE_TRY(check_spec(table.spec(), schema));
  for (const PartitionSpec& spec : table.specs) {
    for (const PartitionField& field : spec.fields) {
      const Field* namesake = schema.find(field.name);
      if (namesake == nullptr || namesake->id == field.source_id) continue;
      return fail(ErrorKind::invalid,
                  "column '{}' has the name of a partition field; give the column another",
                  printable(field.name));
    }
  }
  for (const SortField& field : table.sort_order().fields) {
    if (schema.find(field.source_id) != nullptr) continue;
    return fail(ErrorKind::invalid, "the table is sorted by column {}, so it cannot be dropped",
                field.source_id);
  }
  for (const FieldId id : schema.identifier_field_ids) {
    if (const Field* field = schema.find(id); field != nullptr && field->required) continue;
    return fail(ErrorKind::invalid,
                "column {} identifies the table's rows, so it must stay, and stay required", id);
  }
  return {};
}

// Calve does not model them, so they stay among the table's other members.
Result<> replace_encryption_key(std::string& other_members, const std::string& id, const std::string& key) {
  json::Json members = CALVE_TRY(json::parse(R"({"":null)" + other_members + "}"));
  json::Json keys = json::Json::array();
  for (const json::Json& kept : CALVE_TRY(json::get_or<json::Elements>(members, "encryption-keys", {}))) {
    if (json::get<std::string>(kept, "key-id").value_or("") != id) keys.push_back(kept);
  }
  if (!key.empty()) keys.push_back(CALVE_TRY(json::parse(key)));
  members["encryption-keys"] = std::move(keys);
  members.erase("");
  const std::string text = members.dump();
  other_members = "," + text.substr(1, text.size() - 2);
  return {};
}

// Ids come from files and requests, so the next one may not fit.
int32_t after(int32_t id) { return std::min(id, field_id_max.value) + 1; }

// Applies updates one after another, to a copy of the metadata.
class Updater {
 public:
  Updater(const TableMetadata& base, Instant now) : table_(base) {
    table_.last_updated = base.next_timestamp(now);
  }

  Result<> operator()(const AddSchema& update) {
    CALVE_TRY(check_fields(update.schema.fields));
    changes_layout_ = true;
    table_.last_column_id = std::max(table_.last_column_id, update.last_column_id.value_or(FieldId{}));
    Schema schema = update.schema;
    schema.id = 0;
    for (const auto& existing : table_.schemas) {
      if (existing->fields == schema.fields &&
          existing->identifier_field_ids == schema.identifier_field_ids) {
        added_schema_id_ = existing->id;
        return {};
      }
      schema.id = std::max(schema.id, after(existing->id));
    }
    added_schema_id_ = schema.id;
    table_.last_column_id = std::max(table_.last_column_id, schema.highest_field_id());
    table_.schema_json[schema.id] = std::make_shared<const std::string>(to_json(schema));
    table_.schemas.push_back(std::make_shared<const Schema>(std::move(schema)));
    return {};
  }

  Result<> operator()(const SetCurrentSchema& update) {
    const int32_t id = update.id == last_added ? added_schema_id_ : update.id;
    if (table_.find_schema(id) == nullptr) return fail(ErrorKind::invalid, "the table has no schema {}", id);
    table_.current_schema_id = id;
    changes_layout_ = true;
    return {};
  }

  Result<> operator()(const AddSpec& update) {
    if (table_.find_schema(table_.current_schema_id) == nullptr)
      return fail(ErrorKind::invalid, "a schema must come before a partition spec");
    CALVE_TRY(check_spec(update.spec, table_.schema()));
    changes_layout_ = true;
    PartitionSpec spec{.fields = update.spec.fields};
    for (const PartitionSpec& existing : table_.specs) {
      if (existing.fields == spec.fields) {
        added_spec_id_ = existing.id;
        return {};
      }
      spec.id = std::max(spec.id, after(existing.id));
    }
    added_spec_id_ = spec.id;
    for (const PartitionField& field : spec.fields) {
      table_.last_partition_id = std::max(table_.last_partition_id, field.id);
    }
    table_.specs.push_back(std::move(spec));
    return {};
  }

  Result<> operator()(const SetDefaultSpec& update) {
    const int32_t id = update.id == last_added ? added_spec_id_ : update.id;
    if (table_.find_spec(id) == nullptr) {
      return fail(ErrorKind::invalid, "the table has no partition spec {}", id);
    }
    table_.default_spec_id = id;
    changes_layout_ = true;
    return {};
  }

  Result<> operator()(const AddSortOrder& update) {
    SortOrder order{update.order.fields.empty() ? 0 : 1, update.order.fields};
    for (const SortOrder& existing : table_.sort_orders) {
      if (existing.fields == order.fields) {
        added_order_id_ = existing.id;
        return {};
      }
      if (!order.fields.empty()) order.id = std::max(order.id, after(existing.id));
    }
    added_order_id_ = table_.sort_orders.emplace_back(std::move(order)).id;
    return {};
  }

  Result<> operator()(const SetDefaultSortOrder& update) {
    const int32_t id = update.id == last_added ? added_order_id_ : update.id;
    if (!std::ranges::contains(table_.sort_orders, id, &SortOrder::id)) {
      return fail(ErrorKind::invalid, "the table has no sort order {}", id);
    }
    table_.default_sort_order_id = id;
    changes_layout_ = true;
    return {};
  }

  Result<> operator()(const RemoveSchemas& update) {
    for (const int32_t id : update.ids) {
      if (id == table_.current_schema_id)
        return fail(ErrorKind::conflict, "schema {} is the current one", id);
      std::erase_if(table_.schemas, [&](const auto& schema) { return schema->id == id; });
      table_.schema_json.erase(id);
    }
    return {};
  }

  Result<> operator()(const RemovePartitionSpecs& update) {
    for (const int32_t id : update.ids) {
      if (id == table_.default_spec_id) return fail(ErrorKind::conflict, "spec {} is the default one", id);
      std::erase_if(table_.specs, [&](const PartitionSpec& spec) { return spec.id == id; });
      table_.spec_json.erase(id);
    }
    return {};
  }

  Result<> operator()(const AddSnapshot& update) {
    Snapshot snapshot = update.snapshot;
    if (table_.find_snapshot(snapshot.id) != nullptr) {
      return fail(ErrorKind::conflict, "the table already has snapshot {}", snapshot.id);
    }
    if (table_.format_version == 1) {
      snapshot.sequence_number = 0;
    } else if (snapshot.sequence_number <= table_.last_sequence_number &&
               (snapshot.parent_id || !replaces_table_)) {
      return fail(ErrorKind::conflict, "the table changed meanwhile: sequence number {} is taken",
                  snapshot.sequence_number);
    }
    if (snapshot.parent_id && table_.find_snapshot(*snapshot.parent_id) == nullptr) {
      return fail(ErrorKind::conflict, "the table changed meanwhile: snapshot {} has expired",
                  *snapshot.parent_id);
    }
    if (table_.is_version_3()) {
      if (snapshot.first_row_id < table_.next_row_id || snapshot.added_rows < 0) {
        return fail(ErrorKind::conflict, "the table changed meanwhile: its next row id is {}",
                    table_.next_row_id);
      }
      if (__builtin_add_overflow(*snapshot.first_row_id, *snapshot.added_rows, &table_.next_row_id))
        return fail(ErrorKind::invalid, "the row ids overflow");
    }
    if (snapshot.manifest_list.empty())
      return fail(ErrorKind::invalid, "snapshot {} has no manifest list", snapshot.id);
    CALVE_TRY(check_text(snapshot.summary));
    snapshot.timestamp = from_epoch_millis(epoch_millis(snapshot.timestamp));
    snapshot.json = to_json(snapshot);
    table_.last_sequence_number = std::max(table_.last_sequence_number, snapshot.sequence_number);
    table_.last_updated = std::max(table_.last_updated, snapshot.timestamp);
    added_snapshots_.insert(snapshot.id);
    table_.snapshots.push_back(std::make_shared<const Snapshot>(std::move(snapshot)));
    return {};
  }

  Result<> operator()(const SetSnapshotRef& update) {
    if (table_.find_snapshot(update.ref.snapshot_id) == nullptr) {
      return fail(ErrorKind::invalid, "cannot point '{}' at snapshot {}, which the table does not have",
                  update.name, update.ref.snapshot_id);
    }
    if (update.name == main_branch && !update.ref.is_branch) {
      return fail(ErrorKind::invalid, "main cannot be a tag");
    }
    table_.refs[update.name] = update.ref;
    return {};
  }

  Result<> operator()(const RemoveSnapshotRef& update) {
    table_.refs.erase(update.name);
    replaces_table_ |= update.name == main_branch;
    return {};
  }

  Result<> operator()(const RemoveSnapshots& update) {
    const std::set<SnapshotId> removed(update.ids.begin(), update.ids.end());
    std::erase_if(table_.snapshots, [&](const auto& snapshot) { return removed.contains(snapshot->id); });
    for (const auto& [name, ref] : table_.refs) {
      if (!removed.contains(ref.snapshot_id)) continue;
      return fail(ErrorKind::conflict, "'{}' points at snapshot {}", printable(name), ref.snapshot_id);
    }
    const auto names_removed = [&](const auto& entry) { return removed.contains(entry.snapshot_id); };
    std::erase_if(table_.statistics, names_removed);
    std::erase_if(table_.partition_statistics, names_removed);
    // All before a gap goes too, or time travel into the gap would find the wrong snapshot.
    auto& log = table_.snapshot_log;
    log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), names_removed).base());
    return {};
  }

  Result<> operator()(const SetProperties& update) {
    CALVE_TRY(check_text(update.updates));
    for (const auto& [key, value] : update.updates) table_.properties[key] = value;
    return {};
  }

  Result<> operator()(const RemoveProperties& update) {
    for (const std::string& key : update.keys) table_.properties.erase(key);
    return {};
  }

  Result<> operator()(const UpgradeFormatVersion& update) {
    if (update.version < table_.format_version || update.version > 3) {
      return fail(ErrorKind::invalid, "the format version cannot go from {} to {}", table_.format_version,
                  update.version);
    }
    table_.format_version = update.version;
    return {};
  }

  Result<> operator()(const AssignUuid& update) {
    // Calve tells a table from its successor by this alone.
    if (!table_.uuid.empty() && fold_case(table_.uuid) != fold_case(update.uuid))
      return fail(ErrorKind::invalid, "a table's UUID cannot change");
    if (!is_uuid(update.uuid))
      return fail(ErrorKind::invalid, "'{}' is not a UUID", printable(excerpt(update.uuid)));
    table_.uuid = update.uuid;
    return {};
  }

  Result<> operator()(const SetLocation& update) {
    table_.location = update.location.substr(0, update.location.find_last_not_of('/') + 1);
    return {};
  }

  Result<> operator()(const SetStatistics& update) {
    CALVE_TRY((*this)(RemoveStatistics{update.file.snapshot_id, update.is_of_partitions}));
    statistics(update.is_of_partitions).push_back(update.file);
    return {};
  }

  Result<> operator()(const RemoveStatistics& update) {
    std::erase_if(statistics(update.is_of_partitions),
                  [&](const StatisticsFile& file) { return file.snapshot_id == update.snapshot_id; });
    return {};
  }

  Result<> operator()(const AddEncryptionKey& update) {
    return replace_encryption_key(table_.other_members, update.id, update.json);
  }
  Result<> operator()(const RemoveEncryptionKey& update) {
    return replace_encryption_key(table_.other_members, update.id, "");
  }

  Result<TableMetadata> finish(const Snapshot* old_head) && {
    if (table_.find_schema(table_.current_schema_id) == nullptr ||
        table_.find_spec(table_.default_spec_id) == nullptr) {
      return fail(ErrorKind::invalid, "a table needs a current schema and a default partition spec");
    }
    if (changes_layout_) CALVE_TRY(check_layout(table_));
    // One entry for the whole change, since no reader ever saw the heads in between.
    if (const Snapshot* head = table_.current_snapshot(); head != nullptr && head != old_head) {
      Instant time = added_snapshots_.contains(head->id) ? head->timestamp : table_.last_updated;
      if (!table_.snapshot_log.empty()) time = std::max(time, table_.snapshot_log.back().timestamp);
      table_.snapshot_log.push_back({time, head->id});
    }
    return std::move(table_);
  }

 private:
  std::vector<StatisticsFile>& statistics(bool of_partitions) {
    return of_partitions ? table_.partition_statistics : table_.statistics;
  }

  TableMetadata table_;
  int32_t added_schema_id_ = last_added;
  int32_t added_spec_id_ = last_added;
  int32_t added_order_id_ = last_added;
  std::set<SnapshotId> added_snapshots_;
  bool changes_layout_ = false;
  // Java does not renumber the first snapshot of a replacement, which shares no files with the others.
  bool replaces_table_ = false;
};

}  // namespace

Result<TableMetadata> apply(const TableMetadata& base, const TableChange& change, Instant now) {
  CALVE_TRY(check_requirements(base, change.requirements));
  if (change.updates.empty()) return base;
  CALVE_TRY(base.check_writable());
  return apply_updates(base, change.updates, now);
}

Result<TableMetadata> apply_updates(const TableMetadata& base, std::span<const Update> updates, Instant now) {
  Updater updater(base, now);
  for (const Update& update : updates) CALVE_TRY(std::visit(updater, update));
  return std::move(updater).finish(base.current_snapshot());
}

Result<std::vector<Update>> plan_properties(const TableMetadata& base, Properties wanted) {
  std::vector<Update> updates;
  if (const auto entry = wanted.extract(std::string(format_version_property))) {
    if (entry.mapped() != "2" && entry.mapped() != "3") {
      return fail(ErrorKind::unsupported, "Calve makes tables of format-version 2 or 3, not '{}'",
                  printable(entry.mapped()));
    }
    const int32_t version = std::stoi(entry.mapped());
    if (version < base.format_version) {
      return fail(ErrorKind::invalid,
                  "the table has format version {0}, and Iceberg has no way back; set 'format_version: {0}'",
                  base.format_version);
    }
    if (version > base.format_version) updates.emplace_back(UpgradeFormatVersion{version});
  }
  std::erase_if(wanted, [&](const auto& property) {
    const auto found = base.properties.find(property.first);
    return found != base.properties.end() && found->second == property.second;
  });
  if (!wanted.empty()) updates.emplace_back(SetProperties{std::move(wanted)});
  return updates;
}

}  // namespace calve::iceberg
