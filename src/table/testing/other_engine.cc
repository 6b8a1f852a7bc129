#include "table/testing/other_engine.h"

#include <arrow/api.h>

#include "base/testing/support.h"
#include "iceberg/snapshot_builder.h"
#include "table/data_writer.h"
#include "table/delete_index.h"
#include "table/inventory.h"
#include "table/scan_reader.h"
#include "table/testing/rows.h"

namespace calve::table::testing {
namespace {

using calve::testing::must;
using iceberg::DataFile;

void for_each_batch(const catalog::Table& table,
                    const std::function<void(const DataFile&, const ScanBatch&)>& visit) {
  const Version version = Version::current(table);
  ScanReader reader(version, version.schema->fields);
  for (const FileTask& task : must(plan_scan(version)).tasks) {
    TaskRows rows = must(reader.open(task));
    while (const auto next = must(rows.next())) visit(task.file, *next);
  }
}

void for_each_live_file(const catalog::Table& table, const iceberg::ManifestFile& manifest,
                        const std::function<void(DataFile&)>& visit) {
  must(iceberg::read_manifest(*table.store, *table.metadata, manifest, [&](iceberg::ManifestEntry& entry) {
    if (entry.is_live()) visit(entry.file);
    return Result<>();
  }));
}

}  // namespace

std::set<std::string> files_of(const catalog::Table& table, const iceberg::Snapshot& snapshot) {
  std::set files{snapshot.manifest_list};
  for (const iceberg::ManifestFile& manifest : must(iceberg::read_manifest_list(*table.store, snapshot))) {
    files.insert(manifest.location);
    for_each_live_file(table, manifest, [&](const DataFile& file) { files.insert(file.location); });
  }
  return files;
}

std::vector<DataFile> live_files(const catalog::Table& table) {
  std::vector<DataFile> files;
  const iceberg::Snapshot* head = table.metadata->current_snapshot();
  if (head == nullptr) return files;
  for (const iceberg::ManifestFile& manifest : must(iceberg::read_manifest_list(*table.store, *head))) {
    for_each_live_file(table, manifest, [&](DataFile& file) { files.push_back(std::move(file)); });
  }
  return files;
}

catalog::Table OtherEngine::load() const { return must(catalog_.load(name_)); }

void OtherEngine::change(const iceberg::TableChange& change) { must(catalog_.commit(name_, change)); }

iceberg::SnapshotId OtherEngine::commit(iceberg::FileChanges changes) {
  const catalog::Table table = load();
  const iceberg::Snapshot snapshot = must(
      iceberg::SnapshotBuilder(std::move(changes), clock_, random_).build(*table.metadata, *table.store));
  change({.updates = {iceberg::AddSnapshot{snapshot}, iceberg::SetSnapshotRef{"main", {snapshot.id}}}});
  return snapshot.id;
}

std::vector<DataFile> OtherEngine::write(const Rows& rows) {
  const catalog::Table table = load();
  DataWriter writer(table, table.metadata->default_spec_id, clock_, random_);
  must(writer.write({{make_batch(table.metadata->schema().fields, rows)}}));
  return must(writer.close());
}

DataFile OtherEngine::write_deletes(std::span<const iceberg::Field> fields, const Rows& rows,
                                    const DataFile& beside) {
  DataFile file = write_bare_file(load(), fields, rows, clock_, random_);
  file.spec_id = beside.spec_id;
  file.partition = beside.partition;
  return file;
}

std::vector<DataFile> OtherEngine::position_deletes(const Condition& condition) {
  std::map<std::string, std::pair<DataFile, Rows>> partitions;
  for_each_batch(load(), [&](const DataFile& file, const ScanBatch& read) {
    for (const auto& [row, position] : std::views::zip(to_json(*read.batch), read.positions)) {
      if (!condition(row)) continue;
      partitions.try_emplace(partition_key(file), file, Rows{})
          .first->second.second.push_back({{"file_path", file.location}, {"pos", position}});
    }
  });
  const std::vector<iceberg::Field> fields{
      {deleted_file_path_id, "file_path", {iceberg::TypeId::string}, true},
      {deleted_position_id, "pos", {iceberg::TypeId::int64}, true}};
  std::vector<DataFile> files;
  for (const auto& [beside, rows] : partitions | std::views::values) {
    files.emplace_back(write_deletes(fields, rows, beside)).content = iceberg::FileContent::position_deletes;
  }
  return files;
}

std::vector<DataFile> OtherEngine::equality_deletes(const std::string& column, const nlohmann::json& value) {
  const catalog::Table table = load();
  const iceberg::Field& key = *table.metadata->schema().find(column);
  std::set<std::string> partitions;
  std::vector<DataFile> files;
  for (const DataFile& beside : live_files(table)) {
    if (!partitions.insert(partition_key(beside)).second) continue;
    DataFile& file = files.emplace_back(write_deletes({&key, 1}, {nlohmann::json{{column, value}}}, beside));
    file.content = iceberg::FileContent::equality_deletes;
    file.equality_ids = {key.id};
  }
  return files;
}

void OtherEngine::delete_rows(const Condition& condition) {
  const catalog::Table table = load();
  if (!table.metadata->is_version_3()) {
    commit({.added = position_deletes(condition)});
    return;
  }
  PositionsByFile doomed;
  for_each_batch(table, [&](const DataFile& file, const ScanBatch& read) {
    for (const auto& [row, position] : std::views::zip(to_json(*read.batch), read.positions)) {
      if (condition(row)) doomed[file.location].add(static_cast<uint64_t>(position));
    }
  });
  Inventory inventory;
  must(inventory.refresh(table));
  iceberg::FileChanges changes;
  std::vector<Deletion> deletions;
  for (const auto& [location, rows] : doomed) {
    const LiveFile entry = inventory.find(location);
    deletions.push_back({&entry->file, rows | must(inventory.deleted_rows(entry))});
    for (const LiveFile earlier : inventory.deletes_of(entry)) {
      if (earlier->file.is_deletion_vector()) changes.removed.push_back(earlier->file);
    }
  }
  changes.added = must(table::write_deletes(table, deletions, clock_.now(), random_));
  commit(std::move(changes));
}

void OtherEngine::remove_properties(std::string_view prefix) {
  const catalog::Table table = load();
  iceberg::RemoveProperties removal;
  for (const std::string& key : table.metadata->properties | std::views::keys) {
    if (key.starts_with(prefix)) removal.keys.push_back(key);
  }
  change({.updates = {std::move(removal)}});
}

void OtherEngine::partition_by(const std::vector<std::string>& terms) {
  std::vector<iceberg::PartitionTerm> parsed;
  parsed.reserve(terms.size());
  for (const std::string& term : terms) parsed.push_back(must(iceberg::parse_partition_term(term)));
  const catalog::Table table = load();
  change(must(iceberg::evolve(*table.metadata, table.metadata->schema().fields, parsed)));
}

void OtherEngine::compact_and_expire() {
  const catalog::Table before = load();
  if (before.metadata->current_snapshot() == nullptr) return;
  Batches batches;
  for_each_batch(before, [&](const DataFile&, const ScanBatch& read) { batches.push_back(read.batch); });
  DataWriter writer(before, before.metadata->default_spec_id, clock_, random_);
  must(writer.write(batches));
  commit({.added = must(writer.close()), .removed = live_files(before), .is_rewrite = true});

  const catalog::Table table = load();
  iceberg::RemoveSnapshots expired;
  std::set<std::string> unneeded;
  std::set<std::string> needed;
  for (const auto& snapshot : table.metadata->snapshots) {
    const bool stays = std::ranges::contains(table.metadata->refs | std::views::values, snapshot->id,
                                             &iceberg::SnapshotRef::snapshot_id);
    (stays ? needed : unneeded).merge(files_of(table, *snapshot));
    if (!stays) expired.ids.push_back(snapshot->id);
  }
  change({.updates = {expired}});
  for (const std::string& location : unneeded) {
    if (!needed.contains(location)) must(table.store->remove(location));
  }
}

}  // namespace calve::table::testing
