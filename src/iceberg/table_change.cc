#include "iceberg/table_change.h"

#include "base/encoding.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "iceberg/json.h"
#include "iceberg/metadata_json.h"
#include "iceberg/schema_json.h"

namespace calve::iceberg {
namespace {

Result<> expect(std::string_view what, const auto& actual, const auto& expected) {
  if (actual == expected) return {};
  return fail(ErrorKind::conflict, "the table changed meanwhile: {} is {}, not {}", what, actual, expected);
}

Result<> check(const TableMetadata& table, const AssertTableUuid& required) {
  return expect("its UUID", fold_case(table.uuid), fold_case(required.uuid));
}
Result<> check(const TableMetadata& table, const AssertRefSnapshotId& required) {
  const auto ref = table.refs.find(required.ref);
  const auto describe = [](SnapshotId id) { return fmt::format("at snapshot {}", id); };
  return expect(required.ref, ref == table.refs.end() ? "absent" : describe(ref->second.snapshot_id),
                required.snapshot_id ? describe(*required.snapshot_id) : "absent");
}
Result<> check(const TableMetadata& table, const AssertLastAssignedFieldId& required) {
  return expect("its last column id", table.last_column_id, required.id);
}
Result<> check(const TableMetadata& table, const AssertCurrentSchemaId& required) {
  return expect("its schema id", table.current_schema_id, required.id);
}
Result<> check(const TableMetadata& table, const AssertLastAssignedPartitionId& required) {
  return expect("its last partition field id", table.last_partition_id, required.id);
}
Result<> check(const TableMetadata& table, const AssertDefaultSpecId& required) {
  return expect("its partition spec id", table.default_spec_id, required.id);
}

Result<> check(const TableMetadata& table, const AssertDefaultSortOrderId& required) {
  return expect("its sort order id", table.default_sort_order_id, required.id);
}

Result<> check_text(const Properties& properties) {
  for (const auto& [key, value] : properties) {
    if (is_utf8(key) && is_utf8(value)) continue;
    return fail(ErrorKind::invalid, "the property '{}' is not UTF-8", printable(excerpt(key)));
  }
  return {};
}

// What Java checks each time it loads a table.
Result<> check_layout(const TableMetadata& table) {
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

// Applies updates one after another, to a copy of the metadata.
class Updater {
 public:
  Updater(const TableMetadata& base, Instant now) : table_(base) {
    table_.last_updated = base.next_timestamp(now);
  }

  Result<> operator()(const AddSchema& update) {
    CALVE_TRY(check_fields(update.schema.fields));
    changes_layout_ = true;
    Schema schema = update.schema;
    schema.id = 0;
    for (const auto& existing : table_.schemas) {
      if (existing->fields == schema.fields &&
          existing->identifier_field_ids == schema.identifier_field_ids) {
        added_schema_id_ = existing->id;
        return {};
      }
      schema.id = std::max(schema.id, existing->id + 1);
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
    CALVE_TRY(check_spec(update.spec, table_.schema()));
    changes_layout_ = true;
    PartitionSpec spec{.fields = update.spec.fields};
    for (const PartitionSpec& existing : table_.specs) {
      if (existing.fields == spec.fields) {
        added_spec_id_ = existing.id;
        return {};
      }
      spec.id = std::max(spec.id, existing.id + 1);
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
      if (!order.fields.empty()) order.id = std::max(order.id, existing.id + 1);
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
    if (snapshot.sequence_number <= table_.last_sequence_number) {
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
      table_.next_row_id = *snapshot.first_row_id + *snapshot.added_rows;
    }
    CALVE_TRY(check_text(snapshot.summary));
    snapshot.timestamp = from_epoch_millis(epoch_millis(snapshot.timestamp));
    snapshot.json = to_json(snapshot);
    table_.last_sequence_number = snapshot.sequence_number;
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
    table_.format_version = std::max(table_.format_version, update.version);
    return {};
  }

  Result<TableMetadata> finish(const Snapshot* old_head) && {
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
  TableMetadata table_;
  int32_t added_schema_id_ = last_added;
  int32_t added_spec_id_ = last_added;
  int32_t added_order_id_ = last_added;
  std::set<SnapshotId> added_snapshots_;
  bool changes_layout_ = false;
};

}  // namespace

Result<TableMetadata> apply(const TableMetadata& base, const TableChange& change, Instant now) {
  for (const Requirement& requirement : change.requirements) {
    CALVE_TRY(std::visit([&](const auto& required) { return check(base, required); }, requirement));
  }
  if (change.updates.empty()) return base;
  CALVE_TRY(base.check_writable());
  Updater updater(base, now);
  for (const Update& update : change.updates) CALVE_TRY(std::visit(updater, update));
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
