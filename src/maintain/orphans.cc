#include "maintain/orphans.h"

#include "base/text.h"
#include "base/units.h"
#include "catalog/pointer_catalog.h"
#include "delta/pin.h"
#include "delta/vectors.h"
#include "iceberg/metadata_json.h"
#include "maintain/archive.h"
#include "maintain/commit.h"
#include "maintain/reachability.h"
#include "table/new_file.h"
#include "table/own_table.h"

namespace calve::maintain {
namespace {

using catalog::is_metadata_file;

// Anything else was put there by someone who may want it.
bool looks_like_a_table_file(std::string_view location) {
  const std::string_view name = storage::file_name(location);
  const auto has_ending = [&](std::string_view ending) { return name.ends_with(ending); };
  return !name.starts_with('.') && !name.starts_with('_') &&
         (std::ranges::any_of(
              std::array{".parquet", ".avro", ".orc", ".puffin", ".stats", ".keys", ".former"}, has_ending) ||
          is_metadata_file(name) || name.starts_with("calve-progress-"));
}

Instant date_of(const storage::ObjectInfo& object) {
  return std::max(object.modified, table::begun_at(object.location).value_or(object.modified));
}

// A folder outside the table's location may serve tables that no catalog here knows.
std::vector<std::string> folders_to_search(const iceberg::TableMetadata& table) {
  std::vector<std::string> folders = folders_of(table);
  std::erase_if(folders, [&](const std::string& folder) { return !is_within(folder, table.location); });
  return folders;
}

Result<> check_no_table_overlaps(const catalog::Table& table, catalog::Catalog& catalog) {
  for (const catalog::TableName& name : CALVE_TRY(catalog.list())) {
    if (name == table.name) continue;
    const Result<catalog::Table> other = catalog.load(name);
    if (!other && other.error().is_transient()) return std::unexpected(other.error());
    if (!other) continue;  // Its metadata files give it away, if it is here.
    for (const auto& [mine, theirs] :
         std::views::cartesian_product(folders_to_search(*table.metadata), folders_of(*other->metadata))) {
      if (!is_within(mine, theirs) && !is_within(theirs, mine)) continue;
      return fail(ErrorKind::needs_decision,
                  "the table {} also keeps files in {}, so none there can be called an orphan; give each "
                  "table its own folder",
                  name, mine);
    }
  }
  return {};
}

// False for a file that a crash cut short, whose owner cannot be told.
Result<bool> is_own_metadata(const catalog::Table& table, const std::string& location) {
  const Result<std::string> file = table.store->get(location);
  if (!file && file.error().kind == ErrorKind::not_found) return false;
  const auto metadata = iceberg::parse_table_metadata(CALVE_TRY(file), table.metadata.get());
  if (!metadata && metadata.error().kind == ErrorKind::corrupt) return false;
  if (metadata && fold_case(metadata->uuid) == fold_case(table.metadata->uuid)) return true;
  return fail(ErrorKind::needs_decision,
              "{} belongs to another table{}, so no file here can be called an orphan. If that table was "
              "dropped, delete its "
              "metadata files",
              location, metadata ? ", with the UUID " + printable(metadata->uuid) : "");
}

Result<bool> commit_cutoff(const catalog::Table& table, Instant cutoff, Environment environment) {
  bool is_already_later = false;
  table::Commit commit{.files = {.is_rewrite = true}};
  const iceberg::SetProperties update{
      {{std::string(table::orphan_cutoff_property), std::to_string(epoch_millis(cutoff))}}};
  commit.extras = [&](int64_t) { return iceberg::TableChange{.updates = {update}}; };
  commit.precondition = [&](const catalog::Table& now) {
    is_already_later = table::orphan_cutoff(*now.metadata) >= cutoff;
    return !is_already_later;
  };
  return CALVE_TRY(PatientCommitter(table, std::move(commit), environment).run()) || is_already_later;
}

}  // namespace

Result<Orphans> find_orphans(const catalog::Table& table, const Options& options, const Policy& policy,
                             Environment environment, const std::stop_token& stop) {
  const Instant old = from_epoch_millis(epoch_millis(environment.clock.now() - policy.orphan_age));
  std::vector<storage::ObjectInfo> suspects;
  std::set<std::string> metadata_files;
  for (const std::string& folder : folders_to_search(*table.metadata)) {
    for (storage::ObjectInfo& object : CALVE_TRY(table.store->list(folder))) {
      if (is_metadata_file(object.location)) metadata_files.insert(object.location);
      if (date_of(object) < old && looks_like_a_table_file(object.location))
        suspects.push_back(std::move(object));
    }
  }
  if (delta::pinned_snapshot(*table.metadata) != nullptr) {
    // Those that a crash left before their version was added, or after it was removed.
    for (const storage::ObjectInfo& object : CALVE_TRY(table.store->list(table.metadata->location))) {
      if (date_of(object) < old && delta::is_vector_file(object.location, table.metadata->location))
        suspects.push_back(object);
    }
  }
  if (suspects.empty()) return Orphans{};
  Candidates candidates;
  for (const storage::ObjectInfo& object : suspects) candidates.add(object.location);

  const Reachable reachable =
      CALVE_TRY(Reachable::find(table, options, Reachable::Disposals::spare_all, environment, stop));
  CALVE_TRY(reachable.spare(candidates));
  CALVE_TRY(reachable.spare_for_delta(candidates));
  if (candidates.empty()) return Orphans{};

  // This loads every table, which is too much to do daily for each.
  CALVE_TRY(check_no_table_overlaps(table, environment.catalog));
  metadata_files.erase(reachable.table().metadata_location);
  for (const iceberg::MetadataLogEntry& entry : reachable.table().metadata->metadata_log)
    metadata_files.erase(entry.location);
  for (const std::string& location : metadata_files) {
    if (!CALVE_TRY(is_own_metadata(table, location))) candidates.spare(location);
  }
  // The cut-off is no later than they need, so that a clock that is ahead does not put it in the future.
  Orphans orphans{.locations = candidates.locations()};
  for (const storage::ObjectInfo& object : suspects) {
    if (candidates.contains(object.location))
      orphans.cutoff = std::max(orphans.cutoff, from_epoch_millis(epoch_millis(date_of(object)) + 1));
  }
  return orphans;
}

Result<std::string> dispose_of(const catalog::Table& table, Orphans orphans, Environment environment) {
  if (orphans.locations.empty()) return "";
  std::vector committers{table};
  if (const auto feeder = table::feeder_of(*table.metadata)) {
    const Result<catalog::Table> source = environment.catalog.load(*feeder);
    if (!source && source.error().kind != ErrorKind::not_found) return std::unexpected(source.error());
    // The property alone must not get Calve to commit to any table that it names.
    const bool holds_its_letters =
        table.name.space == feeder->space && table.name.name.starts_with(feeder->name + "_");
    if (source && (holds_its_letters || is_archive_of(table, *source))) committers.push_back(*source);
  }
  for (const catalog::Table& committer : committers) {
    if (!CALVE_TRY(commit_cutoff(committer, orphans.cutoff, environment)))
      return fail(ErrorKind::conflict, "the cut-off was not committed");
  }
  const int64_t count = std::ssize(orphans.locations);
  CALVE_TRY(environment.control.add_disposal(table.metadata->uuid, {.files = std::move(orphans.locations)},
                                             environment.clock.now(), environment.random));
  return fmt::format("found {}, to be deleted after the grace period", format_count(count, "orphan"));
}

}  // namespace calve::maintain
