#include "avro/container.h"
#include "base/text.h"
#include "iceberg/avro_fields.h"
#include "iceberg/manifest.h"
#include "iceberg/manifest_ids.h"

namespace calve::iceberg {
namespace {

// Far beyond any real spec; it keeps a damaged count from filling memory.
constexpr size_t partition_fields_max = 10'000;

PartitionSummary read_summary(avro::Decoder& in, const avro::Type& record) {
  PartitionSummary summary;
  read_fields(in, record, [&](int32_t id, const avro::Type& type) {
    switch (id) {
      case list_id::contains_null: summary.contains_null = read_flag(in, type); break;
      case list_id::contains_nan: summary.contains_nan = read_flag(in, type); break;
      case list_id::lower_bound: summary.lower_bound = read_text(in, type); break;
      case list_id::upper_bound: summary.upper_bound = read_text(in, type); break;
      default: return false;
    }
    return true;
  });
  return summary;
}

ManifestFile read_record(avro::Decoder& in, const avro::Type& record, SnapshotId snapshot_id) {
  ManifestFile manifest{.added_snapshot_id = snapshot_id, .has_partition_summaries = false};
  read_fields(in, record, [&](int32_t id, const avro::Type& type) {
    switch (id) {
      case list_id::manifest_path: manifest.location = read_text(in, type); break;
      case list_id::manifest_length: manifest.size_bytes = read_int64(in, type); break;
      case list_id::partition_spec_id: manifest.spec_id = read_int32(in, type); break;
      case list_id::content: manifest.content = static_cast<ManifestContent>(read_int32(in, type)); break;
      case list_id::sequence_number: manifest.sequence_number = read_int64(in, type); break;
      case list_id::min_sequence_number: manifest.min_sequence_number = read_int64(in, type); break;
      case list_id::added_snapshot_id: manifest.added_snapshot_id = SnapshotId{read_int64(in, type)}; break;
      case list_id::added_files_count: manifest.added_files = read_int32(in, type); break;
      case list_id::existing_files_count: manifest.existing_files = read_int32(in, type); break;
      case list_id::deleted_files_count: manifest.deleted_files = read_int32(in, type); break;
      case list_id::added_rows_count: manifest.added_rows = read_int64(in, type); break;
      case list_id::existing_rows_count: manifest.existing_rows = read_int64(in, type); break;
      case list_id::deleted_rows_count: manifest.deleted_rows = read_int64(in, type); break;
      case list_id::key_metadata: manifest.key_metadata = read_text(in, type); break;
      case list_id::first_row_id: manifest.first_row_id = read_int64(in, type); break;
      case list_id::partitions:
        manifest.has_partition_summaries = true;
        read_elements(in, type, [&](const avro::Type& element) {
          manifest.partitions.push_back(read_summary(in, element));
          if (manifest.partitions.size() > partition_fields_max) {
            in.reject("a manifest has too many summaries");
          }
        });
        break;
      default: return false;
    }
    return true;
  });
  if (manifest.location.empty() || manifest.size_bytes < 0) in.reject("a manifest has no path or length");
  if (manifest.content != ManifestContent::data && manifest.content != ManifestContent::deletes) {
    in.reject("a manifest holds neither data nor deletes");
  }
  return manifest;
}

Result<std::vector<ManifestFile>> parse_list(std::string_view file, const Snapshot& snapshot) {
  const auto reader = CALVE_TRY(avro::ContainerReader::open(file));
  const avro::Type& record = reader.schema().root();
  CALVE_TRY(
      require_fields(record, {list_id::manifest_path, list_id::manifest_length, list_id::partition_spec_id}));
  std::vector<ManifestFile> manifests;
  CALVE_TRY(reader.read([&](avro::Decoder& in) -> Result<> {
    manifests.push_back(read_record(in, record, snapshot.id));
    return {};
  }));
  // A file cut off after its header is still valid Avro, and building on it would drop every row.
  const auto total = snapshot.summary.find("total-data-files");
  if (manifests.empty() && total != snapshot.summary.end() && parse_number<int64_t>(total->second) > 0) {
    return fail(ErrorKind::corrupt, "it is empty, though its snapshot has {} data files", total->second);
  }
  return manifests;
}

// With no list, all that is known of a manifest is in its own header.
Result<ManifestFile> describe_inline(storage::ObjectStore& store, const std::string& location,
                                     SnapshotId snapshot_id) {
  const std::string file = CALVE_TRY(store.get(location));
  const auto reader = CALVE_TRY(in_context("manifest " + location, avro::ContainerReader::open(file)));
  const auto spec_id = reader.metadata().find("partition-spec-id");
  return ManifestFile{
      .location = location,
      .size_bytes = std::ssize(file),
      .spec_id = spec_id == reader.metadata().end() ? 0 : parse_number<int32_t>(spec_id->second).value_or(0),
      .added_snapshot_id = snapshot_id,
      .has_partition_summaries = false};
}

std::string list_schema(bool has_row_ids) {
  const std::string summary =
      record_type("r508", {required_field(list_id::contains_null, "contains_null", R"("boolean")"),
                           optional_field(list_id::contains_nan, "contains_nan", R"("boolean")"),
                           optional_field(list_id::lower_bound, "lower_bound", R"("bytes")"),
                           optional_field(list_id::upper_bound, "upper_bound", R"("bytes")")});
  std::string last_fields = optional_field(list_id::key_metadata, "key_metadata", R"("bytes")");
  if (has_row_ids) last_fields += ',' + optional_field(list_id::first_row_id, "first_row_id", R"("long")");
  return record_type(
      "manifest_file",
      {required_field(list_id::manifest_path, "manifest_path", R"("string")"),
       required_field(list_id::manifest_length, "manifest_length", R"("long")"),
       required_field(list_id::partition_spec_id, "partition_spec_id", R"("int")"),
       required_field(list_id::content, "content", R"("int")"),
       required_field(list_id::sequence_number, "sequence_number", R"("long")"),
       required_field(list_id::min_sequence_number, "min_sequence_number", R"("long")"),
       required_field(list_id::added_snapshot_id, "added_snapshot_id", R"("long")"),
       required_field(list_id::added_files_count, "added_files_count", R"("int")"),
       required_field(list_id::existing_files_count, "existing_files_count", R"("int")"),
       required_field(list_id::deleted_files_count, "deleted_files_count", R"("int")"),
       required_field(list_id::added_rows_count, "added_rows_count", R"("long")"),
       required_field(list_id::existing_rows_count, "existing_rows_count", R"("long")"),
       required_field(list_id::deleted_rows_count, "deleted_rows_count", R"("long")"),
       optional_field(list_id::partitions, "partitions", list_type(list_id::field_summary, summary)),
       last_fields});
}

void write_record(avro::Encoder& out, const ManifestFile& manifest) {
  out.write_bytes(manifest.location);
  out.write_long(manifest.size_bytes);
  out.write_long(manifest.spec_id);
  out.write_long(static_cast<int64_t>(manifest.content));
  out.write_long(manifest.sequence_number);
  out.write_long(manifest.min_sequence_number);
  out.write_long(manifest.added_snapshot_id.value);
  for (const auto& count : {manifest.added_files, manifest.existing_files, manifest.deleted_files,
                            manifest.added_rows, manifest.existing_rows, manifest.deleted_rows}) {
    out.write_long(*count);
  }
  if (write_presence(out, manifest.has_partition_summaries)) {
    out.begin_items(manifest.partitions.size());
    for (const PartitionSummary& summary : manifest.partitions) {
      out.write_boolean(summary.contains_null);
      if (write_presence(out, summary.contains_nan.has_value())) out.write_boolean(*summary.contains_nan);
      write_optional(out, summary.lower_bound);
      write_optional(out, summary.upper_bound);
    }
    out.end_items();
  }
  write_optional(out, manifest.key_metadata);
}

}  // namespace

Result<std::vector<ManifestFile>> read_manifest_list(storage::ObjectStore& store, const Snapshot& snapshot) {
  if (!snapshot.manifest_list.empty()) {
    const std::string file = CALVE_TRY(store.get(snapshot.manifest_list));
    return in_context("manifest list " + snapshot.manifest_list, parse_list(file, snapshot));
  }
  std::vector<ManifestFile> manifests;
  manifests.reserve(snapshot.inline_manifests.size());
  for (const std::string& location : snapshot.inline_manifests) {
    manifests.push_back(CALVE_TRY(describe_inline(store, location, snapshot.id)));
  }
  return manifests;
}

Result<> write_manifest_list(storage::ObjectStore& store, const Snapshot& snapshot,
                             std::span<const ManifestFile> manifests) {
  const bool has_row_ids = snapshot.first_row_id.has_value();
  avro::Metadata header{
      {"snapshot-id", std::to_string(snapshot.id.value)},
      {"parent-snapshot-id", snapshot.parent_id ? std::to_string(snapshot.parent_id->value) : "null"},
      {"sequence-number", std::to_string(snapshot.sequence_number)},
      {"format-version", has_row_ids ? "3" : "2"}};
  if (has_row_ids) header.emplace("first-row-id", std::to_string(*snapshot.first_row_id));
  avro::ContainerWriter writer(list_schema(has_row_ids), std::move(header));
  for (const ManifestFile& manifest : manifests) {
    if (!manifest.has_counts() || manifest.sequence_number < 0 || manifest.min_sequence_number < 0) {
      return fail(ErrorKind::invalid, "manifest {} lacks its counts or sequence numbers", manifest.location);
    }
    write_record(writer.encoder(), manifest);
    if (has_row_ids) write_optional(writer.encoder(), manifest.first_row_id);
    CALVE_TRY(writer.end_record());
  }
  return store.write(snapshot.manifest_list, CALVE_TRY(std::move(writer).finish()));
}

}  // namespace calve::iceberg
