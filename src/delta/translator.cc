#include "delta/translator.h"

#include "delta/inspection.h"

namespace calve::delta {
namespace {

// Delta's VACUUM deletes whatever the log does not name once it is this old, Iceberg's metadata included.
constexpr const char* vacuum_delay = "interval 10000 days";

std::unexpected<Error> unreadable_file(const Error& error) {
  if (error.kind != ErrorKind::unsupported) return std::unexpected(error);
  return fail(error.kind, "Delta's readers would misread {}; rewrite the table's files with another engine",
              error.message);
}

// In the words of Delta's own history.
const char* operation_of(const Actions& actions, bool is_first) {
  if (is_first) return "CREATE TABLE";
  if (actions.adds.empty() && actions.removes.empty()) return actions.metadata ? "UPDATE SCHEMA" : "WRITE";
  if (!actions.changes_data) return "OPTIMIZE";
  return actions.removes.empty() ? "WRITE" : "MERGE";
}

}  // namespace

Result<Translation> Translator::translate(const catalog::Table& table, const Step& step, const Log& log,
                                          Instant now, Random& random) {
  const std::optional<Origin>& parent = log.head().origin;
  const bool is_settled = parent && parent->id == settled_id_;
  settled_id_.clear();
  if (!parent) *this = {};
  if (!is_settled || !layout_ || layout_->columns.schema().id != step.schema->id) {
    Columns columns = CALVE_TRY(Columns::of(*table.metadata, *step.schema, log.state().metadata));
    Statistics statistics(*table.metadata, columns);
    layout_.emplace(std::move(columns), std::move(statistics));
  }
  const auto describe = [&](const std::string& path, const iceberg::DataFile& file) {
    return log.state().files.contains(path) ? "" : layout_->statistics.of(file);
  };
  CALVE_TRY(follower_.move_to({table, step.snapshot, step.schema}, describe));
  if (!is_settled) {
    follower_.touch_all();
    for (const std::string& path : log.state().files | std::views::keys) follower_.touch(path);
  }
  CALVE_TRY(inspect_new_shapes(table));

  // Times tell which versions a tombstone is for, so they must rise.
  const Instant time =
      std::max(from_epoch_millis(epoch_millis(now)), log.head().time.value_or(Instant()) + 1ms);
  Translation translation{{.info = {.time = time, .engine = "Calve"}, .changes_data = !step.keeps_rows},
                          VectorFile(random, now)};
  Actions& actions = translation.actions;
  compare_files(log.state(), translation);
  describe_table(log, actions, random);
  if (actions.protocol.value_or(log.state().protocol).features.contains(column_mapping))
    CALVE_TRY(check_has_field_ids());
  actions.info.operation = operation_of(actions, !parent);
  actions.info.origin = {random.uuid(),
                         parent ? parent->id : "",
                         table.metadata->uuid,
                         step.snapshot != nullptr ? std::optional(step.snapshot->id) : std::nullopt,
                         step.snapshot != nullptr ? step.snapshot->sequence_number : 0,
                         step.schema->id};
  return translation;
}

void Translator::settle(const Log& log) {
  settled_id_ = log.head().origin.value().id;
  follower_.settle();
}

Result<> Translator::inspect_new_shapes(const catalog::Table& table) {
  for (const auto& [shape, files] : follower_.samples(/*only_touched=*/true)) {
    if (shapes_.contains(shape)) continue;
    bool have_ids = true;
    for (const Follower::File* file : std::set{files.first, files.second}) {
      const Result<bool> has_ids = inspect(table, file->description, layout_.value().columns, evidence_);
      if (!has_ids) return unreadable_file(has_ids.error());
      have_ids &= *has_ids;
    }
    shapes_[shape] = have_ids;
  }
  return {};
}

Result<> Translator::check_has_field_ids() const {
  if (std::ranges::all_of(shapes_ | std::views::values, std::identity())) return {};
  for (const auto& [shape, files] : follower_.samples(/*only_touched=*/false)) {
    if (shapes_.at(shape)) continue;
    return unreadable_file(
        {ErrorKind::unsupported,
         files.first->description.location +
             ": it has no field ids, and columns do not all have the names that they have there"});
  }
  return {};
}

void Translator::compare_files(const State& state, Translation& translation) const {
  Actions& actions = translation.actions;
  const Instant time = actions.info.time.value();
  for (const std::string& path : follower_.touched()) {
    const Follower::File* file = follower_.find(path);
    const auto found = state.files.find(path);
    const Add* published = found == state.files.end() ? nullptr : &found->second;
    if (published != nullptr && file != nullptr && published->digest == file->digest) continue;
    if (published != nullptr)
      actions.removes.push_back({path, published->size_bytes, time, published->vector});
    if (file == nullptr) continue;

    Add add{path, file->description.size_bytes, time,
            published != nullptr ? published->statistics : file->statistics};
    if (add.statistics.empty())
      add.statistics = fmt::format(R"({{"numRecords":{}}})", file->description.record_count);
    add.statistics = with_tightness(add.statistics, file->digest.empty());
    add.digest = file->digest;
    if (!add.digest.empty())
      add.vector = translation.vectors.add(follower_.vector_of(path), file->deleted_rows);
    actions.adds.push_back(std::move(add));
  }
  std::ranges::sort(actions.removes, {}, &Remove::path);
  std::ranges::sort(actions.adds, {}, &Add::path);
}

void Translator::describe_table(const Log& log, Actions& actions, Random& random) {
  const State& state = log.state();
  const bool gains_vectors =
      !state.protocol.features.contains(deletion_vectors) &&
      std::ranges::any_of(actions.adds, [](const Add& add) { return add.vector.has_value(); });
  if (layout_.value().described_with == evidence_ && !gains_vectors) return;

  Protocol protocol = state.protocol;
  Metadata metadata = state.metadata;
  if (!log.version()) {
    // Not the table's UUID, so that a stream can tell a new log from the one that it was reading.
    metadata = {.id = random.uuid(),
                .created_at = actions.info.time.value(),
                .configuration = {{"delta.deletedFileRetentionDuration", vacuum_delay}}};
  }
  layout_->columns.describe(evidence_, metadata, protocol);
  layout_->described_with = evidence_;
  if (layout_->statistics.has_later_columns())
    metadata.configuration["delta.dataSkippingNumIndexedCols"] = "-1";
  if (gains_vectors) {
    protocol.features.insert(deletion_vectors);
    metadata.configuration["delta.enableDeletionVectors"] = "true";
  }
  if (!log.version() || protocol != state.protocol) actions.protocol = std::move(protocol);
  if (metadata != state.metadata) actions.metadata = std::move(metadata);
}

}  // namespace calve::delta
