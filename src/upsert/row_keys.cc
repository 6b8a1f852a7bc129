#include "upsert/row_keys.h"

#include <cstring>

#include <arrow/api.h>

#include "base/ranges.h"
#include "base/text.h"
#include "base/time_text.h"
#include "decode/source_field.h"
#include "decode/source_position.h"
#include "shape/columns.h"
#include "table/sortable.h"
#include "upsert/key_bytes.h"

namespace calve::upsert {
namespace {

using iceberg::Field;
using iceberg::FieldId;
using Column = std::shared_ptr<arrow::Array>;
using Names = std::vector<std::string>;
using NamedColumns = std::vector<std::optional<NamedColumn>>;

enum PlacePart : size_t { timestamp, offset, partition, topic };
enum CdcPart : size_t { op, source_time, log, position };

const Names place_names{"_kafka.timestamp", "_kafka.offset", "_kafka.partition", "_kafka.topic"};
const Names cdc_names{"_cdc.op", "_cdc.timestamp", "_cdc.log", "_cdc.position"};
const Names raw_key_names{"_kafka.key"};

bool has_value(const Column& column, int64_t row) { return column && column->IsValid(row); }
std::string_view text_at(const Column& column, int64_t row) {
  return has_value(column, row) ? table::bytes_at(*column, row) : "";
}
int64_t number_at(const Column& column, int64_t row) {
  return has_value(column, row) ? std::get<int64_t>(table::value_at(*column, row)) : 0;
}

Result<NamedColumns> find_all(const iceberg::Schema& schema, const Names& names, std::string_view setting) {
  NamedColumns columns;
  columns.reserve(names.size());
  for (const std::string& name : names)
    columns.push_back(CALVE_TRY(NamedColumn::find(schema, name, setting)));
  return columns;
}

std::optional<NamedColumn> find_beside(const iceberg::Schema& schema, const NamedColumn& column,
                                       std::string_view suffix) {
  return NamedColumn::find(schema, schema.full_name(column.field.id).append(suffix), "")
      .value_or(std::nullopt);
}

NamedColumns find_nanos(const iceberg::Schema& schema, const NamedColumns& columns) {
  NamedColumns found(columns.size());
  for (auto [column, nanos] : std::views::zip(columns, found)) {
    if (column) nanos = find_beside(schema, *column, decode::remainder_suffix);
    if (nanos && nanos->field.type.id != iceberg::TypeId::int32) nanos.reset();
  }
  return found;
}

NamedColumns find_siblings(const iceberg::Schema& schema, const NamedColumns& columns) {
  NamedColumns found;
  for (const auto& [column, suffix] : std::views::cartesian_product(columns, sibling_suffixes)) {
    if (auto sibling = column ? find_beside(schema, *column, suffix) : std::nullopt) found.push_back(sibling);
  }
  return found;
}

// Text that is a time, spelt so that it sorts as the time does. With more digits than a timestamp holds,
// JSON's times are inferred as text.
std::optional<std::string> as_utc_nanos(std::string_view text) {
  constexpr size_t seconds_end = 19;
  if (text.size() < seconds_end || text[4] != '-') return std::nullopt;
  std::string_view zone = text.substr(seconds_end);
  std::string_view fraction;
  if (zone.starts_with('.')) {
    fraction = zone.substr(1, zone.find_first_not_of("0123456789", 1) - 1);
    zone.remove_prefix(1 + fraction.size());
  }
  const auto seconds = parse_timestamp(std::string(text.substr(0, seconds_end)).append(zone));
  if (!seconds) return std::nullopt;
  return fmt::format("{:.19}.{:0<9.9}Z", format_instant(from_epoch_micros(seconds->micros)), fraction);
}

// The field of the decoded Kafka key that stands for one of the key's columns.
std::optional<NamedColumn> find_in_kafka_key(const iceberg::Schema& schema, const Field& decoded,
                                             const Names& key, const std::string& name) {
  const auto last_part = [](const std::string& path) { return path.substr(path.rfind('.') + 1); };
  Names candidates{name};
  if (std::ranges::count(key, last_part(name), last_part) == 1) candidates.push_back(last_part(name));
  // A key that is one plain value is decoded into a field of that name.
  if (key.size() == 1 && decoded.type.fields.size() == 1) candidates.emplace_back("value");
  for (const std::string& candidate : candidates) {
    auto found = NamedColumn::find(schema, fmt::format("{}.{}", decoded.name, candidate), "key");
    if (found && *found) return *std::move(found);
  }
  return std::nullopt;
}

// Only these fields, in the structs that lead to them.
std::vector<Field> prune(std::vector<Field> fields, const std::set<FieldId>& wanted) {
  for (Field& field : fields) {
    if (!wanted.contains(field.id)) field.type.fields = prune(std::move(field.type.fields), wanted);
  }
  std::erase_if(fields,
                [&](const Field& field) { return !wanted.contains(field.id) && field.type.fields.empty(); });
  return fields;
}

}  // namespace

std::optional<Place> Place::parse(std::string_view bytes) {
  std::array<int64_t, 3> numbers{};
  if (bytes.size() < sizeof numbers) return std::nullopt;
  std::memcpy(numbers.data(), bytes.begin(), sizeof numbers);
  return Place{numbers[0], numbers[1], numbers[2], bytes.substr(sizeof numbers)};
}

void Place::append_to(std::string& bytes) const {
  const std::array numbers{timestamp_us, offset, partition};
  bytes.append(reinterpret_cast<const char*>(numbers.data()), sizeof numbers).append(topic);
}

std::string with_time_in_utc(std::string_view order) {
  const std::string_view text = order.substr(0, order.find('\0'));
  return as_utc_nanos(text).value_or(std::string(text)).append(order.substr(text.size()));
}

Result<std::optional<NamedColumn>> NamedColumn::find(const iceberg::Schema& schema, const std::string& name,
                                                     std::string_view setting) {
  const std::optional<std::string> resolved = schema.resolve(name);
  if (!resolved) return std::nullopt;
  const Field& field = *schema.find(*resolved);
  auto path = table::find_column(schema.fields, field.id);
  if (path && !field.type.is_nested()) return NamedColumn{field, *std::move(path)};
  return fail(ErrorKind::invalid,
              "{} names '{}', which is not one plain value in each row; name a column outside any list or "
              "map, or each field of a struct",
              setting, printable(name));
}

Result<RowKeys> RowKeys::of(std::vector<Field> fields, const Options& options) {
  RowKeys keys;
  keys.options_ = options;
  keys.schema_.fields = std::move(fields);
  const iceberg::Schema& schema = keys.schema_;
  keys.key_ = CALVE_TRY(find_all(schema, options.key, "key"));
  keys.order_ = CALVE_TRY(find_all(schema, options.order_by, "order_by"));
  keys.raw_key_ = CALVE_TRY(find_all(schema, raw_key_names, "Calve"));
  keys.place_ = CALVE_TRY(find_all(schema, place_names, "Calve"));
  if (options.mode == Mode::debezium) keys.cdc_ = CALVE_TRY(find_all(schema, cdc_names, "Calve"));
  if (options.delete_when) {
    keys.markers_ = CALVE_TRY(find_all(schema, {options.delete_when->column}, "delete_when"));
    add_all(keys.markers_, find_siblings(schema, keys.markers_));
  }
  if (options.has_soft_deletes)
    keys.deleted_at_ = CALVE_TRY(NamedColumn::find(schema, std::string(shape::deleted_at_column), "Calve"));
  if (const Field* decoded = schema.find(shape::key_column);
      decoded != nullptr && decoded->type.id == iceberg::TypeId::structure) {
    keys.decoded_key_ = {*decoded, *table::find_column(schema.fields, decoded->id)};
    for (const std::string& name : options.key)
      keys.key_in_kafka_.push_back(find_in_kafka_key(schema, *decoded, options.key, name));
    for (const auto [index, field] : std::views::enumerate(decoded->type.fields)) {
      if (options.mode == Mode::debezium && !field.name.ends_with(decode::remainder_suffix))
        keys.primary_key_.push_back(static_cast<int>(index));
    }
  }
  keys.key_nanos_ = find_nanos(schema, keys.key_);
  keys.kafka_nanos_ = find_nanos(schema, keys.key_in_kafka_);
  keys.order_nanos_ = find_nanos(schema, keys.order_);
  keys.order_siblings_ = find_siblings(schema, keys.order_);
  return keys;
}

Result<std::vector<Field>> RowKeys::columns_needed(const iceberg::Schema& schema, const Options& options,
                                                   bool with_places) {
  const RowKeys keys = CALVE_TRY(of(schema.fields, options));
  std::set<FieldId> wanted;
  const auto want = [&](std::span<const std::optional<NamedColumn>> columns) {
    for (const auto& column : columns) {
      if (column) wanted.insert(column->field.id);
    }
  };
  for (const Columns* columns : {&keys.key_, &keys.key_nanos_, &keys.order_, &keys.order_nanos_, &keys.cdc_})
    want(*columns);
  if (options.key.empty()) {
    want({&keys.decoded_key_, 1});
    want(keys.raw_key_);
  }
  if (with_places) {
    want(keys.place_);
    want(keys.markers_);
    want({&keys.deleted_at_, 1});
  }
  if (options.dedupe_window) want({&keys.place_[timestamp], 1});
  return prune(schema.fields, wanted);
}

Result<RowKeys::Reader> RowKeys::read(const arrow::RecordBatch& batch) const {
  const auto take = [&](std::span<const std::optional<NamedColumn>> named) -> Result<std::vector<Column>> {
    std::vector<Column> columns;
    columns.reserve(named.size());
    for (const auto& column : named)
      columns.push_back(column ? CALVE_TRY(table::column_at(batch, column->path)) : nullptr);
    return columns;
  };
  Reader reader;
  reader.keys_ = this;
  reader.key_ = CALVE_TRY(take(key_));
  reader.key_in_kafka_ = CALVE_TRY(take(key_in_kafka_));
  reader.order_ = CALVE_TRY(take(order_));
  reader.key_nanos_ = CALVE_TRY(take(key_nanos_));
  reader.kafka_nanos_ = CALVE_TRY(take(kafka_nanos_));
  reader.order_nanos_ = CALVE_TRY(take(order_nanos_));
  reader.order_siblings_ = CALVE_TRY(take(order_siblings_));
  reader.decoded_key_ = CALVE_TRY(take({&decoded_key_, 1}))[0];
  reader.raw_key_ = CALVE_TRY(take(raw_key_))[0];
  reader.place_ = CALVE_TRY(take(place_));
  reader.cdc_ = CALVE_TRY(take(cdc_));
  reader.markers_ = CALVE_TRY(take(markers_));
  reader.deleted_at_ = CALVE_TRY(take({&deleted_at_, 1}))[0];
  return reader;
}

bool RowKeys::Reader::append_key(int64_t row, std::string& key) const {
  if (key_.empty()) return append_kafka_key(row, key);
  for (const auto& [values, nanos, column] : std::views::zip(key_, key_nanos_, keys_->key_)) {
    if (!has_value(values, row)) return false;
    append_key_value(key, *values, column->field.type, row);
    append_key_nanos(key, number_at(nanos, row));
  }
  return true;
}

bool RowKeys::Reader::append_kafka_key(int64_t row, std::string& key) const {
  if (!has_value(decoded_key_, row)) {
    if (has_value(raw_key_, row)) (key += raw_key_mark) += table::bytes_at(*raw_key_, row);
    return has_value(raw_key_, row);
  }
  const auto& fields = static_cast<const arrow::StructArray&>(*decoded_key_);
  // A primary key has no nulls, so one with fewer fields is another key.
  const auto is_null = [&](int index) { return fields.field(index)->IsNull(row); };
  if (std::ranges::all_of(std::views::iota(0, fields.num_fields()), is_null) ||
      std::ranges::any_of(keys_->primary_key_, is_null))
    return false;
  key += decoded_key_mark;
  append_key_value(key, fields, keys_->decoded_key_->field.type, row);
  return true;
}

bool RowKeys::Reader::append_key_from_kafka(int64_t row, std::string& key) const {
  return !key_.empty() && std::ranges::all_of(std::views::iota(size_t{0}, key_.size()), [&](size_t part) {
    return keys_->key_[part] && append_key_part(part, row, key);
  });
}

bool RowKeys::Reader::append_key_part(size_t part, int64_t row, std::string& key) const {
  const Field& column = keys_->key_[part]->field;
  if (!has_value(decoded_key_, row)) {
    return key_.size() == 1 && has_value(raw_key_, row) &&
           append_key_from_bytes(key, column, table::bytes_at(*raw_key_, row));
  }
  const Column& values = key_in_kafka_[part];
  if (!has_value(values, row)) return false;
  const iceberg::Type& type = keys_->key_in_kafka_[part]->field.type;
  if (!can_promote(type, column.type))
    return append_key_from_text(key, column, to_string(table::value_at(*values, row), type));
  append_key_value(key, *values, type, row);
  if (key_nanos_[part]) append_key_nanos(key, number_at(kafka_nanos_[part], row));
  return true;
}

bool RowKeys::Reader::append_order(int64_t row, std::string& order) const {
  if (keys_->options_.dedupe_window) {
    const int64_t time = number_at(place_[timestamp], row);
    order.append(reinterpret_cast<const char*>(&time), sizeof time);
  }
  if (!cdc_.empty() && !text_at(cdc_[op], row).empty()) {
    decode::SourcePosition{text_at(cdc_[op], row)[0], number_at(cdc_[source_time], row) / 1000,
                           text_at(cdc_[log], row), text_at(cdc_[position], row)}
        .append_to(order);
  }
  for (const Column& values : order_) {
    if (!has_value(values, row)) return false;
    // Only the first, which can be found in a stored order without knowing the types.
    const bool may_be_time = &values == order_.data() && values->type_id() == arrow::Type::STRING;
    const auto time = may_be_time ? as_utc_nanos(text_at(values, row)) : std::nullopt;
    if (time) {
      table::append_sortable_bytes(order, *time);
    } else {
      table::append_sortable(order, table::value_at(*values, row));
    }
  }
  // They only break ties, so that an order is the same before its table has a column for them.
  if (std::ranges::any_of(order_nanos_, [&](const Column& nanos) { return has_value(nanos, row); })) {
    for (const Column& nanos : order_nanos_) table::append_sortable(order, number_at(nanos, row));
  }
  return true;
}

bool RowKeys::Reader::has_stray_order(int64_t row) const {
  return std::ranges::any_of(order_siblings_, [&](const Column& values) { return has_value(values, row); });
}

bool RowKeys::Reader::is_marked(int64_t row) const {
  for (const auto& [marker, column] : std::views::zip(markers_, keys_->markers_)) {
    if (!has_value(marker, row)) continue;
    const std::vector<std::string>& values = keys_->options_.delete_when->values;
    return marker->type_id() == arrow::Type::STRING
               ? std::ranges::contains(values, table::bytes_at(*marker, row))
               : std::ranges::contains(values, to_string(table::value_at(*marker, row), column->field.type));
  }
  return false;
}

bool RowKeys::Reader::inherits_order(int64_t row) const {
  return has_value(deleted_at_, row) && !is_marked(row);
}

std::optional<Place> RowKeys::Reader::place(int64_t row) const {
  if (!has_value(place_[offset], row)) return std::nullopt;
  return Place{number_at(place_[timestamp], row), number_at(place_[offset], row),
               number_at(place_[partition], row), text_at(place_[topic], row)};
}

std::string RowKeys::Reader::describe_null(std::span<const Column> columns,
                                           std::span<const std::string> names, int64_t row) const {
  const auto null =
      std::ranges::find_if(columns, [&](const Column& column) { return !has_value(column, row); });
  const std::string& name = names[null - columns.begin()];
  if (*null) return name + " is null, absent, or of another type than its column";
  if (keys_->schema_.resolve("after." + name))
    return fmt::format("it has after.{}, as Debezium's events do; use 'mode: debezium'", name);
  return fmt::format("no record has had {}; did you mean {}?", name, keys_->schema_.nearest_name(name));
}

std::string RowKeys::Reader::describe_missing_key(int64_t row) const {
  if (!key_.empty()) return "it has no key: " + describe_null(key_, keys_->options_.key, row);
  return has_value(raw_key_, row)
             ? "a field of its Kafka key is null or absent"
             : "it has no Kafka key; to take the key from the value, name its columns under 'key'";
}

std::string RowKeys::Reader::describe_missing_order(int64_t row) const {
  return "it has nothing to order by: " + describe_null(order_, keys_->options_.order_by, row);
}

}  // namespace calve::upsert
