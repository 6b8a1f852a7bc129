#include "ingest/dead_letters.h"

#include <algorithm>
#include <numeric>

#include <arrow/record_batch.h>

#include "base/log.h"
#include "base/text.h"
#include "decode/column.h"
#include "ingest/added_columns.h"
#include "shape/columns.h"
#include "table/arrow_schema.h"
#include "table/committer.h"
#include "table/data_writer.h"
#include "table/inventory.h"
#include "table/lost_properties.h"
#include "table/own_table.h"

namespace calve::ingest {
namespace {

using iceberg::Field;
using iceberg::TypeId;

std::vector<Field> dead_letter_fields() {
  return {kafka_field(),
          {.name = "value", .type = {TypeId::binary}, .doc = "The record's bytes, unchanged"},
          {.name = "error_code", .type = {TypeId::string}},
          {.name = "error", .type = {TypeId::string}},
          ingested_at_field()};
}

// The files are listed without partition values, so they are always written unpartitioned.
Result<int32_t> unpartitioned_spec(const catalog::Table& table) {
  const auto& specs = table.metadata->specs;
  const auto found = std::ranges::find_if(specs, [](const auto& spec) { return spec.fields.empty(); });
  const auto has = [&](const Field& expected) {
    return std::ranges::any_of(table.metadata->schema().fields,
                               [&](const Field& field) { return has_shape_of(field, expected); });
  };
  if (found == specs.end() || !std::ranges::all_of(dead_letter_fields(), has)) {
    return fail(ErrorKind::invalid,
                "{} is not a table of dead letters as Calve writes them; rename or drop it", table.name);
  }
  return found->id;
}

bool is_within_table(const std::string& location, const iceberg::TableMetadata& table) {
  const auto is_in = [&](const std::string& folder) {
    return location.starts_with(folder + "/") && !location.contains("/..") && !location.contains('\\');
  };
  return is_in(table.location) || is_in(table.data_folder());
}

std::shared_ptr<arrow::ArrayData> build_column(const arrow::Field& field, const DeadLetters& letters,
                                               Instant now) {
  std::vector<size_t> all(letters.rejects().size());
  std::ranges::iota(all, 0);
  if (field.name() == shape::kafka_column) return build_kafka_column(field, letters.records(), all);
  if (field.name() == shape::ingested_at_column)
    return build_ingested_at_column(field, letters.records(), all, now);
  decode::Column column(field);
  for (const size_t index : all) {
    const auto row = static_cast<int64_t>(index);
    const decode::Reject& reject = letters.rejects()[index];
    const std::string_view value = letters.records().value(index);
    if (field.name() == "value" && value.data() != nullptr) column.set_bytes(row, value);
    if (field.name() == "error_code") column.set_bytes(row, to_string(reject.code));
    if (field.name() == "error") column.set_bytes(row, printable(reject.reason));
  }
  return column.finish(std::ssize(all));
}

}  // namespace

void DeadLetters::add(const RecordChunk& chunk, const decode::Reject& reject) {
  std::vector<kafka::Header> scratch;
  kafka::Record record = chunk.record(reject.record, scratch);
  if (reject.code == decode::RejectCode::unmaskable) record.value = "";
  records_.append(chunk.partition_of(reject.record), {&record, 1}, {});
  rejects_.push_back(reject);
  reason_bytes_ += sizeof reject + reject.reason.size();
}

Result<> check_is_dead_letter_table(const catalog::Table& table) {
  return unpartitioned_spec(table).transform([](int32_t) {});
}

DeadLetterTable::DeadLetterTable(const catalog::TableName& main_table, Services services)
    : main_table_(main_table), name_(dead_letter_table(main_table)), services_(services) {}

Result<catalog::Table> DeadLetterTable::load_or_create() {
  Result<catalog::Table> table = services_.catalog.load(name_);
  if (table) return table::restore_lost_properties(services_.catalog, *std::move(table));
  if (table.error().kind != ErrorKind::not_found) return table;
  return table::create_or_load(services_.catalog, name_, dead_letter_fields(),
                               {{std::string(table::fed_by_property), format_as(main_table_)}});
}

// A main table that is registered again from older metadata repeats its sequence numbers, so its next letters
// would count as drained. It is loaded after `table`, and so is never behind that otherwise.
Result<> DeadLetterTable::follow_restored_main(const catalog::Table& table) {
  const table::Progress own = CALVE_TRY(table::read_or_recover_progress(table));
  if (own.sources.empty()) return {};
  const Result<catalog::Table> main = services_.catalog.load(main_table_);
  if (!main) return main.error().kind == ErrorKind::not_found ? Result<>() : std::unexpected(main.error());
  const std::string source = table::dead_letters_source(main->metadata->uuid);
  const int64_t latest = main->metadata->last_sequence_number;
  if (own.position(source, 0).next <= latest) return {};
  drained_ = std::min(drained_, latest);

  table::Restart restart{own.sequence, {{source, own.sources.at(source)}}};
  restart.sources[source].partitions[0].position = {latest};
  table::Committer committer(
      services_.catalog, name_,
      {.table_uuid = table.metadata->uuid, .restart = std::move(restart), .accepts_any_history = true},
      services_.clock, services_.random);
  const Result<table::Committed> committed = committer.run_patiently();
  if (committed && committed->outcome == table::CommitOutcome::applied) return {};
  return fail(ErrorKind::unavailable, "{} has yet to follow {} back{}", name_, main_table_,
              committed ? "" : ": " + committed.error().message);
}

Result<std::vector<table::DeadLetterFile>> DeadLetterTable::write(const DeadLetters& letters) {
  const catalog::Table table = CALVE_TRY(load_or_create());
  CALVE_TRY(follow_restored_main(table));
  table::DataWriter writer(table, CALVE_TRY(unpartitioned_spec(table)), services_.clock, services_.random);
  const auto schema = table::to_arrow(table.metadata->schema().fields);
  arrow::ArrayDataVector columns;
  for (const auto& field : schema->fields()) {
    columns.push_back(build_column(*field, letters, services_.clock.now()));
  }
  const auto rows = arrow::RecordBatch::Make(schema, std::ssize(letters.rejects()), std::move(columns));
  CALVE_TRY(writer.write({&rows, 1}));

  std::vector<table::DeadLetterFile> files;
  for (const iceberg::DataFile& file : CALVE_TRY(writer.close())) {
    files.push_back(
        {.location = file.location, .record_count = file.record_count, .size_bytes = file.size_bytes});
  }
  return files;
}

Result<> DeadLetterTable::take_over(const std::string& main_uuid) {
  const Result<catalog::Table> table = services_.catalog.load(name_);
  if (!table && table.error().kind == ErrorKind::not_found) return {};
  const std::string source = table::dead_letters_source(main_uuid);
  const table::Progress own = CALVE_TRY(table::read_or_recover_progress(CALVE_TRY(table)));
  if (own.sources.empty() || own.sources.contains(source)) return {};
  table::Committer committer(
      services_.catalog, name_,
      {.table_uuid = table->metadata->uuid, .advances = {{.source = source}}, .accepts_any_history = true},
      services_.clock, services_.random);
  // If it is superseded, a worker has drained some.
  if (CALVE_TRY(committer.run_patiently()).outcome != table::CommitOutcome::too_late) return {};
  return fail(ErrorKind::conflict, "{} was being cleaned up; try again", name_);
}

Result<> DeadLetterTable::drain(const std::string& main_uuid, const table::Progress& main_progress) {
  const std::string source = table::dead_letters_source(main_uuid);
  const int64_t last = main_progress.last_letters_sequence();
  if (drained_ < last && main_progress.dead_letters.empty()) {
    // A rebuild has voided the letters, of which there may never have been any.
    const Result<catalog::Table> table = services_.catalog.load(name_);
    if (!table && table.error().kind == ErrorKind::not_found) drained_ = last;
  }
  while (drained_ < last) {
    const catalog::Table table = CALVE_TRY(load_or_create());
    const table::Progress own = CALVE_TRY(table::read_or_recover_progress(table));
    const int64_t stored = own.position(source, 0).next;
    drained_ = std::max(drained_, std::min(stored, last));  // No further, as `main` may have been restored.
    if (drained_ >= last) break;

    // Rolling dead letters back, like dropping their table, is a user's way to discard them.
    table::Commit commit{.table_uuid = table.metadata->uuid,
                         .advances = {{.source = source, .expected = stored, .next = {last}}},
                         .accepts_any_history = true,
                         .adds_promised_files = true};
    const int32_t spec_id = CALVE_TRY(unpartitioned_spec(table));
    // As when a table that was once rebuilt takes another's name.
    const bool has_only_others = !own.sources.empty() && !own.sources.contains(source);
    if (stored < main_progress.rebuild_sequence && !has_only_others) {
      table::Inventory void_letters;
      CALVE_TRY(table::unless_overtaken(services_.catalog, table, void_letters.refresh(table)));
      commit.files.removed = void_letters.all_files();
      commit.removals_before.emplace();
      commit.precondition = [&](const catalog::Table& now) {
        return table::head_of(now) == table::head_of(table);
      };
    }
    for (const table::DeadLetterFile& file : main_progress.dead_letters) {
      if (file.sequence <= drained_) continue;
      // Whoever can write the main table can list any file, which must not get it read.
      if (!is_within_table(file.location, *table.metadata)) {
        log::warning("{}: a file that is not in its folder is left out: {}", name_, file.location);
        continue;
      }
      const auto opened = table.store->open(file.location);
      if (!opened && opened.error().kind == ErrorKind::not_found) {
        log::warning("{}: {} dead letters are left out, as their file has been deleted: {}", name_,
                     file.record_count, file.location);
        continue;
      }
      if (!opened) return std::unexpected(opened.error());
      commit.files.added.push_back({.location = file.location,
                                    .spec_id = spec_id,
                                    .record_count = file.record_count,
                                    .size_bytes = file.size_bytes});
    }
    // Whatever the outcome, the next round reads what the table now has.
    const auto committed =
        table::Committer(services_.catalog, name_, std::move(commit), services_.clock, services_.random)
            .run();
    if (!committed && committed.error().kind != ErrorKind::needs_decision) {
      return in_context(format_as(name_), committed).transform([](auto&&) {});
    }
  }
  return {};
}

}  // namespace calve::ingest
