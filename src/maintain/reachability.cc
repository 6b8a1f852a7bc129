#include "maintain/reachability.h"

#include <charconv>

#include "base/text.h"
#include "delta/log.h"
#include "delta/pin.h"
#include "maintain/archive.h"
#include "maintain/chore.h"
#include "maintain/commit.h"
#include "maintain/policy.h"
#include "table/key_files.h"
#include "table/own_table.h"
#include "table/tombstone_history.h"

namespace calve::maintain {
namespace {

// Bounds the memory of one deletion. The rest are due next time.
constexpr size_t due_files_max = 20'000;

// The last part of a path, unescaped as often as it can be, in lower case.
std::string plain_name(std::string_view location) {
  std::string name(storage::file_name(location));
  for (size_t at = name.find('%'); at != std::string::npos && at + 2 < name.size();) {
    uint8_t byte = 0;
    const bool is_escape =
        std::from_chars(&name[at + 1], &name[at + 1] + 2, byte, 16).ptr == &name[at + 1] + 2;
    if (is_escape) name.replace(at, 3, 1, static_cast<char>(byte));
    at = name.find('%', is_escape ? at : at + 1);
  }
  for (char& letter : name)
    letter = letter == '+' ? ' ' : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::string(storage::file_name(name));
}

std::string_view plain_path(std::string_view location) {
  if (const size_t colon = location.find(':'); colon < location.find('/')) location.remove_prefix(colon + 1);
  while (location.starts_with('/')) location.remove_prefix(1);
  while (location.ends_with('/')) location.remove_suffix(1);
  return location;
}

}  // namespace

bool is_within(std::string_view location, std::string_view folder) {
  location = plain_path(location);
  folder = plain_path(folder);
  return location.starts_with(folder) &&
         (location.size() == folder.size() || location[folder.size()] == '/') &&
         !location.substr(folder.size()).contains("/../");
}

std::vector<std::string> folders_of(const iceberg::TableMetadata& table) {
  std::string metadata_folder = table.metadata_file_location("");
  metadata_folder.pop_back();
  std::set folders{table.location + "/data", table.location + "/metadata",   table.data_folder(),
                   metadata_folder,          table::tombstone_folder(table), table::key_folder(table)};
  if (const auto former = table.properties.find(former_data_paths_property);
      former != table.properties.end()) {
    for (std::string& folder : split(former->second, '\n')) {
      if (!folder.empty()) folders.insert(std::move(folder));
    }
  }
  return {folders.begin(), folders.end()};
}

// Of two files with one name the second is left, for a later run.
void Candidates::add(std::string_view location) { by_name_.try_emplace(plain_name(location), location); }

std::optional<std::string> Candidates::spare(std::string_view location) {
  auto spared = by_name_.extract(plain_name(location));
  return spared ? std::optional(std::move(spared.mapped())) : std::nullopt;
}

bool Candidates::contains(std::string_view location) const { return by_name_.contains(plain_name(location)); }

std::vector<std::string> Candidates::locations() const {
  return by_name_ | std::views::values | std::ranges::to<std::vector>();
}

// Each source is read before the one that takes its files over: the feeder, the table, and then its
// disposals.
Result<Reachable> Reachable::find(const catalog::Table& table, const Options& options, Disposals disposals,
                                  Environment environment, std::stop_token stop) {
  CALVE_TRY(table::check_is_no_copy(table, environment.catalog));
  Reachable found(environment, std::move(stop));
  if (const auto feeder = table::feeder_of(*table.metadata)) CALVE_TRY(found.add_promised_files(*feeder));
  found.table_ = CALVE_TRY(table::load_same_table(environment.catalog, table.name, table.metadata->uuid));
  const Policy policy = CALVE_TRY(Policy::of(options, *found.table_.metadata));
  if (!policy.why_all_is_kept.empty()) return fail(ErrorKind::conflict, "{}", policy.why_all_is_kept);
  CALVE_TRY(found.add_metadata());

  size_t due_files = 0;
  for (control::DisposalRecord& record : CALVE_TRY(environment.control.disposals(table.metadata->uuid))) {
    control::Disposal disposal = CALVE_TRY(environment.control.read(record));
    if (disposals == Disposals::spare_those_in_grace &&
        record.time + policy.grace <= environment.clock.now() && due_files < due_files_max) {
      due_files += disposal.files.size() + disposal.manifest_lists.size();
      found.due_.push_back({std::move(record), std::move(disposal)});
      continue;
    }
    std::ranges::move(disposal.files, std::back_inserter(found.files_));
    for (std::string& list : disposal.manifest_lists)
      CALVE_TRY(found.add_snapshot({.manifest_list = std::move(list)}, true));
  }
  return found;
}

Result<> Reachable::add_promised_files(const catalog::TableName& feeder) {
  const Result<catalog::Table> loaded = environment_.catalog.load(feeder);
  if (!loaded && loaded.error().kind == ErrorKind::not_found) return {};
  const catalog::Table source = CALVE_TRY(loaded);
  for (table::DeadLetterFile& file : CALVE_TRY(table::read_last_progress(source)).dead_letters) {
    files_.push_back(std::move(file.location));
  }
  if (const auto handover = CALVE_TRY(pending_handover(source, environment_.catalog))) {
    files_.push_back(handover->manifest);
    for (const iceberg::DataFile& file : handover->files) files_.push_back(file.location);
  }
  return {};
}

Result<> Reachable::add_metadata() {
  const iceberg::TableMetadata& metadata = *table_.metadata;
  files_.push_back(table_.metadata_location);
  for (const iceberg::MetadataLogEntry& entry : metadata.metadata_log) files_.push_back(entry.location);
  const auto tombstones = CALVE_TRY(table::TombstoneHistory::read(environment_.catalog, table_));
  for (const table::TombstoneFile& file : tombstones.present().files) files_.push_back(file.location);
  for (const table::FormerFile& former : tombstones.needed()) files_.push_back(former.file.location);
  files_.push_back(tombstones.present().former_list);
  for (const table::KeyFile& file : CALVE_TRY(table::read_key_files(metadata)))
    files_.push_back(file.location(metadata));
  for (const auto* files : {&metadata.statistics, &metadata.partition_statistics}) {
    for (const iceberg::StatisticsFile& file : *files) files_.push_back(file.location);
  }
  for (const auto& snapshot : metadata.snapshots) {
    if (const auto file = snapshot->summary.find(table::progress_file_key); file != snapshot->summary.end()) {
      files_.push_back(file->second);
    }
    CALVE_TRY(add_snapshot(*snapshot, false));
  }
  return {};
}

Result<> Reachable::add_snapshot(const iceberg::Snapshot& snapshot, bool has_expired) {
  CALVE_TRY(check_running(stop_));
  const auto needed_by = has_expired ? std::nullopt : std::optional(snapshot.id);
  files_.push_back(snapshot.manifest_list);
  auto manifests = iceberg::read_manifest_list(*table_.store, snapshot);
  if (!manifests) return judge(manifests.error(), needed_by);
  for (iceberg::ManifestFile& manifest : *manifests) {
    Manifest& known =
        manifests_
            .try_emplace(std::move(manifest.location), manifest.size_bytes, manifest.may_have_live_files())
            .first->second;
    if (needed_by) known.needed_by = needed_by;
  }
  return {};
}

Result<> Reachable::judge(const Error& error, std::optional<iceberg::SnapshotId> needed_by) const {
  if (error.kind != ErrorKind::not_found) return std::unexpected(error);
  if (!needed_by) return {};
  const catalog::Table now =
      CALVE_TRY(table::load_same_table(environment_.catalog, table_.name, table_.metadata->uuid));
  if (now.metadata->find_snapshot(*needed_by) == nullptr)
    return fail(ErrorKind::conflict, "another clean-up is under way");
  return fail(ErrorKind::corrupt, "snapshot {} names a file that is missing: {}", *needed_by, error.message);
}

Result<> Reachable::spare(Candidates& candidates) const {
  for (const std::string& location : files_) candidates.spare(location);
  for (const auto& [location, manifest] : manifests_) candidates.spare(location);
  for (const auto& [location, manifest] : manifests_) {
    if (candidates.empty()) break;
    if (!manifest.has_live_files) continue;
    CALVE_TRY(check_running(stop_));
    const Result<> read =
        iceberg::read_live_locations(*table_.store, {location, manifest.size_bytes},
                                     [&](std::string_view file) { candidates.spare(file); });
    if (!read) CALVE_TRY(judge(read.error(), manifest.needed_by));
  }
  return {};
}

// The log is read after the table was, so it has every snapshot up to the tag; and later ones have not
// expired.
Result<std::vector<std::string>> Reachable::spare_for_delta(Candidates& candidates) const {
  std::vector<std::string> spared;
  if (candidates.empty() || delta::pinned_snapshot(*table_.metadata) == nullptr) return spared;
  Result<delta::Log> log = delta::Log::read(table_);
  // The table itself is whole, so the remedies for its own damage do not apply.
  if (!log && log.error().kind == ErrorKind::corrupt) log.error().kind = ErrorKind::needs_decision;
  for (const std::string& path : CALVE_TRY(std::move(log)).needed_files()) {
    if (auto location = candidates.spare(path)) spared.push_back(*std::move(location));
  }
  return spared;
}

}  // namespace calve::maintain
