#include "maintain/survey.h"

#include "base/units.h"
#include "delta/log.h"
#include "delta/pin.h"
#include "maintain/commit.h"
#include "maintain/deletion.h"
#include "maintain/expiry.h"
#include "maintain/file_gauges.h"
#include "maintain/layout.h"
#include "maintain/orphans.h"
#include "maintain/rewrite.h"
#include "table/sorting.h"

namespace calve::maintain {
namespace {

// Small manifests of one kind that make a rewrite due: under a writer that does not merge them, and once it
// stops.
constexpr int64_t manifests_while_busy = 128;
constexpr int64_t manifests_when_quiet = 4;

std::string describe(std::span<const Group> groups) {
  int64_t files = 0;
  int64_t bytes = 0;
  for (const Group& group : groups) {
    files += std::ssize(group.files);
    bytes += total_bytes(group.files);
  }
  return fmt::format("{} ({})", format_count(files, "file"), format_bytes(bytes));
}

Chore chore_for(std::string description, const std::shared_ptr<Rewrite>& rewrite) {
  return {std::move(description), [rewrite](const std::stop_token& stop) { return rewrite->write(stop); },
          [rewrite] { return rewrite->commit(); }};
}

std::set<iceberg::FieldId> columns_with_ages(const iceberg::Schema& schema, const Options& options) {
  std::set<iceberg::FieldId> columns;
  for (const auto& limit :
       {options.retention, options.archive ? std::optional(options.archive->limit) : std::nullopt}) {
    if (const auto name = limit ? schema.resolve(limit->column) : std::nullopt)
      columns.insert(schema.find(*name)->id);
  }
  return columns;
}

}  // namespace

std::optional<Chore> plan_expiry(const catalog::Table& table, const Options& options, const Policy& policy,
                                 bool is_requested, Environment environment) {
  const Expiry expiry = Expiry::plan(*table.metadata, policy, environment.clock.now());
  if (expiry.is_empty() || (!is_requested && !expiry.is_worth_a_commit)) return std::nullopt;
  return Chore{.description = expiry.to_do,
               .finish = [table, &options, environment] { return expire(table, options, environment); },
               .task = Task::expiry};
}

Survey::Survey(catalog::Table table, const Options& options, Policy policy, std::optional<Request> request,
               Memory& memory, Environment environment)
    : table_(std::move(table)),
      options_(options),
      policy_(std::move(policy)),
      request_(request),
      memory_(memory),
      environment_(environment),
      now_(environment.clock.now()),
      claimed_files_(memory.unreadable.set_aside(environment.clock.uptime())) {
  if (!request) return;
  for (const LiveFile entry : memory.inventory.data_files()) {
    if (entry->data_sequence_number > memory.requested_at_sequence)
      claimed_files_.insert(entry->file.location);
  }
}

Result<Survey> Survey::of(catalog::Table table, const Options& options, std::optional<Request> request,
                          Memory& memory, Environment environment) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  Policy policy = CALVE_TRY(Policy::of(options, metadata));
  if (request && !memory.requested_at) {
    memory.requested_at = environment.clock.now();
    memory.requested_at_sequence = metadata.last_sequence_number;
  }
  if (request || options.runs_in_background) {
    memory.inventory.keep_metrics_of(columns_with_ages(metadata.schema(), options));
    CALVE_TRY(table::unless_overtaken(environment.catalog, table, memory.inventory.refresh(table)));
    memory.unreadable.forget_those_gone(memory.inventory);
    measure_files(table, memory.inventory);
  }
  CALVE_TRY(check_not_rolled_back(table));
  CALVE_TRY(in_context("the table was rolled back",
                       check_archived_rows_are_gone(metadata, metadata.current_snapshot())));
  return Survey(std::move(table), options, std::move(policy), request, memory, environment);
}

Survey::Planned Survey::plan(Task task) {
  if (!request_ && !options_.runs_in_background && task != Task::layout) return std::nullopt;
  switch (task) {
    case Task::table: return std::nullopt;
    case Task::layout: return plan_layout();
    case Task::archive: return plan_archive();
    case Task::retention: return options_.retention ? plan_cut(task, *options_.retention) : std::nullopt;
    case Task::compaction: return plan_compaction();
    case Task::manifests: return plan_manifests();
    case Task::expiry: return plan_expiry(table_, options_, policy_, request_.has_value(), environment_);
    case Task::specs: return plan_specs();
    case Task::delta: return plan_delta();
    case Task::orphans: return plan_orphans();
    case Task::deletion: return plan_deletion();
  }
  std::unreachable();
}

// A partition is also quiet when it has had no part in all the history that is left.
int64_t Survey::quiet_through() const {
  if (request_) return memory_.requested_at_sequence;
  const iceberg::Snapshot* head = table_.metadata->current_snapshot();
  if (head == nullptr) return 0;
  const std::vector<const iceberg::Snapshot*> line = table_.metadata->ancestry(head->id);
  const auto quiet = std::ranges::find_if(
      line, [&](const auto* snapshot) { return snapshot->timestamp + policy_.quiet_after <= now_; });
  return quiet == line.end() ? line.back()->sequence_number - 1 : (*quiet)->sequence_number;
}

Survey::Planned Survey::plan_layout() {
  if (memory_.laid_out_schema_id == table_.metadata->current_schema_id) return std::nullopt;
  LayoutChange layout = CALVE_TRY(maintain::plan_layout(*table_.metadata, options_));
  if (!layout.change.updates.empty()) {
    table_.metadata = std::make_shared<const iceberg::TableMetadata>(
        CALVE_TRY(iceberg::apply(*table_.metadata, layout.change, now_)));
    policy_.target_file_bytes = target_file_bytes(*table_.metadata);
    return Chore{.description = "update " + layout.subject,
                 .finish = [layout, &catalog = environment_.catalog, name = table_.name] {
                   return catalog.commit(name, layout.change).transform([&](auto&&) {
                     return "updated " + layout.subject;
                   });
                 }};
  }
  if (memory_.inventory.data_files().empty()) return std::nullopt;  // Its columns may be yet to come.
  CALVE_TRY(check_layout_columns(*table_.metadata, options_));
  memory_.laid_out_schema_id = table_.metadata->current_schema_id;
  return std::nullopt;
}

Survey::Planned Survey::plan_archive() {
  // Whatever the configuration says now, rows that have left the table must arrive.
  if (auto handover = CALVE_TRY(memory_.handover.pending(table_, environment_.catalog))) {
    std::string where = format_as(handover->archive.name);
    if (const int64_t missed = handover->number - handover->received - 1; missed > 0)
      where += fmt::format(", which has lost the rows of {}", format_count(missed, "earlier move"));
    const auto finish = [where, table = table_, environment = environment_] -> Result<std::string> {
      const int64_t added = CALVE_TRY(deliver(table, environment));
      return fmt::format("added {} to {}", format_count(added, "file"), where);
    };
    const std::string files = format_count(std::ssize(handover->files), "file");
    return Chore{.description = fmt::format("add {} to {}", files, where), .finish = finish};
  }
  if (!options_.archive) return std::nullopt;
  CALVE_TRY(check_archive_name(table_, *options_.archive, environment_.catalog));
  return plan_cut(Task::archive, options_.archive->limit);
}

Survey::Planned Survey::plan_cut(Task task, const AgeLimit& limit) {
  if (!policy_.may_drop_rows) {
    return fail(
        ErrorKind::invalid,
        "'{}' would take rows out of the table; set 'delete: true' under its 'maintenance' to allow that",
        task);
  }
  if (memory_.inventory.data_files().empty()) return std::nullopt;
  Cut cut = CALVE_TRY(
      Cut::of(format_as(task), limit, table_.metadata->schema(), memory_.requested_at.value_or(now_)));
  if (request_) cut.overdue_before = cut.before;
  const bool archives = task == Task::archive;
  auto& planner = archives ? memory_.archive : memory_.retention;
  std::vector<Group> groups = CALVE_TRY(table::unless_overtaken(
      environment_.catalog, table_,
      planner.plan(table_, memory_.inventory, cut, claimed_files_, policy_.target_file_bytes)));
  if (groups.empty()) return std::nullopt;

  for (const Group& group : groups) {
    for (const LiveFile entry : group.files) claimed_files_.insert(entry->file.location);
  }
  rewrites_files_ = true;
  const Rewrite::Purpose purpose{cut, archives ? options_.archive : std::nullopt, policy_.target_file_bytes};
  return chore_for(fmt::format("{} the rows older than {} in {}", archives ? "move" : "drop",
                               format_duration(limit.age), describe(groups)),
                   std::make_shared<Rewrite>(table_, memory_.inventory, groups, purpose, environment_));
}

Survey::Planned Survey::plan_compaction() {
  const std::vector<Group> groups = maintain::plan_compaction(
      memory_.inventory, {.target_bytes = policy_.target_file_bytes,
                          .quiet_through = quiet_through(),
                          .is_requested = request_.has_value(),
                          .lays_out_old_data = request_ && request_->lays_out_old_data,
                          .spec_id = table_.metadata->default_spec_id,
                          .sort_order_id = table_.metadata->sort_order().id,
                          .sorted_after = table::sorted_after(*table_.metadata),
                          .excluded = claimed_files_,
                          .to_try = memory_.unreadable.to_try(environment_.clock.uptime())});
  const auto rewrite =
      std::make_shared<Rewrite>(table_, memory_.inventory, groups,
                                Rewrite::Purpose{.target_bytes = policy_.target_file_bytes}, environment_);
  if (rewrite->is_empty()) return std::nullopt;
  rewrites_files_ = true;
  return chore_for(
      groups.empty() ? "remove delete files that apply to nothing" : "rewrite " + describe(groups), rewrite);
}

Survey::Planned Survey::plan_manifests() {
  const iceberg::Snapshot* head = table_.metadata->current_snapshot();
  if (head == nullptr || rewrites_files_) return std::nullopt;  // That changes the manifests anyway.
  iceberg::MergePolicy policy = iceberg::MergePolicy::of(*table_.metadata);
  policy.enabled = policy.takes_all = true;
  policy.min_count = request_                                   ? 2
                     : head->sequence_number <= quiet_through() ? manifests_when_quiet
                                                                : manifests_while_busy;
  int64_t count = 0;
  const auto merges = iceberg::plan_merges(memory_.inventory.manifests(), policy);
  for (const auto& inputs : merges) count += std::ssize(inputs);
  if (merges.empty()) return std::nullopt;

  const std::string what = fmt::format("{} into {}", format_count(count, "manifest"), merges.size());
  return Chore{.description = "merge " + what,
               .finish = [=, table = table_, environment = environment_] -> Result<std::string> {
                 PatientCommitter committer(table, {.files = {.is_rewrite = true, .merge_policy = policy}},
                                            environment);
                 return CALVE_TRY(committer.run()) ? "merged " + what : "";
               }};
}

Survey::Planned Survey::plan_specs() {
  if (!may_delete()) return std::nullopt;
  const std::vector<int32_t> unused = CALVE_TRY(
      table::unless_overtaken(environment_.catalog, table_, find_unused_specs(table_, memory_.inventory)));
  if (unused.empty()) return std::nullopt;
  return Chore{.description = "prune " + format_count(std::ssize(unused), "partition spec"),
               .finish = [unused, table = table_, environment = environment_] {
                 return prune_specs(table, unused, environment);
               }};
}

// Publishing is not a chore, as it must not wait behind one. This only tidies up once it has been given up.
Survey::Planned Survey::plan_delta() {
  const iceberg::Snapshot* pinned = delta::pinned_snapshot(*table_.metadata);
  if (policy_.publishes_delta || pinned == nullptr || CALVE_TRY(delta::has_log(table_))) return std::nullopt;
  const std::string tag(delta::pin_tag);
  const iceberg::TableChange removal{{iceberg::AssertRefSnapshotId{tag, pinned->id}},
                                     {iceberg::RemoveSnapshotRef{tag}}};
  return Chore{
      .description = "remove the tag " + tag,
      .finish = [=, &catalog = environment_.catalog, name = table_.name] {
        return catalog.commit(name, removal).transform([&](auto&&) { return "removed the tag " + tag; });
      }};
}

Survey::Planned Survey::plan_orphans() {
  // Otherwise every batch could be refused before its time to commit has come.
  if (!request_) policy_.orphan_age = std::max(policy_.orphan_age, 3 * options_.freshness.value_or(0s));
  const Duration interval = request_ ? Duration::max() : std::max<Duration>(policy_.orphan_age / 3, 10s);
  if (!may_delete() || table_.metadata->current_snapshot() == nullptr ||
      (memory_.orphans_sought_at && now_ - *memory_.orphans_sought_at < interval)) {
    return std::nullopt;
  }
  const auto found = std::make_shared<Orphans>();
  const auto seek = [found, table = table_, &options = options_, policy = policy_,
                     environment = environment_](const std::stop_token& stop) {
    return find_orphans(table, options, policy, environment, stop).transform([&](Orphans orphans) {
      *found = std::move(orphans);
    });
  };
  const auto dispose = [found, table = table_, &memory = memory_, environment = environment_] {
    Result<std::string> done = dispose_of(table, *found, environment);
    if (done) memory.orphans_sought_at = environment.clock.now();
    return done;
  };
  const auto look_closer = [=] {
    return seek({}).transform([&] {
      return found->locations.empty() ? ""
                                      : "dispose of " + format_count(std::ssize(found->locations), "orphan");
    });
  };
  return Chore{"look for orphans", seek, dispose, look_closer};
}

Survey::Planned Survey::plan_deletion() {
  if (!may_delete()) return std::nullopt;
  const auto records = CALVE_TRY(environment_.control.disposals(table_.metadata->uuid));
  // Each run reads all the table's manifests, so it waits for a good many disposals.
  if (records.empty() || now_ - records.front().time < (request_ ? policy_.grace : policy_.grace * 5 / 4))
    return std::nullopt;
  const auto done = std::make_shared<std::string>();
  const auto labour = [done, table = table_, &options = options_,
                       environment = environment_](const std::stop_token& stop) {
    return delete_disposed_files(table, options, environment, stop).transform([&](std::string text) {
      *done = std::move(text);
    });
  };
  return Chore{"delete the files whose grace period is over", labour,
               [done] -> Result<std::string> { return *done; }};
}

}  // namespace calve::maintain
