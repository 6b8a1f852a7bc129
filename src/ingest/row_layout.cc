#include "ingest/row_layout.h"

#include <algorithm>
#include <set>

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "ingest/added_columns.h"
#include "ingest/erased.h"
#include "ingest/refinery.h"
#include "ingest/source_columns.h"
#include "table/arrow_schema.h"
#include "table/columns.h"
#include "upsert/signature.h"

namespace calve::ingest {
namespace {

using iceberg::TableMetadata;

// What Arrow spends on describing one array, which outweighs the values of a wide and short batch.
constexpr size_t array_overhead_bytes = 600;
// What resolving a change takes, while its group is being written.
constexpr size_t keyed_row_bytes = 100;

bool agree(const TableMetadata& left, const TableMetadata& right, auto matters) {
  const auto settings = [&](const TableMetadata& of) {
    return of.properties | std::views::filter([&](const auto& property) { return matters(property.first); });
  };
  return left.current_schema_id == right.current_schema_id && left.default_spec_id == right.default_spec_id &&
         std::ranges::equal(settings(left), settings(right));
}

bool is_for_writing(const std::string& property) { return !property.starts_with("calve."); }
bool is_for_decoding(const std::string& property) {
  return is_for_writing(property) || property.ends_with("columns");
}

// The table's notes have the encodings of whoever set it up last, who may have had an older configuration.
Result<shape::Shape> shape_for(const TableMetadata& table, const TableOptions& options) {
  shape::Shape shape = CALVE_TRY(shape::shape_of(table));
  if (options.shaping.declared.empty()) return shape;
  Result<shape::Columns> declared =
      shape::declare(shape.value, options.shaping.declared, /*is_new_table=*/false);
  if (declared && declared->fields == shape.value.fields) shape.value = *std::move(declared);
  return shape;
}

Result<upsert::ChangeReader> change_reader_for(const TableMetadata& table, const TableOptions& options,
                                               upsert::Purpose purpose) {
  CALVE_TRY(upsert::check_signature(table, options.keying, options.shaping.key.format));
  const std::vector<iceberg::Field>& fields = table.schema().fields;
  if (with_added_columns(CALVE_TRY(shape::shape_of(table)), fields, options).size() != fields.size()) {
    return fail(ErrorKind::needs_decision, "another engine has dropped one of the columns that Calve adds");
  }
  upsert::Options keying = options.keying;
  keying.has_several_topics = options.topics.size() > 1;
  return upsert::ChangeReader::of(table.schema(), keying, purpose);
}

std::set<size_t> records_with_large_values(const std::vector<iceberg::Field>& fields,
                                           const refine::RecordRows& rows) {
  std::set<size_t> records;
  for (const auto& [field, column] : std::views::zip(fields, rows.rows->columns())) {
    if (shape::is_added_column(field) || !upsert::Placeholders::suits(*column->type())) continue;
    for (const auto [row, record] : std::views::enumerate(rows.records)) {
      if (upsert::Placeholders::may_be_left_out(*column, row)) records.insert(record);
    }
  }
  return records;
}

// Those that a hash stands for, or that went with a row which the filter stopped.
void note_hidden_large_values(const std::set<size_t>& large_before_sql, DecodedRows& decoded) {
  for (auto [change, record] : std::views::zip(decoded.keyed->changes.entries, decoded.keyed->records)) {
    change.has_large_value |=
        (decoded.masked && !decoded.masked->last_header(record, masked_large_header).empty()) ||
        (change.act == upsert::Change::Act::erase && large_before_sql.contains(record));
  }
}

}  // namespace

Result<std::shared_ptr<const RowLayout>> RowLayout::of(const catalog::Table& table,
                                                       const TableOptions& options, shape::Shaper& shaper,
                                                       const Context& context) {
  const TableMetadata& metadata = *table.metadata;
  const std::shared_ptr<const RowLayout>& last = context.last;
  const uint64_t revision = shaper.revise();
  if (last && last->revision_ == revision && last->erased_ == context.erased &&
      agree(last->metadata(), metadata, is_for_decoding) &&
      (!last->refinery_ || last->refinery_->copies() == context.copies))
    return last;

  CALVE_TRY(check_added_columns(metadata.schema().fields));
  auto layout = std::make_shared<RowLayout>();
  const bool shares_files = last && agree(last->metadata(), metadata, is_for_writing);
  layout->target_ = shares_files ? last->target_ : std::make_shared<const catalog::Table>(table);
  layout->metadata_ = table.metadata;

  const bool has_transform = options.refining.transform != nullptr;
  const shape::Shape shape =
      CALVE_TRY(has_transform ? source_shape(metadata, options) : shape_for(metadata, options));
  layout->source_ = has_transform ? with_added_columns(shape, {}, options) : metadata.schema().fields;
  layout->source_schema_ =
      shares_files && !has_transform ? last->source_schema_ : table::to_arrow(layout->source_);
  layout->is_source_stored_ = !has_transform || metadata.properties.contains(source_columns_property);
  layout->decoder_ = shaper.decoder(shape);
  if (options.shaping.mask) layout->masker_.emplace(options, shaper, std::span(&shape, 1));
  if (options.refining.has_sql()) {
    layout->refinery_ =
        std::make_shared<Refinery>(options, metadata, layout->source_, shape.value.notes, context.copies);
  }
  if (options.keying.has_index())
    layout->change_reader_ = CALVE_TRY(change_reader_for(metadata, options, context.purpose));
  layout->erased_ = context.erased;
  layout->revision_ = revision;
  layout->retries_changes_ =
      context.purpose == upsert::Purpose::retry && options.keying.mode == upsert::Mode::debezium;
  layout->keeps_raw_ = options.keeps_raw;
  return layout;
}

DecodedRows RowLayout::decode(const RecordChunk& chunk, size_t begin, Instant now) const {
  const MaskedChunk masked = masker_ ? masker_->mask(chunk, begin) : MaskedChunk{};
  if (masker_ && masked.records->size() == begin && begin < chunk.size())
    return {{}, /*needs_fitting=*/!masked.failure, {}, masked.failure};
  shape::Decoded decoded = decoder_->decode(masker_ ? masked.to_decode(begin) : chunk.to_decode(begin));
  if (decoded.needs_fitting() || (!is_source_stored_ && !decoded.kept.empty()))
    return {{}, /*needs_fitting=*/true};

  DecodedRows result{build_rows(std::move(decoded), masker_ ? *masked.records : chunk, begin, now)};
  result.masked = masked.records;
  if (masker_) masker_->withhold_misshapen(result.rejects);
  if (Result<> kept = leave_out_erased(masker_ ? *masked.records : chunk, begin, result); !kept)
    return {{}, /*needs_fitting=*/false, {}, std::move(kept).error()};
  const std::set<size_t> large =
      retries_changes_ ? records_with_large_values(source_, result) : std::set<size_t>();
  if (refinery_) {
    auto needed = refinery_->apply(result);
    if (!needed) return {{}, /*needs_fitting=*/false, {}, std::move(needed).error()};
    if (*needed) return {{}, /*needs_fitting=*/true, **std::move(needed)};
  }
  result.memory_bytes = refinery_ ? table::memory_bytes_of(*result.rows)
                                  : static_cast<size_t>(arrow::util::TotalBufferSize(*result.rows)) +
                                        decoder_->array_count() * array_overhead_bytes;
  if (change_reader_) read_changes(chunk, now, result);
  if (retries_changes_) note_hidden_large_values(large, result);
  return result;
}

refine::RecordRows RowLayout::build_rows(shape::Decoded decoded, const RecordChunk& chunk, size_t begin,
                                         Instant now) const {
  for (size_t& index : decoded.kept) index += begin;
  for (size_t& index : decoded.null_values) index += begin;
  for (decode::Reject& reject : decoded.rejects) reject.record += begin;

  const int64_t count = std::ssize(decoded.kept);
  const auto values = decoded.rows(shape::Part::value).finish();
  auto next_value = values->child_data.begin();
  const auto build = [&](const iceberg::Field& column, const arrow::Field& field) {
    const std::string& name = field.name();
    if (!shape::is_added_column(column)) return *next_value++;
    if (name == shape::kafka_column) return build_kafka_column(field, chunk, decoded.kept);
    if (name == shape::ingested_at_column) return build_ingested_at_column(field, chunk, decoded.kept, now);
    if (name == shape::key_column) return decoded.rows(shape::Part::key).finish();
    if (name == shape::schema_id_column || name == shape::schema_name_column)
      return build_schema_column(field, decoded.types);
    if (name == shape::raw_column)
      return build_raw_column(field, keeps_raw_ ? &chunk : nullptr, decoded.kept);
    if (name == shape::cdc_column)
      return upsert::build_cdc_column(field, count, [&](int64_t row) { return decoded.positions[row]; });
    return decode::Column(field).finish(count);
  };
  arrow::ArrayDataVector arrays;
  for (const auto& [column, field] : std::views::zip(source_, source_schema_->fields()))
    arrays.push_back(build(column, *field));
  return {.rows = arrow::RecordBatch::Make(source_schema_, count, std::move(arrays)),
          .records = std::move(decoded.kept),
          .kinds = std::move(decoded.changes),
          .positions = std::move(decoded.positions),
          .end = begin + decoded.consumed,
          .rejects = std::move(decoded.rejects),
          .null_values = std::move(decoded.null_values)};
}

Result<> RowLayout::leave_out_erased(const RecordChunk& chunk, size_t begin, refine::RecordRows& rows) const {
  if (!erased_) return {};
  bool is_read_again = false;
  chunk.for_each_run(begin, rows.end,
                     [&](const kafka::Partition& partition, size_t from, size_t to, table::Position) {
                       is_read_again |= from < to && erased_->reaches(partition, chunk.offset(from));
                     });
  if (!is_read_again) return {};

  std::vector<kafka::Header> headers;
  const std::string owner = key_owner(*target_);
  std::set<size_t> unwanted;
  for (size_t record = begin; record < rows.end; ++record) {
    if (erased_->has(owner, chunk.partition_of(record), chunk.record(record, headers)))
      unwanted.insert(record);
  }
  const std::vector<bool> is_erased =
      CALVE_TRY(erased_->find_rows(owner, source_, *rows.rows, [&](int64_t row) {
        return std::pair(chunk.partition_of(rows.records[row]), chunk.record(rows.records[row], headers));
      }));
  for (size_t row = 0; row < is_erased.size(); ++row) {
    if (is_erased[row]) unwanted.insert(rows.records[row]);
  }
  return rows.leave_out(std::ranges::to<std::vector>(unwanted));
}

void RowLayout::read_changes(const RecordChunk& chunk, Instant now, DecodedRows& decoded) const {
  std::vector<decode::Reject> keyless;
  decoded.keyed = std::make_shared<KeyedRows>(
      change_reader_->read(decoded.rows, decoded.kinds, std::move(decoded.positions), now, keyless),
      std::move(decoded.records), std::ranges::to<std::vector>(chunk.runs()));
  for (decode::Reject& reject : keyless) {
    reject.record = decoded.keyed->records[reject.record];
    decoded.rejects.push_back(std::move(reject));
  }
  std::ranges::sort(decoded.rejects, {}, &decode::Reject::record);
  decoded.memory_bytes += decoded.keyed->changes.memory_bytes() + decoded.rows->num_rows() * keyed_row_bytes;
}

}  // namespace calve::ingest
