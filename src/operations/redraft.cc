#include "operations/redraft.h"

#include <arrow/api.h>

#include "base/ranges.h"
#include "ingest/source_columns.h"
#include "ingest/table_setup.h"
#include "table/inventory.h"
#include "table/tombstones.h"
#include "upsert/signature.h"

namespace calve::operations {
namespace {

using iceberg::TableMetadata;

// Workers go on adding columns meanwhile, and must not take the draft's ids.
constexpr int32_t ids_left_to_workers = 1000;
constexpr size_t held_bytes_max = 16_MiB;

// What describes the old rows, and not the table.
bool is_of_the_rows(const std::string& property) {
  return property == table::progress_key || property == table::tombstones_property ||
         property == upsert::signature_property || property == "calve.columns" ||
         property == "calve.key-columns" || property == ingest::source_columns_property;
}

// Only the columns that something else refers to stay, so that the others can take any type.
iceberg::Schema lasting_columns(const TableMetadata& table) {
  const std::set<iceberg::FieldId> sources =
      shape::shape_of(table).value_or(shape::Shape{}).value.layout_sources;
  iceberg::Schema schema = table.schema();
  std::erase_if(schema.fields, [&](const iceberg::Field& field) {
    const auto inside = iceberg::index_by_id({field});
    const bool is_source =
        std::ranges::any_of(sources, [&](iceberg::FieldId id) { return inside.contains(id.value); });
    return !is_source && field.name != shape::kafka_column && field.name != shape::ingested_at_column;
  });
  return schema;
}

// Of version 2, since row ids can be given out only by the real table.
catalog::Table emptied(catalog::Table table) {
  const TableMetadata& real = *table.metadata;
  auto draft = std::make_shared<TableMetadata>(real);
  draft->format_version = 2;
  draft->last_sequence_number = 0;
  draft->snapshots.clear();
  draft->refs.clear();
  draft->snapshot_log.clear();
  draft->last_column_id.value += ids_left_to_workers;
  iceberg::Schema schema = lasting_columns(real);
  for (const auto& known : real.schemas) schema.id = std::max(schema.id, known->id + 1);
  draft->current_schema_id = schema.id;
  draft->schemas.push_back(std::make_shared<const iceberg::Schema>(std::move(schema)));
  std::erase_if(draft->properties, [](const auto& property) { return is_of_the_rows(property.first); });
  table.metadata = std::move(draft);
  return table;
}

ingest::TableOptions for_draft(ingest::TableOptions options, const TableMetadata& table) {
  options.properties.erase(std::string(iceberg::format_version_property));
  // Having no snapshots, the draft would be partitioned as a new table is.
  if (options.partition_by) return options;
  options.partition_by.emplace();
  for (const iceberg::PartitionField& field : table.spec().fields) {
    if (field.transform.kind != iceberg::Transform::Kind::always_null)
      options.partition_by->push_back({table.schema().full_name(field.source_id), field.transform});
  }
  return options;
}

}  // namespace

Redraft::Redraft(const catalog::Table& table, ingest::TableOptions options, ingest::Services services,
                 const upsert::IndexLimits& index_limits)
    : options_(for_draft(std::move(options), *table.metadata)),
      real_(services),
      start_(table),
      catalog_(services.catalog, services.clock, emptied(table)),
      services_{catalog_, services.control, services.registry, services.clock, services.random},
      draft_(*catalog_.load(table.name)),
      fitter_(options_, services_),
      lane_(ingest::make_append_lane(services_)) {
  if (!options_.keying.has_index()) return;
  keyed_writer_.emplace(
      options_.keying, upsert::Purpose::stream, index_limits,
      upsert::Environment{catalog_, services.clock, services.random, nullptr, /*is_draft=*/true});
}

Result<> Redraft::add(const ingest::RecordChunk& chunk) {
  if (!std::exchange(is_set_up_, true)) draft_ = CALVE_TRY(ingest::set_up(catalog_, draft_, options_));
  CALVE_TRY(fitter_.follow_erasures(start_));
  table::Outcomes outcomes;
  for (ingest::Fitter::Part& part : CALVE_TRY(fitter_.decode(draft_, chunk)))
    CALVE_TRY(write(chunk, std::move(part), outcomes));
  // Until now `rows` has had only the corrections for changes that gave none.
  outcomes.rows += static_cast<int64_t>(chunk.size()) - outcomes.total();
  if (chunk.size() > 0) outcomes_[chunk.partition_of(0)] += outcomes;
  return keyed_writer_ && keyed_writer_->staged_bytes() > held_bytes_max ? commit_draft() : Result<>();
}

Result<> Redraft::write(const ingest::RecordChunk& chunk, ingest::Fitter::Part part,
                        table::Outcomes& outcomes) {
  ingest::DecodedRows& decoded = part.decoded;
  const ingest::RecordChunk& records = decoded.masked ? *decoded.masked : chunk;
  outcomes += {.dead_letters = std::ssize(decoded.rejects),
               .null_values = std::ssize(decoded.null_values),
               .filtered = std::ssize(decoded.filtered)};
  for (const decode::Reject& reject : decoded.rejects) CALVE_TRY(add_letter(records, reject));
  if (decoded.rows->num_rows() == 0) return {};
  if (keyed_writer_) {
    const std::shared_ptr<const upsert::Changes> changes(decoded.keyed, &decoded.keyed->changes);
    const upsert::Verdicts verdicts = CALVE_TRY(keyed_writer_->stage(part.target, {&changes, 1}));
    for (const auto [verdict, record] : std::views::zip(verdicts[0], decoded.keyed->records)) {
      ingest::recount(outcomes, verdict);
      if (const auto reject = ingest::reject_for(verdict, record)) CALVE_TRY(add_letter(records, *reject));
    }
    return {};
  }
  if (waiting_.target != part.target || waiting_.memory_bytes > held_bytes_max) CALVE_TRY(flush_rows());
  waiting_.target = std::move(part.target);
  waiting_.parts.push_back({decoded.rows});
  waiting_.memory_bytes += decoded.memory_bytes;
  return {};
}

Result<> Redraft::add_letter(const ingest::RecordChunk& chunk, const decode::Reject& reject) {
  const auto describe = [&] {
    return fmt::format("offset {} of {}: {}", chunk.offset(reject.record), chunk.partition_of(reject.record),
                       reject.reason);
  };
  if (decode::is_stop(reject.code) || options_.on_error == ingest::OnError::stop)
    return fail(ErrorKind::needs_decision, "it would stop at {}", describe());
  if (first_reject_.empty()) first_reject_ = describe();
  letters_.add(chunk, reject);
  return letters_.memory_bytes() > held_bytes_max ? flush_letters() : Result<>();
}

Result<> Redraft::flush_rows() {
  return waiting_.parts.empty() ? Result<>() : lane_->write(std::exchange(waiting_, {}));
}

Result<> Redraft::flush_letters() {
  if (!letters_.empty()) {
    add_all(letter_files_,
            CALVE_TRY(ingest::DeadLetterTable(options_.name, real_).write(std::exchange(letters_, {}))));
  }
  return {};
}

Result<> Redraft::commit_draft() {
  table::Commit commit{.table_uuid = draft_.metadata->uuid};
  Result<table::Committed> committed;
  if (keyed_writer_ && keyed_writer_->has_staged()) {
    CALVE_TRY(keyed_writer_->close());
    committed = keyed_writer_->commit(commit);
  } else {
    CALVE_TRY(flush_rows().and_then([&] { return lane_->close(); }));
    ingest::Batch batch;
    lane_->hand_over(batch);
    commit.files.added = std::move(batch.files);
    committed =
        table::Committer(catalog_, draft_.name, std::move(commit), services_.clock, services_.random).run();
  }
  if (CALVE_TRY(committed).outcome != table::CommitOutcome::applied)
    return fail(ErrorKind::conflict, "its new rows could not be put together; try again");
  draft_ = committed->table;
  return {};
}

Result<> Redraft::close() {
  CALVE_TRY(add({}));
  CALVE_TRY(flush_letters());
  return commit_draft();
}

Result<iceberg::TableChange> Redraft::plan_reshaping(const TableMetadata& table) const {
  const TableMetadata& draft = *draft_.metadata;
  iceberg::TableChange change{{iceberg::AssertLastAssignedFieldId{table.last_column_id},
                               iceberg::AssertCurrentSchemaId{table.current_schema_id},
                               iceberg::AssertLastAssignedPartitionId{table.last_partition_id}},
                              {iceberg::AddSchema{draft.schema(), draft.last_column_id},
                               iceberg::SetCurrentSchema{iceberg::last_added}}};
  for (const iceberg::PartitionSpec& spec : draft.specs) {
    if (table.find_spec(spec.id) == nullptr && start_.metadata->find_spec(spec.id) == nullptr)
      change.updates.emplace_back(iceberg::AddSpec{spec});
  }
  if (draft.default_spec_id != table.default_spec_id)
    change.updates.emplace_back(iceberg::SetDefaultSpec{draft.default_spec_id});

  iceberg::SetProperties set;
  iceberg::RemoveProperties removed;
  for (const auto& [name, value] : draft.properties) {
    const auto was = start_.metadata->properties.find(name);
    if (is_of_the_rows(name) || was == start_.metadata->properties.end() || was->second != value)
      set.updates[name] = value;
  }
  if (const auto stored = set.updates.find(table::tombstones_property); stored != set.updates.end()) {
    table::Tombstones tombstones = CALVE_TRY(table::read_tombstones(draft));
    // These go by the draft's own sequence numbers.
    tombstones.earlier_truncations.clear();
    const int64_t sequence = table.last_sequence_number + 1;
    tombstones.forget_former(sequence);
    for (table::TombstoneFile& file : tombstones.files) file.since = sequence;
    stored->second = to_json(tombstones);
  }
  for (const std::string& name : table.properties | std::views::keys) {
    const bool has_gone =
        is_of_the_rows(name) ? name != table::progress_key : start_.metadata->properties.contains(name);
    if (has_gone && !draft.properties.contains(name)) removed.keys.push_back(name);
  }
  if (!set.updates.empty()) change.updates.emplace_back(std::move(set));
  if (!removed.keys.empty()) change.updates.emplace_back(std::move(removed));
  return change;
}

Result<table::Commit> Redraft::plan_swap(const catalog::Table& table) const {
  table::Commit commit{.table_uuid = table.metadata->uuid,
                       .dead_letters = letter_files_,
                       .reshaping = CALVE_TRY(plan_reshaping(*table.metadata))};
  catalog::Table shaped = table;
  Result<TableMetadata> reshaped = iceberg::apply(*table.metadata, commit.reshaping, services_.clock.now());
  const auto is_as_in_draft = [&](const iceberg::PartitionSpec& spec) {
    const iceberg::PartitionSpec* own = reshaped->find_spec(spec.id);
    return own == nullptr ? spec.id != draft_.metadata->default_spec_id : *own == spec;
  };
  // The columns of any other would be dropped from under it.
  const auto is_known_to_draft = [&](const iceberg::PartitionSpec& spec) {
    return draft_.metadata->find_spec(spec.id) != nullptr;
  };
  if (!reshaped || !std::ranges::all_of(draft_.metadata->specs, is_as_in_draft) ||
      !std::ranges::all_of(table.metadata->specs, is_known_to_draft) ||
      table.metadata->last_column_id.value > start_.metadata->last_column_id.value + ids_left_to_workers) {
    return fail(ErrorKind::conflict,
                "its columns or its partitioning have changed too much meanwhile; try again");
  }
  shaped.metadata = std::make_shared<const TableMetadata>(*std::move(reshaped));

  table::Inventory drafted;
  CALVE_TRY(drafted.refresh(draft_));
  std::vector<table::Deletion> deletions;
  for (const table::LiveFile entry : drafted.data_files()) {
    iceberg::Positions deleted = CALVE_TRY(drafted.deleted_rows(entry));
    if (std::cmp_equal(deleted.cardinality(), entry->file.record_count)) continue;
    commit.files.added.push_back(entry->file);
    if (!deleted.isEmpty()) deletions.push_back({&entry->file, std::move(deleted)});
  }
  if (!deletions.empty()) {
    add_all(commit.files.added,
            CALVE_TRY(table::write_deletes(shaped, deletions, services_.clock.now(), services_.random)));
  }

  table::Inventory present;
  CALVE_TRY(present.refresh(table));
  commit.files.removed = present.all_files();
  return commit;
}

}  // namespace calve::operations
