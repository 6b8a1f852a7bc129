#include "operations/migration.h"

#include "base/ranges.h"
#include "ingest/table_setup.h"
#include "maintain/archive.h"
#include "maintain/commit.h"
#include "operations/migrated_columns.h"
#include "operations/migration_rows.h"
#include "shape/column_editor.h"
#include "shape/unite.h"
#include "table/own_table.h"
#include "table/provenance.h"
#include "upsert/signature.h"

namespace calve::operations {
namespace {

using shape::child_path;

constexpr int plans_max = 5;
constexpr int last_rounds_max = 100;

void drop_columns(shape::Columns& columns, const MigrationPlan& plan) {
  shape::ColumnEditor editor(columns);
  for (const MigrationPlan::Drop& drop : plan.drops) {
    // Parquet has no struct without fields.
    if (!drop.is_kept && (drop.parent.empty() || editor.fields_at(drop.parent).size() > 1))
      editor.remove(child_path(drop.parent, drop.name));
  }
}

// The target takes the place of the others, and whatever matched them now matches it.
void merge_folded_columns(shape::Columns& columns, const MigrationPlan& plan) {
  shape::ColumnEditor editor(columns);
  for (const MigrationPlan::Fold& fold : plan.folds) {
    if (fold.target() == nullptr) continue;
    const decode::ColumnPath target = child_path(fold.parent, fold.target()->column.field.name);
    const decode::ColumnPath first = child_path(fold.parent, fold.members[0].column.field.name);
    const std::string key = editor.key_of(fold.parent, editor.field_at(first));
    decode::ColumnNote merged = columns.note_at(target);
    merged.role = columns.note_at(first).role;
    for (const MigrationPlan::Fold::Member& member : fold.members) {
      const decode::ColumnPath path = child_path(fold.parent, member.column.field.name);
      const decode::ColumnNote& note = columns.note_at(path);
      add_all(merged.versions, note.versions);
      add_all(merged.aliases, note.aliases);
      add_all(merged.numbers, note.numbers);
      if (path != target) editor.remove(path);
    }
    const decode::ColumnPath& path = editor.rename(target, first.back()) ? first : target;
    merged.key = path.back() == key ? std::nullopt : std::optional(key);
    columns.notes[path] = std::move(merged);
  }
  shape::mark_deprecated(columns);
}

class Migration {
 public:
  Migration(const ingest::TableOptions& options, const MigrationRequest& request,
            maintain::Environment environment)
      : options_(options), request_(request), environment_(environment) {}

  // A `conflict` means that the plan no longer suits the table.
  Result<> attempt() {
    table_ = CALVE_TRY(environment_.catalog.load(options_.name));
    const auto configured = options_.properties.find(immutable_property);
    const bool is_immutable = configured != options_.properties.end()
                                  ? configured->second == "true"
                                  : table_.metadata->flag_property(immutable_property, false);
    if (is_immutable && !request_.dry_run) {
      return fail(
          ErrorKind::needs_decision,
          "the table is immutable, so its rows stay as they came; to migrate it, set 'immutable: false'");
    }
    if (const auto feeder = table::feeder_of(*table_.metadata))
      return fail(ErrorKind::invalid, "its columns must follow those of {}, which feeds it", *feeder);
    shape_ = CALVE_TRY(shape::shape_of(*table_.metadata));
    shape::Options shaping = options_.shaping;
    // It may be run without the configuration that names them.
    const upsert::StoredKeying stored = CALVE_TRY(upsert::stored_keying(*table_.metadata));
    shaping.named_columns.insert(stored.options.key.begin(), stored.options.key.end());
    MigrationPlan plan = CALVE_TRY(MigrationPlan::of(shape_.value, shaping, request_.kept_columns));
    has_archived_ = maintain::has_archived(*table_.metadata);
    if (has_archived_) plan.keep_every_column();
    // A transform fills the columns, whatever schemas did before it.
    if (!CALVE_TRY(table::read_provenance(table_.metadata->properties)).sql.empty()) {
      plan.drops.clear();
      plan.fills.clear();
    }
    CALVE_TRY(survey_rows(table_, plan));
    if (request_.on_plan) request_.on_plan(plan);
    if (request_.dry_run) return {};

    shape::Shape next = shape_;
    drop_columns(next.value, plan);
    if (!CALVE_TRY(reshape(next, [](const catalog::Table&) { return true; }))) return changed_meanwhile();

    CALVE_TRY(add_migrated_columns(environment_.catalog, table_, columns_to_migrate(plan)));
    Reviser reviser({columns_to_migrate(plan), [&](const Batch& rows) { return migrate_rows(rows, plan); },
                     /*purges=*/true, [this](const catalog::Table& now) { return check_unchanged(now); }},
                    environment_);
    next = shape_;
    merge_folded_columns(next.value, plan);
    const Result<> finished = finish(reviser, next);
    files_rewritten += reviser.files_rewritten();
    CALVE_TRY(finished);
    // Within lists, a file's metrics cannot show that a folded column is empty.
    Reviser purger({.purges = true}, environment_);
    CALVE_TRY(purger.run(table_));
    files_rewritten += purger.files_rewritten();
    return {};
  }

  int64_t files_rewritten = 0;

 private:
  static std::unexpected<Error> changed_meanwhile() {
    return fail(ErrorKind::conflict,
                "the table's columns keep changing; run it again, and it goes on from here");
  }

  Result<> check_unchanged(const catalog::Table& now) const {
    if (now.metadata->current_schema_id != table_.metadata->current_schema_id ||
        maintain::has_archived(*now.metadata) != has_archived_)
      return changed_meanwhile();
    if (CALVE_TRY(shape::shape_of(*now.metadata)).value.history != shape_.value.history)
      return changed_meanwhile();
    return {};
  }

  // The emptied columns go only in a version in which no file has a value in them.
  Result<> finish(Reviser& reviser, const shape::Shape& next) {
    const auto is_done = [&](const catalog::Table& now) {
      return reviser.find_due(now).transform([](const auto& due) { return due.empty(); });
    };
    for (int rounds = 0; rounds < last_rounds_max; ++rounds) {
      table_ = CALVE_TRY(reviser.run(
          CALVE_TRY(table::load_same_table(environment_.catalog, table_.name, table_.metadata->uuid))));
      if (CALVE_TRY(reshape(next, is_done))) return {};
    }
    return fail(ErrorKind::unavailable,
                "records in old versions come faster than they can be migrated; run it again later");
  }

  // Adds a snapshot, so that no batch that was written for the old columns can commit after it. False if the
  // table is not ready.
  Result<bool> reshape(const shape::Shape& next,
                       const std::function<Result<bool>(const catalog::Table&)>& is_ready) {
    if (next == shape_) return true;
    iceberg::TableChange change;
    const auto plan_change = [&](const catalog::Table& now) -> Result<bool> {
      if (!check_unchanged(now) || !CALVE_TRY(is_ready(now))) return false;
      change = CALVE_TRY(ingest::plan_columns(*now.metadata, {.name = options_.name}, next));
      return true;
    };
    const auto with_mark = [&](int64_t sequence) {
      change.updates.emplace_back(
          iceberg::SetProperties{{{std::string(table::migration_property), std::to_string(sequence)}}});
      return change;
    };
    if (!CALVE_TRY(maintain::PatientCommitter(table_, {.precondition = plan_change, .extras = with_mark},
                                              environment_)
                       .run())) {
      return false;
    }
    table_ = CALVE_TRY(table::load_same_table(environment_.catalog, table_.name, table_.metadata->uuid));
    shape_ = CALVE_TRY(shape::shape_of(*table_.metadata));
    return true;
  }

  const ingest::TableOptions& options_;
  const MigrationRequest& request_;
  maintain::Environment environment_;
  catalog::Table table_;
  shape::Shape shape_;
  bool has_archived_ = false;  // Its archive has the same columns, and rows that are not migrated.
};

}  // namespace

Result<int64_t> migrate(const ingest::TableOptions& options, const MigrationRequest& request,
                        maintain::Environment environment) {
  Migration migration(options, request, environment);
  for (int plans = 1;; ++plans) {
    const Result<> done = migration.attempt();
    if (done) return migration.files_rewritten;
    if (done.error().kind != ErrorKind::conflict || plans == plans_max) return std::unexpected(done.error());
  }
}

}  // namespace calve::operations
