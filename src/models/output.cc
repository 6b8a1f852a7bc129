#include "models/output.h"

#include <arrow/api.h>

#include "base/ranges.h"
#include "base/text.h"
#include "table/arrow_schema.h"
#include "table/columns.h"
#include "table/committer.h"
#include "table/conform.h"
#include "table/data_writer.h"
#include "table/parquet_names.h"
#include "table/scan_cursor.h"
#include "table/witness.h"
#include "upsert/deletes.h"

namespace calve::models {
namespace {

using iceberg::Field;

constexpr int attempts_max = 12;

Result<int64_t> last_refresh(const catalog::Table& table) {
  return CALVE_TRY(read_state(*table.metadata)).value_or(State{}).sequence;
}

}  // namespace

Result<iceberg::TableChange> plan_reshaping(const iceberg::TableMetadata& table, const Options& options,
                                            const std::vector<Field>& fields) {
  iceberg::Schema schema{.fields = table::inherit_ids(fields, table.schema().fields)};
  if (const std::optional<State> state = CALVE_TRY(read_state(table))) {
    for (const Field& field : table.schema().fields) {
      if (!std::ranges::contains(state->columns, field.name) && !schema.resolve(field.name))
        schema.fields.push_back(field);
    }
  }
  std::optional<std::vector<iceberg::PartitionTerm>> terms = options.partition_by;
  for (iceberg::PartitionTerm& term : terms ? std::span(*terms) : std::span<iceberg::PartitionTerm>()) {
    const std::optional<std::string> name = schema.resolve(term.column);
    if (!name) {
      return fail(ErrorKind::invalid,
                  "partition_by names '{}', which the SQL does not give; did you mean '{}'?", term.column,
                  schema.nearest_name(term.column));
    }
    term.column = *name;
  }
  for (const iceberg::PartitionField& field : table.spec().fields) {
    const std::string name = table.schema().full_name(field.source_id);
    if (table.snapshots.empty() || schema.find(field.source_id) != nullptr || !schema.resolve(name)) continue;
    return fail(ErrorKind::invalid,
                "it is partitioned by '{}', whose type the SQL changes; drop the table to have it made again",
                name);
  }
  const auto parquet_names = CALVE_TRY(table::parquet_names_after(table, schema.fields));
  iceberg::TableChange change = CALVE_TRY(iceberg::evolve(table, std::move(schema.fields), terms));
  if (parquet_names && !change.updates.empty()) {
    change.updates.emplace_back(
        iceberg::SetProperties{{{std::string(table::parquet_names_property), *parquet_names}}});
  }
  return change;
}

Result<Output> Output::open(catalog::Table table, const Options& options, const std::vector<Field>& fields,
                            Environment environment) {
  Output output(std::move(table), std::move(environment));
  const iceberg::TableMetadata& metadata = *output.table_.metadata;
  output.shaped_ = output.table_;
  output.reshaping_ = CALVE_TRY(plan_reshaping(metadata, options, fields));
  if (output.reshapes()) {
    output.shaped_.metadata = std::make_shared<const iceberg::TableMetadata>(
        CALVE_TRY(iceberg::apply(metadata, output.reshaping_, output.environment_.clock.now())));
  }
  add_all(output.names_, fields | std::views::transform(&Field::name));
  return output;
}

Result<> Output::write(sql::Workspace& workspace, const std::string& query) {
  const iceberg::TableMetadata& metadata = *shaped_.metadata;
  table::DataWriter writer(shaped_, metadata.default_spec_id, environment_.clock, environment_.random);
  CALVE_TRY(workspace.read(query, [&](std::vector<Field> fields, const arrow::RecordBatch& rows) -> Result<> {
    if (rows.num_rows() == 0) return {};
    for (auto [field, name] : std::views::zip(fields, names_)) field.name = name;
    const auto named = arrow::RecordBatch::Make(table::to_arrow(fields), rows.num_rows(), rows.column_data());
    return writer.write(std::array{CALVE_TRY(table::conform(*named, metadata.schema().fields))});
  }));
  written_ = CALVE_TRY(writer.close());
  return {};
}

int64_t Output::rows_written() const {
  return std::ranges::fold_left(written_ | std::views::transform(&iceberg::DataFile::record_count), 0L,
                                std::plus());
}

Result<table::PositionsByFile> Output::find_replaced(const catalog::Table& table) const {
  const auto& [workspace, patch] = *patching_;
  const std::vector<Field>& all = shaped_.metadata->schema().fields;
  std::vector<table::Predicate> filters;
  filters.reserve(patch.spans.size());
  for (const auto& [column, spans] : patch.spans) filters.push_back(spans.to_predicate(all[column]));
  std::vector<Field> fields;
  fields.reserve(patch.columns.size() + 2);
  for (const size_t column : patch.columns) fields.push_back(all[column]);
  const auto cursor = CALVE_TRY(table::ScanCursor::open(table::Version::current(table), fields,
                                                        table::Predicate::all(std::move(filters))));

  for (const char* name : {"calve: task", "calve: position"})
    fields.push_back({.name = name, .type = {iceberg::TypeId::int64}});
  const sql::Feeds::Feed old(
      workspace->feeds(), fields, [&](bool) -> Result<std::shared_ptr<arrow::RecordBatch>> {
        std::optional<table::ScanBatch> rows = CALVE_TRY(cursor->next());
        if (!rows) return nullptr;
        std::vector tasks(rows->positions.size(), static_cast<int64_t>(cursor->task_index()));
        return table::with_labels(*table::with_labels(*rows->batch, std::move(tasks)),
                                  std::move(rows->positions));
      });
  table::PositionsByFile replaced;
  const Result<> read =
      workspace->read(fmt::format("select old.task, old.place from {} as old({}, task, place) {}",
                                  old.relation(), key_names(patch.columns.size()), patch.join),
                      [&](const std::vector<Field>&, const arrow::RecordBatch& rows) -> Result<> {
                        const auto& tasks = static_cast<const arrow::Int64Array&>(*rows.columns()[0]);
                        const auto& places = static_cast<const arrow::Int64Array&>(*rows.columns()[1]);
                        for (int64_t row = 0; row < rows.num_rows(); ++row) {
                          replaced[cursor->tasks()[tasks.Value(row)].file.location].add(
                              static_cast<uint64_t>(places.Value(row)));
                        }
                        return {};
                      });
  CALVE_TRY(old.status());
  CALVE_TRY(read);
  return replaced;
}

Result<iceberg::FileChanges> Output::plan_removals(const catalog::Table& table, int64_t& row_count) const {
  if (!replaces_all_ && !patching_) return iceberg::FileChanges{};
  table::Inventory inventory;
  CALVE_TRY(inventory.refresh(table));
  if (replaces_all_) return iceberg::FileChanges{.removed = inventory.all_files()};
  const table::PositionsByFile replaced = CALVE_TRY(find_replaced(table));
  for (const iceberg::Positions& rows : replaced | std::views::values)
    row_count -= static_cast<int64_t>(rows.cardinality());
  return upsert::write_removals(table, replaced, inventory,
                                {environment_.catalog, environment_.clock, environment_.random});
}

// Compaction may move the old rows at any time, so each attempt finds them anew. The new files serve them
// all.
Result<> Output::commit(State state, std::optional<Instant> complete_through) {
  const std::string& uuid = table_.metadata->uuid;
  state.columns = names_;
  for (int attempts = 0; attempts < attempts_max; ++attempts) {
    const catalog::Table table = CALVE_TRY(table::load_same_table(environment_.catalog, table_.name, uuid));
    // A patch is right only for the rows that it was planned for.
    const auto stored = CALVE_TRY(read_state(*table.metadata));
    if (CALVE_TRY(last_refresh(table)) != CALVE_TRY(last_refresh(table_)) ||
        (!replaces_all_ && !CALVE_TRY(still_holds(stored.value_or(State{}), *table.metadata))))
      break;
    const table::Progress progress = CALVE_TRY(table::read_progress(*table.metadata));
    table::Outcomes counts{.rows = rows_written() + (replaces_all_ ? 0 : progress.outcomes().rows)};
    iceberg::FileChanges removals =
        CALVE_TRY(table::unless_overtaken(environment_.catalog, table, plan_removals(table, counts.rows)));
    table::Commit commit{
        .table_uuid = uuid,
        .files = std::move(removals),
        .restart =
            table::Restart{progress.sequence, {{"model", {.partitions = {{0, {.outcomes = counts}}}}}}},
        .accepts_any_history = replaces_all_,
        .precondition =
            [&](const catalog::Table& base) { return table::head_of(base) == table::head_of(table); },
        .extras =
            [&](int64_t sequence) {
              state.sequence = sequence;
              iceberg::TableChange change =
                  environment_.bars_rollback ? table::mark_migration(sequence) : iceberg::TableChange{};
              change.updates.emplace_back(
                  iceberg::SetProperties{{{std::string(state_property), to_json(state)}}});
              return change;
            },
        .reshaping = reshaping_};
    add_all(commit.files.added, written_);
    commit.files.is_rewrite = commit.files.added.empty() && commit.files.removed.empty();
    if (complete_through) commit.marks.push_back(std::make_shared<const table::Mark>(*complete_through));
    for (const InputState& input : state.inputs) {
      if (input.snapshot_id)
        commit.summary[fmt::format("calve.input.{}", input.table)] = fmt::to_string(*input.snapshot_id);
    }

    table::Committer committer(environment_.catalog, table_.name, std::move(commit), environment_.clock,
                               environment_.random);
    const table::CommitOutcome outcome = CALVE_TRY(committer.run_patiently()).outcome;
    if (outcome == table::CommitOutcome::applied) return {};
    if (outcome == table::CommitOutcome::too_late) break;
  }
  return fail(ErrorKind::conflict, "another writer changed the table during its refresh");
}

}  // namespace calve::models
