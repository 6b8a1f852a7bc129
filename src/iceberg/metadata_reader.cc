#include <algorithm>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include <nlohmann/json.hpp>

#include "avro/compression.h"
#include "base/text.h"
#include "base/units.h"
#include "iceberg/json.h"
#include "iceberg/metadata_json.h"
#include "iceberg/schema_json.h"

namespace calve::iceberg {
namespace {

using json::Elements;
using json::Json;

constexpr size_t unzipped_bytes_max = 1_GiB;

// The file's top-level members as text. Reading one takes it out, so what is left at the end is
// what Calve does not model.
class Members {
 public:
  static Result<Members> split(std::string_view text) {
    Members members;
    for (auto& [key, value] : CALVE_TRY(json::split_object(text))) members.texts_[std::move(key)] = value;
    return members;
  }

  std::optional<std::string_view> take_text(const std::string& key) {
    const auto node = texts_.extract(key);
    if (node.empty() || node.mapped() == "null") return std::nullopt;
    return node.mapped();
  }

  // Null if it is absent.
  Result<Json> take_json(const std::string& key) {
    return in_context(key, json::parse(take_text(key).value_or("null")));
  }

  // With no fallback, the member is required.
  template <typename T>
  Result<T> take(const std::string& key, std::optional<T> fallback = std::nullopt) {
    const Json value = CALVE_TRY(take_json(key));
    if (!value.is_null()) return json::as<T>(value, key);
    if (!fallback) return fail(ErrorKind::corrupt, "'{}' is missing", key);
    return *std::move(fallback);
  }

  // Calls `read` with the text of each element of a list, if there is one.
  Result<> take_each(const std::string& key, const std::function<Result<>(std::string_view)>& read) {
    const auto text = take_text(key);
    if (!text) return {};
    for (const std::string_view element : CALVE_TRY(in_context(key, json::split_array(*text)))) {
      CALVE_TRY(in_context(key, read(element)));
    }
    return {};
  }

  Result<std::string> rest() {
    std::string pairs;
    for (const auto& [key, text] : texts_) {
      CALVE_TRY(in_context(printable(key), json::parse(text)));
      pairs += fmt::format(",{}:{}", json::quote(key), text);
    }
    return pairs;
  }

 private:
  std::map<std::string, std::string_view> texts_;
};

// For what version 2 requires and version 1 does not.
template <typename T>
std::optional<T> in_version_1(const TableMetadata& table, T fallback) {
  return table.format_version == 1 ? std::optional(std::move(fallback)) : std::nullopt;
}

Result<Instant> to_instant(int64_t millis) {
  constexpr int64_t limit = std::numeric_limits<int64_t>::max() / 4000;
  if (millis < -limit || millis > limit) {
    return fail(ErrorKind::corrupt, "the time {} is out of range", millis);
  }
  return from_epoch_millis(millis);
}

Result<Instant> timestamp_of(const Json& object) {
  return to_instant(CALVE_TRY(json::get<int64_t>(object, "timestamp-ms")));
}

Result<SnapshotId> snapshot_id_of(const Json& object) {
  return SnapshotId{CALVE_TRY(json::get<int64_t>(object, "snapshot-id"))};
}

Result<> read_schemas(Members& members, const TableMetadata& earlier, TableMetadata& table) {
  std::unordered_map<std::string_view, std::shared_ptr<const Schema>> known;
  for (const auto& schema : earlier.schemas) {
    if (earlier.schema_json.contains(schema->id)) known[*earlier.schema_json.at(schema->id)] = schema;
  }
  const auto read = [&](std::string_view text) -> Result<> {
    auto schema = known.contains(text) ? known[text] : nullptr;
    auto stored = schema ? earlier.schema_json.at(schema->id) : std::make_shared<const std::string>(text);
    if (!schema) schema = std::make_shared<const Schema>(CALVE_TRY(parse_schema(text)));
    table.schema_json[schema->id] = std::move(stored);
    table.schemas.push_back(std::move(schema));
    return {};
  };
  CALVE_TRY(members.take_each("schemas", read));
  const auto only_schema = members.take_text("schema");
  if (table.schemas.empty() && table.format_version == 1 && only_schema) {
    CALVE_TRY(in_context("schema", read(*only_schema)));
  }
  if (table.schemas.empty()) return fail(ErrorKind::corrupt, "'schemas' is missing");
  table.current_schema_id =
      CALVE_TRY(members.take("current-schema-id", in_version_1(table, table.schemas[0]->id)));
  if (table.find_schema(table.current_schema_id) == nullptr) {
    return fail(ErrorKind::corrupt, "'current-schema-id' is {}, and there is no such schema",
                table.current_schema_id);
  }
  table.last_column_id = FieldId{CALVE_TRY(members.take<int32_t>("last-column-id"))};
  if (table.last_column_id < FieldId{} || table.last_column_id > field_id_max) {
    return fail(ErrorKind::corrupt, "'last-column-id' is out of range");
  }
  return {};
}

Result<> read_version_3(Members& members, TableMetadata& table) {
  table.next_row_id = CALVE_TRY(members.take<int64_t>("next-row-id"));
  if (table.next_row_id < 0 || table.next_row_id > std::numeric_limits<int64_t>::max() / 2) {
    return fail(ErrorKind::corrupt, "'next-row-id' is out of range");
  }
  return {};
}

Result<> read_specs(Members& members, TableMetadata& table) {
  const auto read = [&](std::string_view text) -> Result<> {
    const PartitionSpec& spec = table.specs.emplace_back(CALVE_TRY(parse_spec(text)));
    if (text.starts_with('{')) table.spec_json[spec.id] = text;
    for (const PartitionField& field : spec.fields) {
      table.last_partition_id = std::max(table.last_partition_id, field.id);
    }
    return {};
  };
  CALVE_TRY(members.take_each("partition-specs", read));
  const auto only_spec = members.take_text("partition-spec");
  if (table.specs.empty() && table.format_version == 1 && only_spec) {
    CALVE_TRY(in_context("partition-spec", read(*only_spec)));
  }
  if (table.specs.empty()) return fail(ErrorKind::corrupt, "'partition-specs' is missing");
  table.default_spec_id = CALVE_TRY(members.take("default-spec-id", in_version_1(table, table.specs[0].id)));
  if (table.find_spec(table.default_spec_id) == nullptr) {
    return fail(ErrorKind::corrupt, "'default-spec-id' is {}, and there is no such spec",
                table.default_spec_id);
  }
  const FieldId stated{CALVE_TRY(members.take("last-partition-id", in_version_1(table, 0)))};
  table.last_partition_id = std::max(table.last_partition_id, stated);
  if (table.last_partition_id > field_id_max) {
    return fail(ErrorKind::corrupt, "'last-partition-id' is out of range");
  }
  return {};
}

Result<> read_sort_orders(Members& members, TableMetadata& table) {
  std::vector<SortOrder> orders;
  CALVE_TRY(members.take_each("sort-orders", [&](std::string_view text) -> Result<> {
    table.sort_order_json[orders.emplace_back(CALVE_TRY(parse_sort_order(text))).id] = text;
    return {};
  }));
  if (orders.empty() && table.format_version > 1) return fail(ErrorKind::corrupt, "'sort-orders' is missing");
  if (!orders.empty()) table.sort_orders = std::move(orders);
  table.default_sort_order_id = CALVE_TRY(members.take("default-sort-order-id", in_version_1(table, 0)));
  return {};
}

Result<> read_snapshots(Members& members, const TableMetadata& earlier, TableMetadata& table) {
  std::unordered_map<std::string_view, std::shared_ptr<const Snapshot>> known(earlier.snapshots.size());
  for (const auto& snapshot : earlier.snapshots) known[snapshot->json] = snapshot;
  table.last_sequence_number =
      CALVE_TRY(members.take("last-sequence-number", in_version_1<int64_t>(table, 0)));
  if (table.last_sequence_number < 0 || table.last_sequence_number == std::numeric_limits<int64_t>::max()) {
    return fail(ErrorKind::corrupt, "'last-sequence-number' is out of range");
  }
  return members.take_each("snapshots", [&](std::string_view text) -> Result<> {
    const auto found = known.find(text);
    auto snapshot = found == known.end() || text.empty() ? nullptr : found->second;
    if (!snapshot) snapshot = std::make_shared<const Snapshot>(CALVE_TRY(parse_snapshot(text)));
    if (snapshot->sequence_number > table.last_sequence_number) {
      return fail(ErrorKind::corrupt, "snapshot {} is newer than 'last-sequence-number'", snapshot->id);
    }
    table.snapshots.push_back(std::move(snapshot));
    return {};
  });
}

Result<> read_refs(Members& members, TableMetadata& table) {
  const Json refs = CALVE_TRY(members.take_json("refs"));
  if (!refs.is_null() && !refs.is_object()) return fail(ErrorKind::corrupt, "'refs' is not an object");
  for (const auto& [name, object] : refs.items()) table.refs[name] = CALVE_TRY(parse_ref(object));
  const SnapshotId current{CALVE_TRY(members.take<int64_t>("current-snapshot-id", -1))};
  if (current.value != -1) {
    const auto main =
        table.refs.try_emplace(std::string(main_branch), SnapshotRef{.snapshot_id = current}).first;
    if (main->second.snapshot_id != current) {
      return fail(ErrorKind::corrupt, "'current-snapshot-id' is not the head of the main branch");
    }
  }
  std::unordered_set<int64_t> ids(table.snapshots.size());
  for (const auto& snapshot : table.snapshots) ids.insert(snapshot->id.value);
  for (const auto& [name, ref] : table.refs) {
    if (ids.contains(ref.snapshot_id.value)) continue;
    return fail(ErrorKind::corrupt, "'{}' points at snapshot {}, which is not there", printable(name),
                ref.snapshot_id);
  }
  return {};
}

Result<> read_logs(Members& members, TableMetadata& table) {
  CALVE_TRY(members.take_each("snapshot-log", [&](std::string_view text) -> Result<> {
    const Json entry = CALVE_TRY(json::parse(text));
    table.snapshot_log.push_back({CALVE_TRY(timestamp_of(entry)), CALVE_TRY(snapshot_id_of(entry))});
    return {};
  }));
  return members.take_each("metadata-log", [&](std::string_view text) -> Result<> {
    const Json entry = CALVE_TRY(json::parse(text));
    table.metadata_log.push_back(
        {CALVE_TRY(timestamp_of(entry)), CALVE_TRY(json::get<std::string>(entry, "metadata-file"))});
    return {};
  });
}

Result<> read_statistics(Members& members, const std::string& key, std::vector<StatisticsFile>& files) {
  return members.take_each(key, [&](std::string_view text) -> Result<> {
    files.push_back(CALVE_TRY(parse_statistics(text)));
    return {};
  });
}

Result<TableMetadata> parse_text(std::string_view text, const TableMetadata& earlier) {
  Members members = CALVE_TRY(Members::split(text));
  TableMetadata table;
  table.format_version = CALVE_TRY(members.take<int32_t>("format-version"));
  if (table.format_version < 1 || table.format_version > 3) {
    return fail(table.format_version > 3 ? ErrorKind::unsupported : ErrorKind::corrupt,
                "the table has Iceberg format version {}; this version of Calve reads 1 to 3",
                table.format_version);
  }
  table.uuid = CALVE_TRY(members.take("table-uuid", in_version_1<std::string>(table, "")));
  table.location = CALVE_TRY(members.take<std::string>("location"));
  while (table.location.ends_with('/')) table.location.pop_back();
  table.last_updated = CALVE_TRY(to_instant(CALVE_TRY(members.take<int64_t>("last-updated-ms"))));
  table.properties = CALVE_TRY(parse_properties(CALVE_TRY(members.take_json("properties")), "properties"));
  CALVE_TRY(read_schemas(members, earlier, table));
  if (table.is_version_3()) CALVE_TRY(read_version_3(members, table));
  CALVE_TRY(read_specs(members, table));
  CALVE_TRY(read_sort_orders(members, table));
  CALVE_TRY(read_snapshots(members, earlier, table));
  CALVE_TRY(read_refs(members, table));
  CALVE_TRY(read_logs(members, table));
  CALVE_TRY(read_statistics(members, "statistics", table.statistics));
  CALVE_TRY(read_statistics(members, "partition-statistics", table.partition_statistics));
  table.other_members = CALVE_TRY(members.rest());
  return table;
}

}  // namespace

Result<Properties> parse_properties(const Json& object, std::string_view what) {
  if (!object.is_null() && !object.is_object()) {
    return fail(ErrorKind::corrupt, "'{}' is not an object", what);
  }
  Properties properties;
  for (const auto& [key, value] : object.items()) {
    properties[key] = CALVE_TRY(json::as<std::string>(value, key));
  }
  return properties;
}

Result<Snapshot> parse_snapshot(std::string_view text) {
  const Json object = CALVE_TRY(json::parse(text));
  Snapshot snapshot{.json = std::string(text)};
  snapshot.id = CALVE_TRY(snapshot_id_of(object));
  if (const auto parent = CALVE_TRY(json::get_optional<int64_t>(object, "parent-snapshot-id"))) {
    snapshot.parent_id = SnapshotId{*parent};
  }
  snapshot.sequence_number = CALVE_TRY(json::get_or<int64_t>(object, "sequence-number", 0));
  snapshot.timestamp = CALVE_TRY(timestamp_of(object));
  snapshot.schema_id = CALVE_TRY(json::get_optional<int32_t>(object, "schema-id"));
  snapshot.first_row_id = CALVE_TRY(json::get_optional<int64_t>(object, "first-row-id"));
  snapshot.added_rows = CALVE_TRY(json::get_optional<int64_t>(object, "added-rows"));
  snapshot.key_id = CALVE_TRY(json::get_optional<std::string>(object, "key-id"));
  if (const Json* summary = json::find(object, "summary")) {
    snapshot.summary = CALVE_TRY(parse_properties(*summary, "summary"));
  }
  if (json::find(object, "manifest-list") != nullptr || json::find(object, "manifests") == nullptr) {
    snapshot.manifest_list = CALVE_TRY(json::get<std::string>(object, "manifest-list"));
    return snapshot;
  }
  for (const Json& manifest : CALVE_TRY(json::get<Elements>(object, "manifests"))) {
    snapshot.inline_manifests.push_back(CALVE_TRY(json::as<std::string>(manifest, "manifests")));
  }
  return snapshot;
}

Result<SnapshotRef> parse_ref(const Json& object) {
  SnapshotRef ref;
  ref.snapshot_id = CALVE_TRY(snapshot_id_of(object));
  ref.is_branch = fold_case(CALVE_TRY(json::get<std::string>(object, "type"))) != "tag";
  ref.min_snapshots_to_keep = CALVE_TRY(json::get_optional<int32_t>(object, "min-snapshots-to-keep"));
  ref.max_snapshot_age_ms = CALVE_TRY(json::get_optional<int64_t>(object, "max-snapshot-age-ms"));
  ref.max_ref_age_ms = CALVE_TRY(json::get_optional<int64_t>(object, "max-ref-age-ms"));
  return ref;
}

Result<StatisticsFile> parse_statistics(std::string_view text) {
  const Json object = CALVE_TRY(json::parse(text));
  const SnapshotId id = CALVE_TRY(snapshot_id_of(object));
  return StatisticsFile{id, CALVE_TRY(json::get_or<std::string>(object, "statistics-path", "")),
                        std::string(text)};
}

Result<std::string_view> unzip_if_zipped(std::string_view file, std::string& buffer) {
  if (!file.starts_with("\x1F\x8B")) return file;
  return buffer = CALVE_TRY(avro::decompress(avro::Codec::gzip, file, unzipped_bytes_max));
}

Result<TableMetadata> parse_any_table_metadata(std::string_view file, const TableMetadata* earlier) {
  std::string unzipped;
  const TableMetadata nothing;
  return parse_text(CALVE_TRY(unzip_if_zipped(file, unzipped)), earlier == nullptr ? nothing : *earlier);
}

Result<TableMetadata> parse_table_metadata(std::string_view file, const TableMetadata* earlier) {
  TableMetadata table = CALVE_TRY(parse_any_table_metadata(file, earlier));
  if (earlier != nullptr && earlier->schemas == table.schemas &&
      earlier->current_schema_id == table.current_schema_id)
    return table;
  if (const std::string column = table.describe_foreign_column(); !column.empty()) {
    return fail(ErrorKind::unsupported, "{}, which this version of Calve cannot read", column);
  }
  return table;
}

}  // namespace calve::iceberg
