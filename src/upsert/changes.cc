#include "upsert/changes.h"

#include <arrow/api.h>

#include "base/text.h"
#include "decode/column.h"
#include "shape/columns.h"

namespace calve::upsert {
namespace {

using decode::Operation;
using decode::Reject;
using decode::RejectCode;
using Act = Change::Act;

Change change_for(decode::ChangeKind kind) {
  switch (kind.operation) {
    case Operation::upsert: return {.act = Act::put, .changes_key = kind.changes_key};
    case Operation::erase: return {.act = Act::erase, .changes_key = kind.changes_key};
    case Operation::tombstone: return {Act::tombstone};
    case Operation::truncate: return {Act::truncate};
    case Operation::former: return {.act = Act::erase, .is_record = false};
  }
  std::unreachable();
}

}  // namespace

Result<ChangeReader> ChangeReader::of(const iceberg::Schema& schema, const Options& options,
                                      Purpose purpose) {
  ChangeReader reader(CALVE_TRY(RowKeys::of(schema.fields, options)), options, purpose);

  for (const auto [index, field] : std::views::enumerate(schema.fields)) {
    if (!shape::is_added_column(field)) reader.value_columns_.push_back(static_cast<int>(index));
  }
  return reader;
}

Changes ChangeReader::read(std::shared_ptr<arrow::RecordBatch> rows,
                           std::span<const decode::ChangeKind> kinds, ByteStrings positions, Instant now,
                           std::vector<Reject>& rejects) const {
  Changes changes{.rows = std::move(rows), .orders = std::move(positions)};
  const RowKeys::Reader reader = keys_.read(*changes.rows).value();

  const bool is_debezium = options_.mode == Mode::debezium;
  const bool has_own_order = !options_.order_by.empty() || options_.dedupe_window;
  changes.entries.reserve(changes.rows->num_rows());

  for (int64_t row = 0; row < changes.rows->num_rows(); ++row) {
    Change& change = changes.entries.emplace_back(kinds.empty() ? Change{Act::put} : change_for(kinds[row]));
    change.is_marked = change.act == Act::put && reader.is_marked(row);
    if (change.is_marked) change.act = Act::erase;
    std::optional<Reject> reject =
        change.act == Act::truncate ? std::nullopt
                                    : read_key(reader, row, kinds.empty() || kinds[row].has_image, changes);
    changes.keys.close();
    if (change.act == Act::truncate && options_.has_several_topics) {
      reject = {0, RejectCode::unknown_operation,
                "it truncates one of the table's several sources; delete that one's rows with another "
                "engine, and discard this"};
    }
    if (!change.is_record &&
        (changes.entries[row - 1].act == Act::none || changes.keys[row] == changes.keys[row - 1]))
      change.act = Act::none;

    if (has_own_order && !reader.append_order(row, changes.orders.open())) {
      changes.orders.discard();
      // A delete that does not say when it was comes after all that has been.
      if (!reject && (change.act == Act::put || reader.has_stray_order(row)))
        reject = {0, RejectCode::missing_field, reader.describe_missing_order(row)};
    }
    if (has_own_order) changes.orders.close();
    if (is_debezium || change.act != Act::put || purpose_ == Purpose::retry)
      reader.place(row)->append_to(changes.places.open());
    changes.places.close();
    if (reject) {
      rejects.emplace_back(*std::move(reject)).record = row;
      change.act = Act::none;
    }
  }
  if (is_debezium) find_placeholders(changes);
  if (options_.has_soft_deletes) set_deletion_times(reader, now, changes);
  return changes;
}

std::optional<Reject> ChangeReader::read_key(const RowKeys::Reader& reader, int64_t row, bool has_image,
                                             Changes& changes) const {
  Change& change = changes.entries[row];
  // A null row's required columns hold zeros, which are no key.
  const bool is_in_row = has_image || options_.key.empty();
  if (is_in_row && reader.append_key(row, changes.keys.open())) return std::nullopt;
  changes.keys.discard();
  if (change.act != Act::put && reader.append_key_from_kafka(row, changes.keys.open())) return std::nullopt;
  changes.keys.discard();
  if (!change.is_record) {
    change.act = Act::none;
    return std::nullopt;
  }
  // While the table has no columns, there is no row to delete.
  if (change.act != Act::put && value_columns_.empty()) return std::nullopt;
  // The delete before it has named the row, whose key need not be the one that Debezium gives Kafka.
  if (change.act == Act::tombstone && options_.mode == Mode::debezium && !options_.key.empty())
    return std::nullopt;
  if (change.act != Act::tombstone || options_.key.empty())
    return Reject{0, RejectCode::missing_key, reader.describe_missing_key(row)};
  return Reject{0, RejectCode::missing_key,
                "its value is null, and its Kafka key does not give the columns under 'key'. For a key in "
                "Avro or Protobuf, set 'registry'; for any other, leave 'key' out"};
}

void ChangeReader::find_placeholders(Changes& changes) const {
  for (const int index : value_columns_) {
    const auto column = changes.rows->column(index);
    if (!Placeholders::suits(*column->type())) continue;
    for (const auto [row, change] : std::views::enumerate(changes.entries)) {
      const decode::SourcePosition source = decode::SourcePosition::parse(changes.orders[row]);
      // An insert or a snapshot has every value, so what looks like a placeholder there is the value itself.
      const bool may_lack = change.act == Act::put && (source.op == 'u' || change.changes_key);
      change.lacks_values |= may_lack && placeholders_.is_at(*column, row);
      change.has_large_value |= purpose_ == Purpose::retry && Placeholders::may_be_left_out(*column, row);
    }
  }
}

void ChangeReader::set_deletion_times(const RowKeys::Reader& reader, Instant now, Changes& changes) const {
  const int index = changes.rows->schema()->GetFieldIndex(std::string(shape::deleted_at_column));
  const auto field = changes.rows->schema()->field(index);
  decode::Column times(*field);
  for (const auto [row, change] : std::views::enumerate(changes.entries)) {
    if (change.act == Act::put) continue;
    const auto at_source = options_.mode == Mode::debezium
                               ? decode::SourcePosition::parse(changes.orders[row]).time_ms
                               : std::nullopt;
    const int64_t in_kafka = reader.place(row)->timestamp_us;
    times.set(row, at_source ? *at_source * 1000 : in_kafka > 0 ? in_kafka : epoch_micros(now));
  }
  changes.rows =
      changes.rows->SetColumn(index, field, arrow::MakeArray(times.finish(changes.rows->num_rows())))
          .ValueOrDie();
}

std::shared_ptr<arrow::ArrayData> build_cdc_column(
    const arrow::Field& field, int64_t rows,
    const std::function<std::string_view(int64_t row)>& position_of) {
  decode::Column column(field);
  for (int64_t row = 0; row < rows; ++row) {
    const auto source = decode::SourcePosition::parse(position_of(row));
    if (source.op == 0) continue;
    column.set_struct(row);
    column.child(0).set_bytes(row, {&source.op, 1});
    if (source.time_ms) column.child(1).set(row, *source.time_ms * 1000);
    if (source.position.empty()) continue;
    column.child(2).set_bytes(row, source.log);
    column.child(3).set_bytes(row, source.position);
  }
  return column.finish(rows);
}

}  // namespace calve::upsert
