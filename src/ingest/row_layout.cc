#include "ingest/row_layout.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "ingest/added_columns.h"
#include "table/arrow_schema.h"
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

}  // namespace

Result<std::shared_ptr<const RowLayout>> RowLayout::of(const catalog::Table& table,
                                                       const TableOptions& options, shape::Shaper& shaper,
                                                       std::shared_ptr<const RowLayout> last,
                                                       upsert::Purpose purpose) {
  const TableMetadata& metadata = *table.metadata;
  const uint64_t revision = shaper.revise();
  if (last && last->revision_ == revision && agree(last->metadata(), metadata, is_for_decoding)) return last;
  CALVE_TRY(check_added_columns(metadata.schema().fields));

  auto layout = std::make_shared<RowLayout>();
  const bool shares_files = last && agree(last->metadata(), metadata, is_for_writing);
  layout->target_ = shares_files ? last->target_ : std::make_shared<const catalog::Table>(table);
  layout->metadata_ = table.metadata;
  layout->schema_ = shares_files ? last->schema_ : table::to_arrow(metadata.schema().fields);
  layout->decoder_ = shaper.decoder(CALVE_TRY(shape::shape_of(metadata)));
  if (options.keying.has_index())
    layout->change_reader_ = CALVE_TRY(change_reader_for(metadata, options, purpose));
  layout->revision_ = revision;
  layout->keeps_raw_ = options.keeps_raw;
  return layout;
}

DecodedRows RowLayout::decode(const RecordChunk& chunk, size_t begin, Instant now) const {
  shape::Decoded decoded = decoder_->decode(chunk.to_decode(begin));
  if (decoded.needs_fitting()) return {.needs_fitting = true};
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
    if (name == shape::ingested_at_column) return build_ingested_at_column(field, now, count);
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
  for (const auto& [column, field] : std::views::zip(metadata_->schema().fields, schema_->fields()))
    arrays.push_back(build(column, *field));

  DecodedRows result{.end = begin + decoded.consumed,
                     .rows = arrow::RecordBatch::Make(schema_, count, std::move(arrays)),
                     .rejects = std::move(decoded.rejects),
                     .null_values = std::move(decoded.null_values)};
  result.memory_bytes = static_cast<size_t>(arrow::util::TotalBufferSize(*result.rows)) +
                        decoder_->array_count() * array_overhead_bytes;
  if (!change_reader_) return result;

  std::vector<decode::Reject> keyless;
  result.keyed = std::make_shared<KeyedRows>(
      change_reader_->read(result.rows, decoded.changes, std::move(decoded.positions), now, keyless),
      std::move(decoded.kept), std::ranges::to<std::vector>(chunk.runs()));
  for (decode::Reject& reject : keyless) {
    reject.record = result.keyed->records[reject.record];
    result.rejects.push_back(std::move(reject));
  }
  std::ranges::sort(result.rejects, {}, &decode::Reject::record);
  result.memory_bytes += result.keyed->changes.memory_bytes() + count * keyed_row_bytes;
  return result;
}

}  // namespace calve::ingest
