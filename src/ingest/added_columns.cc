#include "ingest/added_columns.h"

#include <algorithm>
#include <limits>

#include <arrow/util/utf8.h>

#include "base/text.h"
#include "decode/column.h"
#include "shape/columns.h"

namespace calve::ingest {
namespace {

using iceberg::Field;
using iceberg::TypeId;

enum KafkaChild : size_t { topic, partition, offset, timestamp, key, headers };

void set_unless_null(decode::Column& column, int64_t row, std::string_view bytes) {
  if (bytes.data() != nullptr) column.set_bytes(row, bytes);
}

void set_headers(decode::Column& column, int64_t row, std::span<const kafka::Header> list) {
  int64_t end = column.next_element();
  decode::Column& elements = column.child(0);
  for (const kafka::Header& header : list) {
    elements.set_struct(end);
    // Kafka says that these keys are UTF-8 but does not check, and engines fail on a string that is not.
    if (arrow::util::ValidateUTF8(header.key)) {
      elements.child(0).set_bytes(end, header.key);
    } else {
      elements.child(0).set_bytes(end, printable(header.key));
    }
    set_unless_null(elements.child(1), end++, header.value);
  }
  column.set_list(row, end);
}

std::vector<Field> added_fields() {
  const auto field = [](std::string_view name, TypeId type, const char* doc) {
    return Field{.name = std::string(name), .type = {type}, .doc = doc};
  };
  return {kafka_field(),
          ingested_at_field(),
          field(shape::key_column, TypeId::structure, "The record's key, decoded"),
          field(shape::schema_id_column, TypeId::string, "The schema that the record was written with"),
          field(shape::schema_name_column, TypeId::string, "The record's type"),
          field(shape::raw_column, TypeId::binary, "The record's value, unchanged"),
          shape::cdc_field(),
          shape::deleted_at_field()};
}

auto find_added(std::span<const Field> fields, std::string_view name) {
  return std::ranges::find_if(
      fields, [&](const Field& field) { return field.name == name && shape::is_added_column(field); });
}

bool takes_own_columns(const shape::Shape& shape, const TableOptions& options) {
  const auto asked = options.properties.find(shape::own_columns_property);
  return options.keying.has_index() ||
         (asked == options.properties.end() ? shape.takes_own_columns : asked->second != "false");
}

bool is_needed(const std::string& name, const shape::Shape& shape, const TableOptions& options) {
  const shape::History& history = shape.value.history;
  const bool keeps_raw = options.keeps_raw;
  if (name == shape::cdc_column) return options.shaping.decoding.has_change_events;
  if (name == shape::deleted_at_column) return options.keying.has_soft_deletes;
  if (name == shape::key_column) return !shape.key.fields.empty();
  if (name == shape::raw_column) return keeps_raw;
  if (!takes_own_columns(shape, options)) return keeps_raw && name == shape::schema_id_column;
  if (shape.wanted_columns.contains(name)) return true;
  if (name == shape::schema_id_column) {
    return keeps_raw || std::ranges::any_of(history.versions, [](const shape::Version& version) {
             return !version.id.empty();
           });
  }
  const auto has_another_name = [&](const shape::Lineage& lineage) {
    return history.versions[lineage.newest].name != history.versions[history.lineages[0].newest].name;
  };
  return name != shape::schema_name_column || std::ranges::any_of(history.lineages, has_another_name);
}

}  // namespace

Field kafka_field() {
  const auto field = [](const char* name, iceberg::Type type) {
    return Field{.name = name, .type = std::move(type)};
  };
  const iceberg::Type header =
      iceberg::struct_of({field("key", {TypeId::string}), field("value", {TypeId::binary})});
  return {.name = std::string(shape::kafka_column),
          .type = iceberg::struct_of(
              {field("topic", {TypeId::string}), field("partition", {TypeId::int32}),
               field("offset", {TypeId::int64}), field("timestamp", {TypeId::timestamptz}),
               field("key", {TypeId::binary}), field("headers", iceberg::list_of(header))}),
          .doc = "The Kafka record that this row came from"};
}

Field ingested_at_field() {
  return {.name = std::string(shape::ingested_at_column),
          .type = {TypeId::timestamptz},
          .doc = "When Calve read the record"};
}

std::vector<Field> with_added_columns(const shape::Shape& shape, std::span<const Field> existing,
                                      const TableOptions& options) {
  std::vector<Field> fields = shape.value.fields;
  for (const Field& added : added_fields()) {
    const auto found = find_added(existing, added.name);
    if (found == existing.end() && !is_needed(added.name, shape, options)) continue;
    Field& field = fields.emplace_back(found == existing.end() ? added : *found);
    if (field.name == shape::key_column && field.type.id == TypeId::structure)
      field.type.fields = shape.key.fields;
  }
  return fields;
}

Result<> check_added_columns(std::span<const Field> fields) {
  for (const Field& added : added_fields()) {
    const auto found = find_added(fields, added.name);
    if (found == fields.end() || has_shape_of(*found, added)) continue;
    return fail(ErrorKind::invalid,
                "the column {} is not of the type that Calve writes; rename it with another engine",
                added.name);
  }
  return {};
}

bool has_shape_of(const Field& field, const Field& expected) {
  const auto& children = expected.type.fields;
  return field.name == expected.name && field.type.id == expected.type.id &&
         field.type.fields.size() >= children.size() &&
         std::ranges::equal(std::span(field.type.fields).first(children.size()), children, has_shape_of);
}

std::shared_ptr<arrow::ArrayData> build_kafka_column(const arrow::Field& field, const RecordChunk& chunk,
                                                     std::span<const size_t> records) {
  const int64_t rows = std::ssize(records);
  decode::Column column(field);
  column.set_all_present(rows);
  auto run = chunk.runs().begin();
  for (const auto [row, index] : std::views::enumerate(records)) {
    while (run->end <= index) ++run;
    column.child(topic).set_bytes(row, run->partition.topic);
    column.child(partition).set(row, run->partition.index);
    column.child(offset).set(row, chunk.offset(index));
    if (const int64_t time = chunk.timestamp_ms(index);
        time >= 0 && time <= std::numeric_limits<int64_t>::max() / 1000) {
      column.child(timestamp).set(row, time * 1000);
    }
    set_unless_null(column.child(key), row, chunk.key(index));
    // Keys differ too much for the first to say anything about the rest.
    if (row == 1) {
      for (const KafkaChild child : {topic, partition, offset, timestamp})
        column.child(child).expect_growth(static_cast<double>(rows) / 2);
    }
  }
  if (chunk.has_headers()) {
    arrow::util::InitializeUTF8();
    std::vector<kafka::Header> scratch;
    for (const auto [row, index] : std::views::enumerate(records))
      set_headers(column.child(headers), row, chunk.record(index, scratch).headers);
  } else {
    column.child(headers).set_all_present(rows);
  }
  return column.finish(rows);
}

std::shared_ptr<arrow::ArrayData> build_ingested_at_column(const arrow::Field& field,
                                                           const RecordChunk& chunk,
                                                           std::span<const size_t> records, Instant now) {
  decode::Column column(field);
  for (const auto [row, index] : std::views::enumerate(records))
    column.set(row, epoch_micros(chunk.read_times.empty() ? now : chunk.read_times[index]));
  return column.finish(std::ssize(records));
}

std::shared_ptr<arrow::ArrayData> build_schema_column(const arrow::Field& field,
                                                      std::span<const shape::WriterType* const> types) {
  decode::Column column(field);
  const bool is_id = field.name() == shape::schema_id_column;
  for (const auto [row, type] : std::views::enumerate(types)) {
    if (type != nullptr && !type->provenance.id.empty())
      column.set_bytes(row, is_id ? type->provenance.id : type->name);
  }
  return column.finish(std::ssize(types));
}

std::shared_ptr<arrow::ArrayData> build_raw_column(const arrow::Field& field, const RecordChunk* chunk,
                                                   std::span<const size_t> records) {
  decode::Column column(field);
  for (const auto [row, index] : std::views::enumerate(records)) {
    if (chunk != nullptr) set_unless_null(column, row, chunk->value(index));
  }
  return column.finish(std::ssize(records));
}

}  // namespace calve::ingest
