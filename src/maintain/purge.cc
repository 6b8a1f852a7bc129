#include "maintain/purge.h"

#include "base/text.h"
#include "base/units.h"
#include "delta/pin.h"
#include "maintain/commit.h"
#include "maintain/deletion.h"
#include "maintain/expiry.h"
#include "maintain/orphans.h"
#include "maintain/reachability.h"
#include "table/new_file.h"

namespace calve::maintain {
namespace {

constexpr int purge_attempts_max = 30;

// Expiry and deletion give way to ingestion and to each other.
template <typename Step>
auto despite_races(const Step& step) {
  for (int attempts = 1;; ++attempts) {
    auto outcome = step();
    if (outcome || outcome.error().kind != ErrorKind::conflict || attempts == purge_attempts_max)
      return outcome;
  }
}

Result<> drop_history(const catalog::Table& table, const Options& options, DeltaLog log,
                      Environment environment) {
  const catalog::Table latest =
      CALVE_TRY(table::load_same_table(environment.catalog, table.name, table.metadata->uuid));
  iceberg::TableMetadata untagged = *latest.metadata;
  iceberg::TableChange change{
      {iceberg::AssertTableUuid{untagged.uuid}, iceberg::AssertCurrentSchemaId{untagged.current_schema_id}}};
  std::erase_if(untagged.refs, [&](const auto& ref) {
    if (ref.second.is_branch || ref.first == delta::pin_tag) return false;
    change.updates.emplace_back(iceberg::RemoveSnapshotRef{ref.first});
    return true;
  });
  Policy policy = CALVE_TRY(Policy::of(options, untagged));
  policy.snapshots_min = 1;
  policy.prunes_schemas = false;
  if (log == DeltaLog::stopped) policy.publishes_delta = false;  // Once mended, it leaps what has gone.
  Expiry expiry = Expiry::plan(untagged, policy, environment.clock.now());
  std::ranges::move(expiry.change.updates, std::back_inserter(change.updates));
  if (change.updates.empty()) return {};
  CALVE_TRY(environment.control.add_disposal(untagged.uuid, expiry.disposal, environment.clock.now(),
                                             environment.random));
  // Commits that move main meanwhile do no harm, and a ref that names one of these snapshots is a conflict.
  return environment.catalog.commit(table.name, change).transform([](const auto&) {});
}

// Returns how many it had to leave.
Result<int64_t> dispose_of_orphans(const catalog::Table& table, const Options& options,
                                   Environment environment) {
  Policy policy = CALVE_TRY(Policy::of(options, *table.metadata));
  const Instant usual_cutoff = environment.clock.now() - policy.orphan_age;
  policy.orphan_age = {};
  Orphans orphans = CALVE_TRY(find_orphans(table, options, policy, environment, {}));
  // The cut-off keeps Calve from committing a file, but another engine may be about to.
  std::map<std::string, Instant> modified;
  for (const storage::ObjectInfo& object : CALVE_TRY(table.store->list(table.metadata->location)))
    modified[object.location] = object.modified;
  int64_t left = 0;
  std::erase_if(orphans.locations, [&](const std::string& location) {
    if (table::begun_at(location) || modified[location] < usual_cutoff) return false;
    left += location.ends_with(".parquet") || location.ends_with(".orc") ? 1 : 0;
    return true;
  });
  CALVE_TRY(dispose_of(table, std::move(orphans), environment));
  return left;
}

Result<> delete_disposed(const catalog::Table& table, const Options& options, Environment environment) {
  const Instant began = environment.clock.now();
  const auto is_due = [&](const control::DisposalRecord& record) { return record.time <= began; };
  while (std::ranges::any_of(CALVE_TRY(environment.control.disposals(table.metadata->uuid)), is_due))
    CALVE_TRY(despite_races([&] { return delete_disposed_files(table, options, environment, {}); }));
  return {};
}

}  // namespace

Result<> forget_removed_files(const catalog::Table& table, Environment environment) {
  if (table.metadata->current_snapshot() == nullptr) return {};
  const Result<bool> applied = despite_races([&] {
    return PatientCommitter(table, {.files = {.is_rewrite = true, .forgets_removed = true}}, environment)
        .run();
  });
  if (CALVE_TRY(applied)) return {};
  return fail(ErrorKind::conflict, "its manifests were not rewritten");
}

Result<Options> keeping_nothing(const catalog::Table& table) {
  Settings settings = CALVE_TRY(stored_settings(*table.metadata));
  // Below nothing, so that they are over even for what a clock that is ahead has dated.
  settings.grace = settings.history = -1min;
  settings.tags_kept = 0s;
  settings.snapshots_max = 1;
  settings.deletes = true;
  return Options{.name = table.name, .settings = settings};
}

Result<Purged> plan_purge(const catalog::Table& table) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  const Policy policy = CALVE_TRY(Policy::of(CALVE_TRY(keeping_nothing(table)), metadata));
  if (!policy.why_all_is_kept.empty())
    return Purged{.leftovers = {"its history and old files, since " + policy.why_all_is_kept}};
  Purged purged{.snapshots = std::max<int64_t>(std::ssize(metadata.snapshots) - 1, 0)};
  for (const auto& [name, ref] : metadata.refs) {
    if (!ref.is_branch && name != delta::pin_tag) ++purged.tags;
    if (ref.is_branch && name != iceberg::main_branch)
      purged.leftovers.push_back(fmt::format("the branch '{}'; drop it, and erase again", printable(name)));
  }
  if (delta::pinned_snapshot(metadata) != nullptr && !policy.publishes_delta) {
    purged.leftovers.push_back(fmt::format(
        "a Delta log that is no longer kept up; delete {}/_delta_log and the tag {}, and erase again",
        metadata.location, delta::pin_tag));
  }
  return purged;
}

Result<Purged> purge_history(const catalog::Table& table, DeltaLog log, Environment environment) {
  Purged purged = CALVE_TRY(plan_purge(table));
  const Options options = CALVE_TRY(keeping_nothing(table));
  if (!CALVE_TRY(Policy::of(options, *table.metadata)).why_all_is_kept.empty()) return purged;
  CALVE_TRY(despite_races([&] { return drop_history(table, options, log, environment); }));
  if (log == DeltaLog::stopped && delta::pinned_snapshot(*table.metadata) != nullptr &&
      purged.snapshots > 0) {
    --purged.snapshots;
    purged.leftovers.push_back(
        fmt::format("the snapshot with the tag {}; mend the Delta log, and erase again", delta::pin_tag));
  }
  CALVE_TRY(delete_disposed(table, options, environment));

  const Result<int64_t> left = despite_races([&] { return dispose_of_orphans(table, options, environment); });
  if (!left && left.error().kind != ErrorKind::needs_decision) return std::unexpected(left.error());
  if (!left) purged.leftovers.push_back("files that no snapshot names: " + left.error().message);
  if (left && *left > 0) {
    purged.leftovers.push_back(
        fmt::format("{} that another engine has written and not committed, until orphan_age",
                    format_count(*left, "file")));
  }
  CALVE_TRY(delete_disposed(table, options, environment));
  return purged;
}

}  // namespace calve::maintain
