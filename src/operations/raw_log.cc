#include "operations/raw_log.h"

#include <arrow/api.h>

#include "base/units.h"
#include "ingest/continuity.h"
#include "ingest/dead_letters.h"
#include "ingest/erased.h"
#include "operations/kafka_columns.h"
#include "operations/receipt.h"
#include "shape/columns.h"
#include "sql/workspace.h"
#include "table/columns.h"
#include "table/committer.h"
#include "table/provenance.h"
#include "upsert/signature.h"

namespace calve::operations {
namespace {

Result<std::unique_ptr<sql::Workspace>> open_workspace(size_t memory_bytes) {
  return sql::Workspace::open({memory_bytes}, std::chrono::years(100));
}

// A null value's row has nothing else either, which tells it from a row that was written without its bytes.
Result<> check_has_all_bytes(const catalog::Table& table, size_t memory_bytes) {
  const iceberg::Schema& schema = table.metadata->schema();
  if (schema.find(shape::raw_column) == nullptr || schema.find(shape::kafka_column) == nullptr) {
    return fail(ErrorKind::invalid, "{} does not keep its records' bytes; that takes 'keep_raw: true'",
                table.name);
  }
  if (table.metadata->properties.contains(upsert::signature_property))
    return fail(ErrorKind::invalid, "{} has a key, so it keeps only the last record of each", table.name);
  std::vector<std::string> tests{"_kafka.offset is null"};
  for (const iceberg::Field& field : schema.fields) {
    if (!shape::is_added_column(field)) tests.push_back(sql::quote_name(field.name) + " is not null");
  }
  const auto workspace = CALVE_TRY(open_workspace(memory_bytes));
  const auto counted = CALVE_TRY(workspace->read_all(
      fmt::format("select count(*) from {} where _raw is null and ({})",
                  workspace->relation(table::Version::current(table)), fmt::join(tests, " or "))));
  const int64_t count = std::get<int64_t>(table::value_at(*counted->column(0), 0));
  if (count == 0) return {};
  return fail(
      ErrorKind::needs_decision,
      "{} has {} from before 'keep_raw', or from another writer, whose records cannot be told. To go on "
      "without them, delete the rows whose _raw is null",
      table.name, format_count(count, "row"));
}

// By partition.
std::string offsets_where(std::string_view comparison, const std::map<int32_t, int64_t>& offsets) {
  std::string cases;
  for (const auto& [partition, offset] : offsets) cases += fmt::format("when {} then {} ", partition, offset);
  return fmt::format("_kafka.offset {} case _kafka.partition {}when -1 then 0 else 0 end", comparison, cases);
}

}  // namespace

Result<RawLog> RawLog::open(const catalog::TableName& name, ingest::Services services, size_t memory_bytes) {
  RawLog log;
  log.memory_bytes_ = memory_bytes;
  // A retry moves records from the letters to the rows, and must not do so between the two loads.
  for (bool is_settled = false; !is_settled;) {
    log.table_ = CALVE_TRY(services.catalog.load(name));
    const std::string& uuid = log.table_.metadata->uuid;
    log.progress_ = CALVE_TRY(table::read_progress(*log.table_.metadata));
    CALVE_TRY(in_context(format_as(name), table::check_history(*log.table_.metadata, log.progress_)));
    CALVE_TRY(ingest::DeadLetterTable(name, services).drain(uuid, log.progress_));
    const Result<catalog::Table> letters = services.catalog.load(ingest::dead_letter_table(name));
    if (letters || letters.error().kind != ErrorKind::not_found) log.letters_ = CALVE_TRY(letters);
    const catalog::Table later = CALVE_TRY(table::load_same_table(services.catalog, name, uuid));
    is_settled = CALVE_TRY(table::read_progress(*later.metadata)).position(retries_source, 0) ==
                 log.progress_.position(retries_source, 0);
  }
  if (log.letters_) CALVE_TRY(ingest::check_is_dead_letter_table(*log.letters_));
  CALVE_TRY(check_has_all_bytes(log.table_, memory_bytes));
  log.filters_only_erased_ =
      CALVE_TRY(table::read_provenance(log.table_.metadata->properties)).sql.empty() &&
      !CALVE_TRY(ingest::Erased::load(services.control, log.progress_.sources)).is_empty();
  return log;
}

Result<> RawLog::read(const std::string& topic, const Selection& selection, const Visitor& visit) const {
  const auto workspace = CALVE_TRY(open_workspace(memory_bytes_));
  std::string records = fmt::format("select _kafka, _raw, _ingested_at, false as is_damaged from {}",
                                    workspace->relation(table::Version::current(table_)));
  if (const auto source = progress_.sources.find(ingest::source_of(topic));
      letters_ && source != progress_.sources.end()) {
    std::map<int32_t, int64_t> ends;
    for (const auto& [index, partition] : source->second.partitions) ends[index] = partition.position.next;
    records += fmt::format(
        " union all select _kafka, value, _ingested_at, error_code = 'bad_headers' from {} "
        "where (error_code <> 'unmaskable' or {}) and {}",
        workspace->relation(table::Version::current(*letters_)), selection.includes_withheld,
        offsets_where("<", ends));
  }

  std::optional<std::tuple<int32_t, int64_t, int64_t>> last;
  return workspace->read(
      fmt::format("from ({}) where _kafka.topic = {} and {} order by _kafka.partition, _kafka.offset",
                  records, sql::quote_text(topic), offsets_where(">=", selection.from)),
      [&](const std::vector<iceberg::Field>&, const arrow::RecordBatch& rows) -> Result<> {
        KafkaColumns columns(rows);
        const arrow::ArrayVector& all = rows.columns();
        for (int64_t row = 0; row < rows.num_rows(); ++row) {
          const kafka::Partition partition = columns.partition(row);
          kafka::Record record = columns.record(row);
          // One record may have given several rows, or have been read again.
          const auto before =
              std::exchange(last, std::tuple(partition.index, record.offset, record.timestamp_ms));
          if (before == last) continue;
          if (before && std::get<0>(*before) == partition.index && std::get<1>(*before) == record.offset) {
            return fail(
                ErrorKind::needs_decision,
                "{} has two records at offset {} of {}, as after the topic was re-created, so their order "
                "cannot be told; delete the rows of the older topic first",
                table_.name, record.offset, partition);
          }
          record.value = bytes_or_null(*all[1], row);
          record.has_unreadable_headers = table::value_at(*all[3], row) == iceberg::Value(true);
          const iceberg::Value read_at = table::value_at(*all[2], row);
          CALVE_TRY(visit(partition, record,
                          from_epoch_micros(iceberg::is_null(read_at) ? 0 : std::get<int64_t>(read_at))));
        }
        return {};
      });
}

int64_t RawLog::erased_count() const {
  const auto of_letters = letters_ ? table::read_or_recover_progress(*letters_) : table::Progress{};
  return progress_.removals.erased + (of_letters ? of_letters->removals.erased : 0);
}

std::string RawLog::describe_losses(bool counts_null_values) const {
  const table::Outcomes outcomes = progress_.outcomes();
  std::vector<std::string> parts;
  if (counts_null_values && outcomes.null_values > 0) {
    parts.push_back(format_count(outcomes.null_values, "null value") +
                    ", which 'keep_nulls: true' would have kept");
  }
  if (outcomes.filtered > 0 && !filters_only_erased_)
    parts.push_back(format_count(outcomes.filtered, "record") + " that its transform left out");
  return parts.empty() ? "" : fmt::format("{} lacks {}", table_.name, fmt::join(parts, ", and "));
}

}  // namespace calve::operations
