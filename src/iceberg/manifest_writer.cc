#include <algorithm>
#include <set>

#include "avro/container.h"
#include "base/text.h"
#include "iceberg/avro_fields.h"
#include "iceberg/manifest.h"
#include "iceberg/manifest_ids.h"
#include "iceberg/metadata_json.h"
#include "iceberg/schema_json.h"

namespace calve::iceberg {
namespace {

constexpr int64_t unassigned = -1;

// Every fixed gets a name of its own, since Avro refuses to define one twice.
std::string avro_type(const Type& type, FieldId id) {
  const auto fixed = [&](int32_t size, std::string_view attributes) {
    return fmt::format(R"({{"type":"fixed","name":"fixed_{}","size":{}{}}})", id, size, attributes);
  };
  switch (type.id) {
    case TypeId::date: return R"({"type":"int","logicalType":"date"})";
    case TypeId::time: return R"({"type":"long","logicalType":"time-micros"})";
    case TypeId::timestamp:
    case TypeId::timestamptz:
      return fmt::format(R"({{"type":"long","logicalType":"timestamp-micros","adjust-to-utc":{}}})",
                         type.id == TypeId::timestamptz);
    case TypeId::decimal:
      return fixed(
          decimal_width(type.precision),
          fmt::format(R"(,"logicalType":"decimal","precision":{},"scale":{})", type.precision, type.scale));
    case TypeId::uuid: return fixed(16, R"(,"logicalType":"uuid")");
    case TypeId::fixed: return fixed(type.length, "");
    case TypeId::binary: return R"("bytes")";
    default: return fmt::format(R"("{}")", to_string(type));
  }
}

std::string partition_record(const PartitionSpec& spec, const std::vector<Type>& types) {
  std::set<std::string> names;
  std::string fields;
  for (size_t i = 0; i < types.size(); ++i) {
    std::string name = avro::sanitize_name(spec.fields[i].name);
    while (!names.insert(name).second) name += '_';
    if (i > 0) fields += ',';
    fields += optional_field(spec.fields[i].id.value, name, avro_type(types[i], spec.fields[i].id));
  }
  return record_type("r102", {fields});
}

std::string metric_field(file_id::MetricMap ids, std::string_view name, std::string_view value_type) {
  const std::string pair = record_type(
      fmt::format("k{}_v{}", ids.key, ids.value),
      {required_field(ids.key, "key", R"("int")"), required_field(ids.value, "value", value_type)});
  return optional_field(ids.map, name,
                        fmt::format(R"({{"type":"array","items":{},"logicalType":"map"}})", pair));
}

std::string entry_schema(const PartitionSpec& spec, const std::vector<Type>& types, int32_t format_version) {
  std::string last_fields =
      optional_field(file_id::referenced_data_file, "referenced_data_file", R"("string")");
  if (format_version >= 3) {
    last_fields +=
        fmt::format(",{},{},{}", optional_field(file_id::first_row_id, "first_row_id", R"("long")"),
                    optional_field(file_id::content_offset, "content_offset", R"("long")"),
                    optional_field(file_id::content_size_in_bytes, "content_size_in_bytes", R"("long")"));
  }
  const std::string file = record_type(
      "r2",
      {required_field(file_id::content, "content", R"("int")"),
       required_field(file_id::file_path, "file_path", R"("string")"),
       required_field(file_id::file_format, "file_format", R"("string")"),
       required_field(file_id::partition, "partition", partition_record(spec, types)),
       required_field(file_id::record_count, "record_count", R"("long")"),
       required_field(file_id::file_size_in_bytes, "file_size_in_bytes", R"("long")"),
       metric_field(file_id::column_sizes, "column_sizes", R"("long")"),
       metric_field(file_id::value_counts, "value_counts", R"("long")"),
       metric_field(file_id::null_value_counts, "null_value_counts", R"("long")"),
       metric_field(file_id::nan_value_counts, "nan_value_counts", R"("long")"),
       metric_field(file_id::lower_bounds, "lower_bounds", R"("bytes")"),
       metric_field(file_id::upper_bounds, "upper_bounds", R"("bytes")"),
       optional_field(file_id::key_metadata, "key_metadata", R"("bytes")"),
       optional_field(file_id::split_offsets, "split_offsets", list_type(file_id::split_offset, R"("long")")),
       optional_field(file_id::equality_ids, "equality_ids", list_type(file_id::equality_id, R"("int")")),
       optional_field(file_id::sort_order_id, "sort_order_id", R"("int")"), last_fields});
  return record_type("manifest_entry",
                     {required_field(entry_id::status, "status", R"("int")"),
                      optional_field(entry_id::snapshot_id, "snapshot_id", R"("long")"),
                      optional_field(entry_id::sequence_number, "sequence_number", R"("long")"),
                      optional_field(entry_id::file_sequence_number, "file_sequence_number", R"("long")"),
                      required_field(entry_id::data_file, "data_file", file)});
}

void write_value(avro::Encoder& out, const Value& value, const Type& type) {
  if (!write_presence(out, !is_null(value))) return;
  if (const auto* integer = std::get_if<int64_t>(&value)) return out.write_long(*integer);
  // For the rest, Avro's encoding is that of a bound, give or take a length or padding.
  std::string bytes = to_bound(value, type);
  if (type.id == TypeId::string || type.id == TypeId::binary) return out.write_bytes(bytes);
  if (type.id == TypeId::decimal) {
    bytes.insert(0, decimal_width(type.precision) - bytes.size(),
                 std::get<Int128>(value) < 0 ? '\xFF' : '\0');
  }
  out.write_fixed(bytes);
}

template <typename Metric>
void write_metric(avro::Encoder& out, const DataFile& file, std::optional<Metric> ColumnMetrics::* member) {
  const auto count =
      std::ranges::count_if(file.metrics, [&](const auto& column) { return (column.*member).has_value(); });
  if (!write_presence(out, count > 0)) return;
  out.begin_items(count);
  for (const ColumnMetrics& column : file.metrics) {
    if (!(column.*member)) continue;
    out.write_long(column.id.value);
    if constexpr (std::is_same_v<Metric, std::string>) {
      out.write_bytes(*(column.*member));
    } else {
      out.write_long(*(column.*member));
    }
  }
  out.end_items();
}

void write_numbers(avro::Encoder& out, const auto& items, auto number_of) {
  if (!write_presence(out, !items.empty())) return;
  out.begin_items(items.size());
  for (const auto& item : items) out.write_long(std::invoke(number_of, item));
  out.end_items();
}

void write_file(avro::Encoder& out, const DataFile& file, const std::vector<Type>& types) {
  out.write_long(static_cast<int64_t>(file.content));
  out.write_bytes(file.location);
  out.write_bytes(file.format);
  for (size_t i = 0; i < types.size(); ++i) write_value(out, file.partition[i], types[i]);
  out.write_long(file.record_count);
  out.write_long(file.size_bytes);
  write_metric(out, file, &ColumnMetrics::size_bytes);
  write_metric(out, file, &ColumnMetrics::value_count);
  write_metric(out, file, &ColumnMetrics::null_count);
  write_metric(out, file, &ColumnMetrics::nan_count);
  write_metric(out, file, &ColumnMetrics::lower_bound);
  write_metric(out, file, &ColumnMetrics::upper_bound);
  write_optional(out, file.key_metadata);
  write_numbers(out, file.split_offsets, std::identity{});
  write_numbers(out, file.equality_ids, &FieldId::value);
  write_optional(out, file.sort_order_id);
  write_optional(out, file.referenced_data_file);
}

// The values of one partition field so far.
class ValueRange {
 public:
  void include(const Value& value) {
    has_null_ |= is_null(value);
    has_nan_ |= is_nan(value);
    if (is_null(value) || is_nan(value)) return;
    if (is_null(lowest_) || compare(value, lowest_) < 0) lowest_ = value;
    if (compare(value, highest_) > 0) highest_ = value;
  }

  [[nodiscard]] PartitionSummary summary(const Type& type) const {
    if (is_null(lowest_)) return {.contains_null = has_null_, .contains_nan = has_nan_};
    return {has_null_, has_nan_, to_bound(lowest_, type), to_bound(highest_, type)};
  }

 private:
  bool has_null_ = false;
  bool has_nan_ = false;
  Value lowest_;
  Value highest_;
};

}  // namespace

struct ManifestWriter::State {
  std::vector<Type> types;
  std::vector<ValueRange> ranges;
  avro::ContainerWriter container;
  ManifestFile manifest;
  int32_t format_version;

  // `origin` is null for a new file.
  Result<> write(EntryStatus status, const DataFile& file, std::optional<int64_t> data_sequence_number,
                 const ManifestEntry* origin) {
    if (file.spec_id != manifest.spec_id || manifest_content(file.content) != manifest.content ||
        !std::ranges::equal(file.partition, types, fits)) {
      return fail(ErrorKind::invalid,
                  "the content or partition values of {} do not suit a manifest of spec {}", file.location,
                  manifest.spec_id);
    }
    avro::Encoder& out = container.encoder();
    const bool is_kept = origin != nullptr && status == EntryStatus::existing;
    out.write_long(static_cast<int64_t>(status));
    write_optional(out, (is_kept ? origin->snapshot_id : manifest.added_snapshot_id).value);
    write_optional(out, data_sequence_number);
    write_optional(out, origin == nullptr ? std::nullopt : origin->file_sequence_number);
    write_file(out, file, types);
    if (format_version >= 3) {
      write_optional(out, origin == nullptr ? std::nullopt : file.first_row_id);
      write_optional(out, file.content_offset);
      write_optional(out, file.content_bytes);
    }

    manifest.count(status, file.record_count);
    for (size_t i = 0; i < ranges.size(); ++i) ranges[i].include(file.partition[i]);
    if (int64_t& lowest = manifest.min_sequence_number;
        data_sequence_number && status != EntryStatus::deleted) {
      if (lowest == unassigned || *data_sequence_number < lowest) lowest = *data_sequence_number;
    }
    return container.end_record();
  }
};

void ManifestFile::count(EntryStatus status, int64_t rows) {
  const auto add = [&](std::optional<int64_t>& file_count, std::optional<int64_t>& row_count) {
    ++*file_count;
    // Only a damaged manifest has counts that overflow, and they are for information.
    if (__builtin_add_overflow(*row_count, rows, &*row_count)) row_count = 0;
  };
  switch (status) {
    case EntryStatus::added: return add(added_files, added_rows);
    case EntryStatus::existing: return add(existing_files, existing_rows);
    case EntryStatus::deleted: return add(deleted_files, deleted_rows);
  }
}

void ManifestFile::clear_counts() {
  added_files = existing_files = deleted_files = added_rows = existing_rows = deleted_rows = 0;
}

Result<ManifestWriter> ManifestWriter::start(const TableMetadata& table, int32_t spec_id,
                                             ManifestContent content, SnapshotId snapshot_id) {
  const PartitionSpec* spec = table.find_spec(spec_id);
  if (spec == nullptr) return fail(ErrorKind::invalid, "the table has no partition spec {}", spec_id);
  for (const PartitionField& field : spec->fields) {
    if (table.partition_type(field)) continue;
    return fail(ErrorKind::unsupported,
                "cannot write files partitioned by '{}': its transform, {}, or its column is not known",
                printable(field.name), printable(to_string(field.transform)));
  }
  const std::vector<Type> types = table.partition_types(*spec);
  avro::ContainerWriter container(entry_schema(*spec, types, table.format_version),
                                  {{"schema", schema_text(table, table.schema())},
                                   {"schema-id", std::to_string(table.current_schema_id)},
                                   {"partition-spec", to_json(spec->fields)},
                                   {"partition-spec-id", std::to_string(spec_id)},
                                   {"format-version", std::to_string(table.format_version)},
                                   {"content", content == ManifestContent::data ? "data" : "deletes"}});
  ManifestFile manifest{.spec_id = spec_id,
                        .content = content,
                        .sequence_number = unassigned,
                        .min_sequence_number = unassigned,
                        .added_snapshot_id = snapshot_id};
  manifest.clear_counts();
  return ManifestWriter(std::make_unique<State>(types, std::vector<ValueRange>(types.size()),
                                                std::move(container), std::move(manifest),
                                                table.format_version));
}

ManifestWriter::ManifestWriter(std::unique_ptr<State> state) : state_(std::move(state)) {}
ManifestWriter::ManifestWriter(ManifestWriter&&) noexcept = default;
ManifestWriter& ManifestWriter::operator=(ManifestWriter&&) noexcept = default;
ManifestWriter::~ManifestWriter() = default;

Result<> ManifestWriter::add(const DataFile& file, std::optional<int64_t> data_sequence_number) {
  return state_->write(EntryStatus::added, file, data_sequence_number, nullptr);
}

Result<> ManifestWriter::keep(const ManifestEntry& entry) {
  return state_->write(EntryStatus::existing, entry.file, entry.data_sequence_number, &entry);
}

Result<> ManifestWriter::remove(const ManifestEntry& entry) {
  return state_->write(EntryStatus::deleted, entry.file, entry.data_sequence_number, &entry);
}

Result<ManifestFile> ManifestWriter::finish(storage::ObjectStore& store, const std::string& location) {
  const std::unique_ptr<State> state = std::move(state_);
  const std::string file = CALVE_TRY(std::move(state->container).finish());
  CALVE_TRY(store.write(location, file));
  ManifestFile manifest = std::move(state->manifest);
  manifest.location = location;
  manifest.size_bytes = std::ssize(file);
  for (size_t i = 0; i < state->types.size(); ++i) {
    manifest.partitions.push_back(state->ranges[i].summary(state->types[i]));
  }
  return manifest;
}

ManifestFile assign_sequence_number(ManifestFile manifest, int64_t sequence_number) {
  manifest.sequence_number = sequence_number;
  if (manifest.min_sequence_number == unassigned) manifest.min_sequence_number = sequence_number;
  return manifest;
}

}  // namespace calve::iceberg
