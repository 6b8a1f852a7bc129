#include "service/erasing.h"

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/memory_guard.h"
#include "base/text.h"
#include "maintain/purge.h"
#include "operations/erasure.h"
#include "service/audit.h"
#include "service/derived.h"
#include "service/governance_section.h"
#include "service/publication.h"
#include "service/routes.h"
#include "service/status.h"
#include "service/upkeep.h"

namespace calve::service {
namespace {

class Eraser {
 public:
  Eraser(const Config& config, const Warehouse& warehouse, bool is_dry_run)
      : config_(config), warehouse_(warehouse), is_dry_run_(is_dry_run) {}

  Result<EraseReport> run(operations::ErasureScope first_scope, operations::Condition condition) {
    operations::Erasure erasure(std::move(first_scope), std::move(condition), warehouse_.services(),
                                rewrite_bytes_for(config_.memory_limit) * 2);
    for (const auto& [table, uuid, rows] : CALVE_TRY(is_dry_run_ ? erasure.count() : erasure.carry_out())) {
      report_.tables.push_back({table, rows});
      uuids_[table] = uuid;
    }
    const operations::ErasureScope& scope = erasure.scope();
    report_.leftovers = scope.leftovers;
    compute_again(scope.models);
    for (EraseReport::Entry& entry : report_.tables)
      CALVE_TRY(in_context(format_as(entry.table), purge(entry)));

    CALVE_TRY(note_dropped_tables());
    for (const std::string& topic : topics_of({.sources = scope.sources})) {
      report_.leftovers.push_back(fmt::format(
          "the topic {}, until its retention; records that no table has read yet will still become rows",
          topic));
    }
    report_.leftovers.emplace_back(
        is_in_bucket(config_.warehouse)
            ? "old versions and replicas of the deleted objects, if the bucket keeps any"
            : "backups and snapshots of the warehouse's folder");
    return std::move(report_);
  }

 private:
  void leave(const catalog::TableName& table, std::string_view what) {
    report_.leftovers.push_back(fmt::format("{}: {}", table, what));
  }

  Result<> note_dropped_tables() {
    if (!warehouse_.directory()) return {};
    const size_t count = CALVE_TRY(warehouse_.directory()->dropped_tables()).size();
    if (count == 0) return {};
    report_.leftovers.push_back(
        fmt::format("{}, which `calve undrop` lists; bring back any that may have copies, and erase again",
                    format_count(static_cast<int64_t>(count), "dropped table")));
    return {};
  }

  void compute_again(std::span<const catalog::TableName> names) {
    for (const catalog::TableName& name : names) {
      if (find_model(config_, name) == nullptr)
        leave(name, "a model that this configuration lacks; erase again with its file");
    }
    for (const auto& model : config_.models) {
      if (!std::ranges::contains(names, model->options.name)) continue;
      const Result<Rebuilt> rebuilt =
          is_dry_run_ ? Rebuilt{} : rebuild_model(*model, config_, warehouse_, /*bars_rollback=*/true);
      if (rebuilt) report_.tables.push_back({model->options.name});
      if (!rebuilt)
        leave(model->options.name, "a model that could not be computed again: " + rebuilt.error().message);
    }
  }

  // A log's entries have the bounds of its files. The first cut leaves a checkpoint that still names the
  // files removed, and the second one that does not.
  Result<maintain::DeltaLog> cut_logs(const catalog::Table& table, maintain::Environment environment) {
    const maintain::Options options = CALVE_TRY(maintain::keeping_nothing(table));
    Result<std::string> published = publish_now(warehouse_, options);
    CALVE_TRY(maintain::forget_removed_files(table, environment));
    if (published) published = publish_now(warehouse_, options);
    if (published) return maintain::DeltaLog::current;
    if (published.error().is_transient()) return std::unexpected(published.error());
    leave(table.name, "its Delta log, and the files that it names: " + published.error().message);
    return maintain::DeltaLog::stopped;
  }

  Result<> purge(EraseReport::Entry& entry) {
    const maintain::Environment environment = warehouse_.environment(0);
    // What follows goes by the stored settings, which a worker may not yet have given a table that it
    // publishes. Any failure recurs there.
    if (!is_dry_run_) std::ignore = publish_now(warehouse_, upkeep_for(entry.table, config_.maintained));
    // Another table that has taken the name must keep its history.
    const auto uuid = uuids_.find(entry.table);
    const catalog::Table table = CALVE_TRY(
        uuid == uuids_.end() ? warehouse_.catalog().load(entry.table)
                             : table::load_same_table(warehouse_.catalog(), entry.table, uuid->second));
    const auto carry_out = [&](maintain::DeltaLog log) {
      return maintain::purge_history(table, log, environment);
    };
    const maintain::Purged purged = CALVE_TRY(is_dry_run_ ? maintain::plan_purge(table)
                                                          : cut_logs(table, environment).and_then(carry_out));
    entry.snapshots = purged.snapshots;
    entry.tags = purged.tags;
    for (const std::string& leftover : purged.leftovers) leave(entry.table, leftover);
    return {};
  }

  const Config& config_;
  const Warehouse& warehouse_;
  bool is_dry_run_;
  EraseReport report_;
  std::map<catalog::TableName, std::string> uuids_;  // Of the tables that were cleared.
};

}  // namespace

Result<EraseReport> erase(const Config& config, const EraseRequest& request) {
  const Warehouse warehouse = CALVE_TRY(Warehouse::open_original(config));
  const MemoryGuard memory_guard(config.memory_limit);
  std::vector<catalog::TableName> named;
  named.reserve(request.tables.size());
  for (const std::string& table : request.tables)
    named.push_back(CALVE_TRY(find_table(config, warehouse, table)).options.name);
  operations::Condition condition =
      CALVE_TRY(operations::Condition::parse(request.condition, config.sandbox));
  const operations::ErasureScope scope = CALVE_TRY(operations::ErasureScope::of(warehouse.catalog(), named));
  Eraser eraser(config, warehouse, request.is_dry_run);
  if (request.is_dry_run) return eraser.run(scope, std::move(condition));

  const std::string hash = to_hex(
      crypto::hmac_sha256(CALVE_TRY(ingest::Erased::secret(warehouse.control())), trim(request.condition)));
  AuditEvent event{local_actor(), "command", "erase", {}, "hmac-sha256:" + hash, "begun"};
  for (const catalog::TableName& name : named) event.tables.insert(format_as(name));
  Auditor auditor(config.audit.value_or(usual_audit_table()), warehouse);
  auditor.note(event);
  CALVE_TRY(auditor.flush());

  Result<EraseReport> report = eraser.run(scope, std::move(condition));
  event.outcome = report ? "ok" : "failed";
  int64_t rows = 0;
  for (const EraseReport::Entry& entry : report.value_or(EraseReport{}).tables) {
    event.tables.insert(format_as(entry.table));
    rows += entry.rows.value_or(0);
  }
  auditor.note(event, rows);
  const Result<> audited = auditor.flush();
  if (!report && report.error().kind != ErrorKind::invalid)
    report.error().message += ". Run the same command again to finish";
  if (!report) return report;
  CALVE_TRY(audited);
  report->hash = hash;
  return report;
}

}  // namespace calve::service
