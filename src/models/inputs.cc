#include "models/inputs.h"

#include <roaring/roaring64map.hh>

#include "base/encoding.h"
#include "base/log.h"
#include "base/ranges.h"
#include "base/text.h"
#include "iceberg/schema_json.h"
#include "sql/row_sql.h"
#include "table/committer.h"

namespace calve::models {
namespace {

constexpr std::chrono::milliseconds pin_age_max = std::chrono::days(7);
// Below this, any way is quick, and a patch at least leaves the other rows' files alone.
constexpr int64_t rows_few = 10'000;

int64_t total_rows(const iceberg::TableMetadata& table) {
  const iceberg::Snapshot* head = table.current_snapshot();
  if (head == nullptr) return 0;
  const auto total = head->summary.find("total-records");
  return total == head->summary.end() ? INT64_MAX : parse_number<int64_t>(total->second).value_or(INT64_MAX);
}

// A new column is null in the old rows, so it matters only if the SQL could have named it.
std::string fingerprint_columns(const iceberg::TableMetadata& table, const std::set<std::string>& words,
                                bool may_read_any) {
  iceberg::Schema read{.fields = table.schema().fields};
  std::erase_if(read.fields,
                [&](const auto& field) { return !may_read_any && !words.contains(fold_case(field.name)); });
  return fmt::format("{:016x}", stable_hash(to_json(read), table::last_migration(table)));
}

}  // namespace

Result<std::vector<Input>> load_inputs(const Model& model, const Environment& environment) {
  const std::set<std::string> words = sql::words_of(model.options.sql.text);
  const bool may_read_any = model.options.trino || sql::reads_unnamed_columns(model.query);
  std::vector<Input> inputs;
  for (const catalog::TableName& name : model.inputs) {
    Result<catalog::Table> loaded = sql::load_named(environment.catalog, name);
    if (!loaded && loaded.error().kind == ErrorKind::not_found) {
      loaded = environment.will_exist(name)
                   ? fail(ErrorKind::not_found, "waiting for the first rows of {}", name)
                   : fail(ErrorKind::invalid, "there is no table '{}'", name);
    }
    catalog::Table table = CALVE_TRY(model.options.sql.here(std::move(loaded)));
    const iceberg::TableMetadata& metadata = *table.metadata;
    InputState state{table.name, metadata.uuid, table::head_of(table),
                     fingerprint_columns(metadata, words, may_read_any)};

    inputs.push_back({name, std::move(table), std::move(state)});
  }
  return inputs;
}

bool has_rows(const Input& input) { return total_rows(*input.table.metadata) > 0; }

bool has_had_rows(const Input& input) {
  const iceberg::TableMetadata& table = *input.table.metadata;
  const auto is_filled = [](const auto& snapshot) {
    const auto total = snapshot->summary.find("total-records");
    return total == snapshot->summary.end() || total->second != "0";
  };
  return std::ranges::any_of(table.snapshots, is_filled) ||
         table::read_progress(table).value_or(table::Progress{}).outcomes().rows > 0;
}

Result<std::optional<Instant>> complete_through(const std::vector<Input>& inputs, Instant loaded_at,
                                                Instant now) {
  std::optional<Instant> earliest = loaded_at;
  for (const Input& input : inputs) {
    const table::Progress progress = CALVE_TRY(table::read_progress(*input.table.metadata, now));
    if (!progress.follows_a_source() && input.state.snapshot_id) continue;
    if (!table::check_history(*input.table.metadata, progress)) return std::nullopt;
    earliest = std::min(earliest, progress.complete_through);
  }
  return earliest;
}

Result<std::optional<std::vector<table::FileTask>>> find_touched(const Input& input,
                                                                 const InputState& earlier) {
  const iceberg::TableMetadata& metadata = *input.table.metadata;
  const iceberg::Snapshot* then =
      earlier.snapshot_id ? metadata.find_snapshot(*earlier.snapshot_id) : nullptr;
  if (earlier.uuid != metadata.uuid || earlier.columns != input.state.columns ||
      (then == nullptr && earlier.snapshot_id))
    return std::nullopt;
  std::vector<table::FileTask> touched;
  for (const table::Step& step : table::join_steps(table::steps_since(metadata, then))) {
    const table::Difference difference = CALVE_TRY(table::difference_of(input.table, step));
    add_all(touched, difference.added);
    add_all(touched, difference.removed);
  }
  int64_t rows = 0;
  for (const table::FileTask& task : touched)
    rows += task.only_rows ? static_cast<int64_t>(task.only_rows->cardinality()) : task.file.record_count;
  if (rows > rows_few && rows >= total_rows(metadata) / 2) return std::nullopt;
  return touched;
}

void pin(const catalog::TableName& model, const std::vector<Input>& inputs, catalog::Catalog& catalog,
         Instant now) {
  const std::string tag = fmt::format("calve-model-{}", model);
  for (const Input& input : inputs) {
    const auto& refs = input.table.metadata->refs;
    const std::optional<iceberg::SnapshotId> id = input.state.snapshot_id;
    if (!id || (refs.contains(tag) && refs.at(tag).snapshot_id == id)) continue;
    // A tag's age counts from its snapshot, which in an idle table is old already.
    const Instant made_at = std::min(now, input.table.metadata->find_snapshot(*id)->timestamp);
    const iceberg::SnapshotRef ref{.snapshot_id = *id,
                                   .is_branch = false,
                                   .max_ref_age_ms = epoch_millis(now + pin_age_max) - epoch_millis(made_at)};
    const Result<catalog::Table> tagged =
        catalog.commit(input.table.name,
                       {{iceberg::AssertTableUuid{input.state.uuid}}, {iceberg::SetSnapshotRef{tag, ref}}});
    if (!tagged) log::debug("{}: cannot tag {}: {}", model, input.table.name, tagged.error().message);
  }
}

}  // namespace calve::models
