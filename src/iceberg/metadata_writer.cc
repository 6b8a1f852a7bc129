#include <iterator>

#include <fmt/compile.h>

#include "iceberg/json.h"
#include "iceberg/metadata_json.h"
#include "iceberg/schema_json.h"

namespace calve::iceberg {
namespace {

void append_list(std::string& out, std::string_view key, const auto& items, auto append_item) {
  out += fmt::format(R"(,"{}":[)", key);
  json::append_each(out, items, append_item);
  out += ']';
}

void append_optional(std::string& out, std::string_view key, const auto& number) {
  if (number) out += fmt::format(R"(,"{}":{})", key, *number);
}

void append_refs(std::string& out, const TableMetadata& metadata) {
  const auto main = metadata.refs.find(main_branch);
  out += fmt::format(R"(,"current-snapshot-id":{},"refs":{{)",
                     main == metadata.refs.end() ? SnapshotId{-1} : main->second.snapshot_id);
  json::append_each(out, metadata.refs, [&](const auto& named) {
    out += fmt::format("{}:{{{}}}", json::quote(named.first), members_of(named.second));
  });
  out += '}';
}

// Enough for nearly every file, so that megabytes of history are copied once.
size_t expected_bytes(const TableMetadata& metadata) {
  size_t bytes = 4096 + 256 * metadata.metadata_log.size() + 72 * metadata.snapshot_log.size();
  for (const auto& snapshot : metadata.snapshots) bytes += snapshot->json.size() + 1;
  for (const auto& [id, text] : metadata.schema_json) bytes += text->size() + 1;
  for (const auto& [key, value] : metadata.properties) bytes += key.size() + 2 * value.size();
  return bytes;
}

}  // namespace

std::string to_json(const Properties& properties) {
  std::string out = "{";
  json::append_each(out, properties, [&](const auto& property) {
    out += json::quote(property.first) + ":" + json::quote(property.second);
  });
  return out + "}";
}

std::string members_of(const SnapshotRef& ref) {
  std::string out =
      fmt::format(R"("snapshot-id":{},"type":"{}")", ref.snapshot_id, ref.is_branch ? "branch" : "tag");
  append_optional(out, "min-snapshots-to-keep", ref.min_snapshots_to_keep);
  append_optional(out, "max-snapshot-age-ms", ref.max_snapshot_age_ms);
  append_optional(out, "max-ref-age-ms", ref.max_ref_age_ms);
  return out;
}

std::string to_json(const Snapshot& snapshot) {
  std::string out =
      fmt::format(R"({{"sequence-number":{},"snapshot-id":{})", snapshot.sequence_number, snapshot.id);
  append_optional(out, "parent-snapshot-id", snapshot.parent_id);
  out += fmt::format(R"(,"timestamp-ms":{})", epoch_millis(snapshot.timestamp));
  if (!snapshot.summary.empty()) out += R"(,"summary":)" + to_json(snapshot.summary);
  out += R"(,"manifest-list":)" + json::quote(snapshot.manifest_list);
  append_optional(out, "schema-id", snapshot.schema_id);
  append_optional(out, "first-row-id", snapshot.first_row_id);
  append_optional(out, "added-rows", snapshot.added_rows);
  append_optional(out, "key-id", snapshot.key_id.transform(json::quote));
  return out + "}";
}

std::string schema_text(const TableMetadata& metadata, const Schema& schema) {
  const auto stored = metadata.schema_json.find(schema.id);
  return stored == metadata.schema_json.end() ? to_json(schema) : *stored->second;
}

std::string to_json(const TableMetadata& metadata) {
  std::string out;
  out.reserve(expected_bytes(metadata));
  out += fmt::format(
      R"({{"format-version":{},"table-uuid":{},"location":{},"last-sequence-number":{},"last-updated-ms":{},)"
      R"("last-column-id":{},"current-schema-id":{},"default-spec-id":{},"last-partition-id":{},)"
      R"("default-sort-order-id":{})",
      metadata.format_version, json::quote(metadata.uuid), json::quote(metadata.location),
      metadata.last_sequence_number, epoch_millis(metadata.last_updated), metadata.last_column_id,
      metadata.current_schema_id, metadata.default_spec_id, metadata.last_partition_id,
      metadata.default_sort_order_id);
  if (metadata.is_version_3()) out += fmt::format(R"(,"next-row-id":{})", metadata.next_row_id);
  if (metadata.format_version == 1) {
    out += fmt::format(R"(,"schema":{},"partition-spec":{})", schema_text(metadata, metadata.schema()),
                       to_json(metadata.spec().fields));
  }
  append_list(out, "schemas", metadata.schemas,
              [&](const auto& schema) { out += schema_text(metadata, *schema); });
  const auto append_from = [&](const std::map<int32_t, std::string>& texts) {
    return [&](const auto& item) { out += texts.contains(item.id) ? texts.at(item.id) : to_json(item); };
  };
  append_list(out, "partition-specs", metadata.specs, append_from(metadata.spec_json));
  append_list(out, "sort-orders", metadata.sort_orders, append_from(metadata.sort_order_json));
  out += R"(,"properties":)" + to_json(metadata.properties);
  append_refs(out, metadata);
  append_list(out, "snapshots", metadata.snapshots, [&](const auto& snapshot) {
    if (snapshot->json.empty()) out += to_json(*snapshot);
    out += snapshot->json;
  });
  const auto append_stored = [&](const StatisticsFile& kept) { out += kept.json; };
  append_list(out, "statistics", metadata.statistics, append_stored);
  append_list(out, "partition-statistics", metadata.partition_statistics, append_stored);
  append_list(out, "snapshot-log", metadata.snapshot_log, [&](const SnapshotLogEntry& entry) {
    fmt::format_to(std::back_inserter(out), FMT_COMPILE(R"({{"timestamp-ms":{},"snapshot-id":{}}})"),
                   epoch_millis(entry.timestamp), entry.snapshot_id.value);
  });
  append_list(out, "metadata-log", metadata.metadata_log, [&](const MetadataLogEntry& entry) {
    out += fmt::format(R"({{"timestamp-ms":{},"metadata-file":{}}})", epoch_millis(entry.timestamp),
                       json::quote(entry.location));
  });
  out += metadata.other_members;
  out += '}';
  return out;
}

}  // namespace calve::iceberg
