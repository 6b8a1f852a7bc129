#include "maintain/expiry.h"

#include <unordered_set>

#include "base/units.h"
#include "delta/pin.h"
#include "maintain/commit.h"
#include "table/own_table.h"
#include "table/version.h"

namespace calve::maintain {
namespace {

using iceberg::Snapshot;
using iceberg::SnapshotId;
using iceberg::SnapshotRef;
using iceberg::TableMetadata;

constexpr int attempts_max = 10;
// More would slow every commit. A Delta log that is further behind leaps what has expired.
constexpr int64_t unpublished_max = 1000;

class Planner {
 public:
  Planner(const TableMetadata& table, const Policy& policy, Instant now)
      : table_(table), policy_(policy), now_(now), refs_(table.refs) {}

  Expiry plan() && {
    renew_history_tags();
    drop_aged_refs();
    describe(tags_added_, "tag", "add", "added");
    describe(refs_removed_, "old ref", "remove", "removed");
    drop_snapshots();
    if (policy_.prunes_schemas) drop_schemas();
    expiry_.change.requirements = {iceberg::AssertTableUuid{table_.uuid},
                                   iceberg::AssertCurrentSchemaId{table_.current_schema_id}};
    for (const auto& [name, ref] : table_.refs) {
      expiry_.change.requirements.emplace_back(iceberg::AssertRefSnapshotId{name, ref.snapshot_id});
    }
    return std::move(expiry_);
  }

 private:
  void describe(int64_t count, std::string_view noun, std::string_view verb, std::string_view past) {
    if (count == 0) return;
    const std::string_view comma = expiry_.to_do.empty() ? "" : ", ";
    expiry_.to_do += fmt::format("{}{} {}", comma, verb, format_count(count, noun));
    expiry_.done += fmt::format("{}{} {}", comma, past, format_count(count, noun));
  }

  void remove_ref(const std::string& name) {
    expiry_.change.updates.emplace_back(iceberg::RemoveSnapshotRef{name});
    expiry_.is_worth_a_commit = true;
    refs_.erase(name);
    ++refs_removed_;
  }

  // Tags come from the snapshot log, so they are exact however late this runs. An idle table gets one, not
  // one an hour, and a tag stays for as long as it answers for any time that is to be kept.
  void renew_history_tags() {
    const std::map<Instant, SnapshotId> tags = table::history_tags(table_);
    const Instant oldest_kept = now_ - policy_.tags_kept;
    for (auto tag = tags.begin(); tag != tags.end(); ++tag) {
      own_tags_.insert(table::history_tag(tag->first));
      const auto next = std::next(tag);
      if (policy_.tags_kept == 0s || (next != tags.end() && next->first <= oldest_kept))
        remove_ref(table::history_tag(tag->first));
    }
    if (policy_.tags_kept == 0s) return;

    const Duration interval = std::chrono::floor<std::chrono::seconds>(policy_.tag_interval);
    const auto& log = table_.snapshot_log;
    for (auto entry = log.begin(); entry != log.end(); ++entry) {
      const Instant time((entry->timestamp.time_since_epoch() + interval - 1us) / interval * interval);
      const Instant replaced_at = std::next(entry) == log.end() ? now_ : std::next(entry)->timestamp;
      const bool is_covered = !tags.empty() && time <= tags.rbegin()->first;
      if (time >= replaced_at || replaced_at <= oldest_kept || is_covered ||
          table_.find_snapshot(entry->snapshot_id) == nullptr)
        continue;
      const std::string name = table::history_tag(time);
      // The age is for other engines, in case Calve stops running.
      const SnapshotRef ref{.snapshot_id = entry->snapshot_id,
                            .is_branch = false,
                            .max_ref_age_ms = (policy_.tags_kept + interval) / 1ms};
      if (!refs_.emplace(name, ref).second) continue;
      own_tags_.insert(name);
      expiry_.change.updates.emplace_back(iceberg::SetSnapshotRef{name, ref});
      expiry_.is_worth_a_commit |= now_ - time > interval / 12;
      ++tags_added_;
    }
  }

  // A user's ref goes only when the age that the user gave it has passed.
  void drop_aged_refs() {
    const int64_t usual_ms = table_.number_property("history.expire.max-ref-age-ms", Policy::unlimited);
    for (const auto& [name, ref] : table_.refs) {
      if (name == iceberg::main_branch || own_tags_.contains(name)) continue;
      const Duration age = now_ - table_.find_snapshot(ref.snapshot_id)->timestamp;
      if (age > span_of_millis(ref.max_ref_age_ms.value_or(usual_ms))) remove_ref(name);
    }
  }

  void keep_branch(const std::string& name, const SnapshotRef& ref) {
    const bool is_main = name == iceberg::main_branch;
    const Duration history =
        is_main ? policy_.history
                : ref.max_snapshot_age_ms.transform(span_of_millis).value_or(policy_.branch_history);
    const int64_t count_min = is_main ? policy_.snapshots_min
                                      : ref.min_snapshots_to_keep.value_or(table_.number_property(
                                            "history.expire.min-snapshots-to-keep", 1));
    const int64_t count_max = is_main ? policy_.snapshots_max : Policy::unlimited;
    // What counts is when a snapshot stopped being the head, since readers were at it until then.
    Instant replaced_at = now_;
    for (int64_t count = 0; const Snapshot* snapshot : table_.ancestry(ref.snapshot_id)) {
      on_a_branch_.insert(snapshot->id.value);
      if (count < count_min || (count < count_max && replaced_at > now_ - history))
        kept_.insert(snapshot->id.value);
      replaced_at = snapshot->timestamp;
      ++count;
    }
  }

  // One that has been rolled back counts too, as a slow worker may be publishing it.
  void keep_unpublished() {
    const Snapshot* pinned = policy_.publishes_delta ? delta::pinned_snapshot(table_) : nullptr;
    if (pinned == nullptr) return;
    const int64_t after = std::max(pinned->sequence_number, table_.last_sequence_number - unpublished_max);
    for (const auto& snapshot : table_.snapshots) {
      if (snapshot->sequence_number > after) kept_.insert(snapshot->id.value);
    }
  }

  void drop_snapshots() {
    keep_unpublished();
    for (const auto& [name, ref] : refs_) {
      kept_.insert(ref.snapshot_id.value);
      if (ref.is_branch) keep_branch(name, ref);
    }
    iceberg::RemoveSnapshots removal;
    for (const auto& snapshot : table_.snapshots) {
      // One that is staged or was rolled back gets its time too.
      if (!on_a_branch_.contains(snapshot->id.value) && snapshot->timestamp > now_ - policy_.history)
        kept_.insert(snapshot->id.value);
      if (kept_.contains(snapshot->id.value)) continue;
      removal.ids.push_back(snapshot->id);
      if (!snapshot->manifest_list.empty())
        expiry_.disposal.manifest_lists.push_back(snapshot->manifest_list);
      if (const auto file = snapshot->summary.find(table::progress_file_key);
          file != snapshot->summary.end()) {
        expiry_.disposal.files.push_back(file->second);
      }
    }
    for (const auto* files : {&table_.statistics, &table_.partition_statistics}) {
      for (const iceberg::StatisticsFile& file : *files) {
        if (std::ranges::contains(removal.ids, file.snapshot_id))
          expiry_.disposal.files.push_back(file.location);
      }
    }
    describe(std::ssize(removal.ids), "snapshot", "expire", "expired");
    if (removal.ids.empty()) return;
    expiry_.is_worth_a_commit |= removal.ids.size() >= kept_.size() / 10;
    expiry_.change.updates.emplace_back(std::move(removal));
  }

  void drop_schemas() {
    const Snapshot* head = table_.current_snapshot();
    if (head == nullptr || !head->schema_id) return;
    std::unordered_set<int32_t> used{table_.current_schema_id};
    for (const auto& snapshot : table_.snapshots) {
      if (kept_.contains(snapshot->id.value) && snapshot->schema_id) used.insert(*snapshot->schema_id);
    }
    // A commit that is under way may name any schema from the head's on.
    const auto is_unused = [&](const auto& schema) {
      return schema->id < *head->schema_id && !used.contains(schema->id);
    };
    if (std::ranges::none_of(table_.schemas, is_unused)) return;

    // Old partition values and equality deletes need the type of a dropped column, and Parquet the first name
    // of a renamed one, so the last schema before such a change stays.
    std::unordered_map<int32_t, const iceberg::Field*> later;
    const auto is_carried_on = [&](const auto& field) {
      return later.contains(field.first) && later[field.first]->name == field.second->name;
    };
    iceberg::RemoveSchemas removal;
    for (const auto& schema : table_.schemas | std::views::reverse) {
      auto fields = iceberg::index_by_id(schema->fields);
      if (is_unused(schema) && std::ranges::all_of(fields, is_carried_on)) removal.ids.push_back(schema->id);
      later = std::move(fields);
    }
    describe(std::ssize(removal.ids), "schema", "prune", "pruned");
    if (!removal.ids.empty()) expiry_.change.updates.emplace_back(std::move(removal));
  }

  const TableMetadata& table_;
  const Policy& policy_;
  Instant now_;
  decltype(TableMetadata::refs) refs_;  // As they will be.
  std::set<std::string> own_tags_;
  std::unordered_set<int64_t> kept_;
  std::unordered_set<int64_t> on_a_branch_;
  Expiry expiry_;
  int64_t tags_added_ = 0;
  int64_t refs_removed_ = 0;
};

Result<> strike_used_specs(const catalog::Table& table, const Snapshot& snapshot,
                           std::vector<int32_t>& spec_ids) {
  for (const iceberg::ManifestFile& manifest :
       CALVE_TRY(iceberg::read_manifest_list(*table.store, snapshot))) {
    std::erase(spec_ids, manifest.spec_id);
  }
  return {};
}

}  // namespace

Expiry Expiry::plan(const TableMetadata& table, const Policy& policy, Instant now) {
  return policy.why_all_is_kept.empty() ? Planner(table, policy, now).plan() : Expiry{};
}

Result<std::string> expire(const catalog::Table& table, const Options& options, Environment environment) {
  const std::string& uuid = table.metadata->uuid;
  bool prunes_schemas = true;
  for (int attempts = 1;; ++attempts) {
    const catalog::Table latest = CALVE_TRY(table::load_same_table(environment.catalog, table.name, uuid));
    CALVE_TRY(check_not_rolled_back(latest));
    if (table::has_lost_progress(*latest.metadata)) return "";
    Policy policy = CALVE_TRY(Policy::of(options, *latest.metadata));
    policy.prunes_schemas = prunes_schemas;
    const Expiry expiry = Expiry::plan(*latest.metadata, policy, environment.clock.now());
    if (expiry.is_empty()) return "";
    // The record comes first, so that no crash forgets the files. If the commit then fails it does no harm:
    // deletion spares whatever the table or a later record still names.
    if (expiry.disposal != control::Disposal{}) {
      CALVE_TRY(environment.control.add_disposal(uuid, expiry.disposal, environment.clock.now(),
                                                 environment.random));
    }
    const Result<catalog::Table> committed = environment.catalog.commit(table.name, expiry.change);
    if (committed) return expiry.done;
    // A REST catalog built on Iceberg 1.8 or older cannot remove schemas.
    if (committed.error().kind == ErrorKind::invalid && std::exchange(prunes_schemas, false)) continue;
    if (committed.error().kind != ErrorKind::conflict || attempts >= attempts_max)
      return std::unexpected(committed.error());
  }
}

Result<std::vector<int32_t>> find_unused_specs(const catalog::Table& table, const Inventory& inventory) {
  const TableMetadata& metadata = *table.metadata;
  std::vector<int32_t> unused;
  // Files on their way from another table name their spec only there.
  if (table::feeder_of(metadata) || metadata.current_snapshot() == nullptr) return unused;
  // The highest id stays so that it is never given out again, and the empty spec for deletes of all
  // partitions.
  const int32_t highest = std::ranges::max(metadata.specs, {}, &iceberg::PartitionSpec::id).id;
  for (const iceberg::PartitionSpec& spec : metadata.specs) {
    if (spec.id != metadata.default_spec_id && spec.id != highest && !spec.fields.empty() &&
        !std::ranges::contains(inventory.manifests(), spec.id, &iceberg::ManifestFile::spec_id)) {
      unused.push_back(spec.id);
    }
  }
  for (const auto& snapshot : metadata.snapshots) {
    if (!unused.empty()) CALVE_TRY(strike_used_specs(table, *snapshot, unused));
  }
  return unused;
}

// This moves main, so a batch that was built with one of the specs has to look at the table again.
Result<std::string> prune_specs(const catalog::Table& table, std::vector<int32_t> spec_ids,
                                Environment environment) {
  iceberg::TableChange removal{{iceberg::AssertDefaultSpecId{table.metadata->default_spec_id}},
                               {iceberg::RemovePartitionSpecs{spec_ids}}};
  for (const auto& [name, ref] : table.metadata->refs) {
    if (ref.is_branch && name != iceberg::main_branch) {
      removal.requirements.emplace_back(iceberg::AssertRefSnapshotId{name, ref.snapshot_id});
    }
  }
  table::Commit commit{.files = {.is_rewrite = true}, .extras = [&](int64_t) { return removal; }};
  commit.precondition = [&](const catalog::Table& now) -> Result<bool> {
    std::vector<int32_t> unused = spec_ids;
    for (const auto& snapshot : now.metadata->snapshots) {
      if (snapshot->sequence_number <= table.metadata->last_sequence_number) continue;
      CALVE_TRY(table::unless_overtaken(environment.catalog, now, strike_used_specs(now, *snapshot, unused)));
    }
    return unused == spec_ids;
  };
  const bool applied = CALVE_TRY(PatientCommitter(table, std::move(commit), environment).run());
  return applied ? "pruned " + format_count(std::ssize(spec_ids), "partition spec") : "";
}

}  // namespace calve::maintain
