#include "table/inventory.h"

#include <algorithm>
#include <unordered_set>

namespace calve::table {

void Inventory::keep_metrics_of(std::set<iceberg::FieldId> columns) {
  if (columns == metered_) return;
  *this = {};
  metered_ = std::move(columns);
}

Result<Inventory::Entries> Inventory::read(const catalog::Table& table,
                                           const iceberg::ManifestFile& manifest) const {
  Entries entries;
  CALVE_TRY(iceberg::read_manifest(
      *table.store, *table.metadata, manifest, [&](iceberg::ManifestEntry& entry) -> Result<> {
        if (!entry.is_live()) return {};
        iceberg::DataFile& file = entries.emplace_back(std::move(entry)).file;
        std::erase_if(file.metrics, [&](const iceberg::ColumnMetrics& column) {
          return column.id != deleted_file_path_id && !metered_.contains(column.id);
        });
        file.metrics.shrink_to_fit();
        file.split_offsets = std::vector<int64_t>();
        return {};
      }));
  entries.shrink_to_fit();
  return entries;
}

Result<> Inventory::refresh(const catalog::Table& table) {
  store_ = table.store;
  std::erase_if(contents_, [](const auto& known) { return !known.second; });
  const iceberg::Snapshot* head = table.metadata->current_snapshot();
  if (head != nullptr && view_.snapshot_id == head->id) return {};
  view_ = {};
  if (head == nullptr) return {};

  View view{.snapshot_id = head->id,
            .manifests = CALVE_TRY(iceberg::read_manifest_list(*table.store, *head))};
  std::erase_if(view.manifests, [](const auto& manifest) { return !manifest.may_have_live_files(); });
  std::unordered_set<std::string> listed;
  for (const iceberg::ManifestFile& manifest : view.manifests) listed.insert(manifest.identity());
  std::erase_if(entries_, [&](const auto& known) { return !listed.contains(known.first); });

  for (const iceberg::ManifestFile& manifest : view.manifests) {
    auto known = entries_.find(manifest.identity());
    if (known == entries_.end())
      known = entries_.emplace(manifest.identity(), CALVE_TRY(read(table, manifest))).first;
    for (const iceberg::ManifestEntry& entry : known->second) {
      if (entry.file.content == iceberg::FileContent::data) {
        view.data_files.push_back(&entry);
        view.data_by_location.emplace(entry.file.location, &entry);
        continue;
      }
      view.delete_files.push_back(&entry);
      view.deletes_by_identity.emplace(entry.file.identity(), &entry);
      view.index.add(entry.file, entry.data_sequence_number, *table.metadata->find_spec(manifest.spec_id));
    }
  }
  std::ranges::stable_sort(view.data_files, {}, &iceberg::ManifestEntry::data_sequence_number);
  view_ = std::move(view);
  std::erase_if(contents_,
                [&](const auto& known) { return !view_.deletes_by_identity.contains(known.first); });
  return {};
}

LiveFile Inventory::find(std::string_view location) const {
  const auto found = view_.data_by_location.find(location);
  return found == view_.data_by_location.end() ? nullptr : found->second;
}

LiveFiles Inventory::deletes_of(LiveFile data) const {
  LiveFiles deletes;
  for (const auto& file : view_.index.find(data->file, data->data_sequence_number)) {
    if (is_by_position(*file) && !sole_target(*file)) {
      const auto content = content_of(*file);
      if (content && !(*content)->contains(data->file.location)) continue;
    }
    deletes.push_back(view_.deletes_by_identity.at(file->identity()));
  }
  return deletes;
}

Result<std::shared_ptr<const PositionsByFile>> Inventory::content_of(const iceberg::DataFile& deletes) const {
  const auto [known, is_new] = contents_.try_emplace(deletes.identity());
  if (std::atomic<int64_t> bytes_read; is_new) {
    known->second =
        read_position_deletes(*store_, deletes, bytes_read).transform([](PositionsByFile content) {
          return std::make_shared<const PositionsByFile>(std::move(content));
        });
  }
  return known->second;
}

void Inventory::remember(const iceberg::DataFile& deletes, PositionsByFile content) {
  contents_[deletes.identity()] = std::make_shared<const PositionsByFile>(std::move(content));
}

Result<iceberg::Positions> Inventory::deleted_rows(LiveFile data) const {
  iceberg::Positions rows;
  for (const LiveFile deletes : deletes_of(data)) {
    if (!is_by_position(deletes->file)) continue;
    const auto content = CALVE_TRY(content_of(deletes->file));
    if (const auto found = content->find(data->file.location); found != content->end()) rows |= found->second;
  }
  return rows;
}

int64_t Inventory::count_deleted_rows(LiveFile data) const {
  iceberg::Int128 count = 0;
  for (const LiveFile deletes : deletes_of(data)) {
    if (!is_by_position(deletes->file)) continue;
    const auto content = sole_target(deletes->file) ? nullptr : content_of(deletes->file).value_or(nullptr);
    count += content ? static_cast<int64_t>(content->at(data->file.location).cardinality())
                     : deletes->file.record_count;
  }
  return static_cast<int64_t>(std::min<iceberg::Int128>(count, data->file.record_count));
}

std::vector<iceberg::DataFile> Inventory::all_files() const {
  std::vector<iceberg::DataFile> files;
  for (const LiveFiles* kind : {&view_.data_files, &view_.delete_files}) {
    for (const LiveFile entry : *kind) files.push_back(entry->file);
  }
  return files;
}

int64_t total_bytes(std::span<const LiveFile> files) {
  int64_t bytes = 0;
  for (const LiveFile entry : files) bytes += entry->file.size_bytes;
  return bytes;
}

}  // namespace calve::table
