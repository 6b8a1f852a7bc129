#include "table/lost_properties.h"

#include "iceberg/metadata_json.h"

namespace calve::table {
namespace {

// Nothing unless the progress is lost, and the table still lists a metadata file that has it.
Result<std::optional<iceberg::TableMetadata>> read_last_with_progress(const catalog::Table& table) {
  const iceberg::TableMetadata& now = *table.metadata;
  if (!has_lost_progress(now)) return std::nullopt;
  for (const iceberg::MetadataLogEntry& entry : now.metadata_log | std::views::reverse) {
    // Whoever can write the table can list any file, which must not get it read. Engines also spell one
    // folder in several ways.
    const Result<std::string> file =
        table.store->get(now.metadata_file_location(storage::file_name(entry.location)));
    if (!file && file.error().is_transient()) return std::unexpected(file.error());
    if (!file) break;
    Result<iceberg::TableMetadata> then = iceberg::parse_table_metadata(*file, &now);
    if (!then || then->uuid != now.uuid) break;
    if (then->properties.contains(progress_key)) return *std::move(then);
  }
  return std::nullopt;
}

}  // namespace

Result<iceberg::Properties> find_lost_properties(const catalog::Table& table) {
  std::optional<iceberg::TableMetadata> then = CALVE_TRY(read_last_with_progress(table));
  if (!then) return {};
  std::erase_if(then->properties, [&](const auto& property) {
    const std::string& key = property.first;
    return !key.starts_with("calve.") || key == progress_key || table.metadata->properties.contains(key);
  });
  return std::move(then->properties);
}

Result<std::optional<Progress>> find_lost_progress(const catalog::Table& table) {
  const std::optional<iceberg::TableMetadata> then = CALVE_TRY(read_last_with_progress(table));
  if (!then) return std::nullopt;
  Result<Progress> progress = read_progress(*then);
  return progress ? std::optional(*std::move(progress)) : std::nullopt;
}

Result<catalog::Table> restore_lost_properties(catalog::Catalog& catalog, catalog::Table table) {
  iceberg::Properties lost = CALVE_TRY(find_lost_properties(table));
  if (lost.empty()) return table;
  // So that a late one cannot undo what has been committed since.
  const iceberg::AssertRefSnapshotId is_unmoved{std::string(iceberg::main_branch),
                                                table.metadata->current_snapshot()->id};
  return catalog.commit(table.name, {{iceberg::AssertTableUuid{table.metadata->uuid}, is_unmoved},
                                     {iceberg::SetProperties{std::move(lost)}}});
}

}  // namespace calve::table
