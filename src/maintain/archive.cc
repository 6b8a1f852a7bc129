#include "maintain/archive.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "maintain/commit.h"
#include "maintain/reachability.h"
#include "table/own_table.h"
#include "table/write_settings.h"

namespace calve::maintain {
namespace {

using iceberg::TableMetadata;
using nlohmann::json;

constexpr std::string_view handover_key = "calve.archive";
constexpr std::string_view mirrored_schema_property = "calve.mirrored-schema-id";
constexpr std::string_view mirrored_rebuild_property = "calve.mirrored-rebuild";
constexpr std::string_view source_uuid_property = "calve.fed-by-uuid";
constexpr std::string_view data_path_property = "write.data.path";
constexpr int record_version = 1;

struct Record {
  catalog::TableName table;
  std::string uuid;
  int64_t number = 0;
  int64_t sequence = 0;  // Of the commit that made it.
  iceberg::ManifestFile manifest;
};

std::string property_of(const TableMetadata& table, std::string_view key) {
  const auto found = table.properties.find(key);
  return found == table.properties.end() ? "" : found->second;
}

std::string to_json(const Record& record) {
  return json{{"version", record_version},
              {"table", format_as(record.table)},
              {"table-uuid", record.uuid},
              {"number", record.number},
              {"sequence", record.sequence},
              {"manifest", record.manifest.location},
              {"manifest-bytes", record.manifest.size_bytes},
              {"spec-id", record.manifest.spec_id}}
      .dump();
}

Result<std::optional<Record>> read_record(const TableMetadata& source) try {
  if (!source.properties.contains(handover_key)) return std::nullopt;
  const json stored = json::parse(property_of(source, handover_key));
  if (stored.at("version") != record_version) {
    return fail(ErrorKind::unsupported, "{} was written by a newer Calve; upgrade", handover_key);
  }
  Record record{CALVE_TRY(catalog::TableName::parse(stored.at("table").get<std::string>()))};
  stored.at("table-uuid").get_to(record.uuid);
  stored.at("number").get_to(record.number);
  stored.at("sequence").get_to(record.sequence);
  stored.at("manifest").get_to(record.manifest.location);
  stored.at("manifest-bytes").get_to(record.manifest.size_bytes);
  stored.at("spec-id").get_to(record.manifest.spec_id);
  return record;
} catch (const json::exception& error) {
  return fail(ErrorKind::corrupt, "the table property {} is damaged: {}", handover_key, error.what());
}

std::string source_name(const catalog::Table& source) { return "archive:" + source.metadata->uuid; }

Result<int64_t> handovers_received(const catalog::Table& source, const catalog::Table& archive) {
  return CALVE_TRY(table::read_or_recover_progress(archive)).position(source_name(source), 0).next;
}

iceberg::Properties inherited_properties(const catalog::Table& source) {
  iceberg::Properties properties{{std::string(table::fed_by_property), format_as(source.name)}};
  for (const auto& [key, value] : source.metadata->properties) {
    if (key.starts_with("write.parquet.") || key.starts_with("write.metadata.metrics.") ||
        key == table::target_file_size_property || key == table::parquet_names_property) {
      properties.emplace(key, value);
    }
  }
  return properties;
}

Result<> check_belongs(const catalog::Table& archive, const catalog::Table& source) {
  if (is_archive_of(archive, source)) return {};
  return fail(ErrorKind::invalid,
              "{} exists, and is not this table's archive; name one that Calve can create", archive.name);
}

iceberg::SetProperties plan_data_path(const TableMetadata& archive, const std::string& location) {
  iceberg::SetProperties set{{{std::string(data_path_property), location}}};
  if (archive.properties.contains(data_path_property)) {
    set.updates.emplace(former_data_paths_property,
                        property_of(archive, former_data_paths_property) + archive.data_folder() + "\n");
  }
  return set;
}

// A rebuild gives the columns new ids, under which the rows that were archived before it have no values.
Result<> check_not_rebuilt_since(const catalog::Table& archive, const catalog::Table& source,
                                 int64_t rebuilt_at) {
  const std::optional<Record> last = CALVE_TRY(read_record(*source.metadata));
  // Without the property, the table's last move stands in for the archive's.
  const int64_t follows_from =
      archive.metadata->number_property(mirrored_rebuild_property, last ? last->sequence : rebuilt_at);
  if (follows_from >= rebuilt_at || CALVE_TRY(handovers_received(source, archive)) == 0) return {};
  return fail(
      ErrorKind::needs_decision,
      "it has been rebuilt since rows last moved to {}, which would lose their values; name a new archive",
      archive.name);
}

// With the same field ids, a column that is renamed in the source is the same column in the archive.
Result<iceberg::TableChange> plan_mirroring(const TableMetadata& source, const catalog::Table& archive,
                                            const Archive& options) {
  const TableMetadata& mirror = *archive.metadata;
  const bool is_new = !mirror.properties.contains(mirrored_schema_property);
  if (!is_new && mirror.number_property(mirrored_schema_property, -1) != mirror.current_schema_id) {
    return fail(ErrorKind::needs_decision,
                "another engine changed the columns of the archive {}, which must follow this table's; name "
                "a new archive",
                archive.name);
  }
  iceberg::TableChange change{{iceberg::AssertTableUuid{mirror.uuid},
                               iceberg::AssertCurrentSchemaId{mirror.current_schema_id},
                               iceberg::AssertDefaultSpecId{mirror.default_spec_id}}};
  if (mirror.schema().fields != source.schema().fields) {
    change.updates = {iceberg::AddSchema{{.fields = source.schema().fields}},
                      iceberg::SetCurrentSchema{iceberg::last_added}};
    // The catalog numbered the first schema's fields in its own way.
    if (is_new) change.updates.emplace_back(iceberg::RemoveSchemas{{mirror.current_schema_id}});
  }
  if (mirror.spec().fields != source.spec().fields) {
    change.updates.emplace_back(iceberg::AddSpec{source.spec()});
    change.updates.emplace_back(iceberg::SetDefaultSpec{iceberg::last_added});
  }
  if (!options.location.empty() && options.location != property_of(mirror, data_path_property))
    change.updates.emplace_back(plan_data_path(mirror, options.location));
  if (is_new || !change.updates.empty()) {
    const int32_t schema_id =
        CALVE_TRY(iceberg::apply(mirror, change, mirror.last_updated)).current_schema_id;
    change.updates.emplace_back(
        iceberg::SetProperties{{{std::string(mirrored_schema_property), std::to_string(schema_id)}}});
  }
  return change;
}

// One that the source has dropped keeps its name, unless that is now another's.
void take_names(std::vector<iceberg::Field>& archived, const std::vector<iceberg::Field>& current) {
  for (iceberg::Field& field : archived) {
    if (const auto same = std::ranges::find(current, field.id, &iceberg::Field::id); same != current.end()) {
      field.name = same->name;
      take_names(field.type.fields, same->type.fields);
    } else if (const auto heir = std::ranges::find(current, field.name, &iceberg::Field::name);
               heir != current.end() && std::ranges::contains(archived, heir->id, &iceberg::Field::id)) {
      field.name += "__dropped";
    }
  }
}

Result<std::optional<catalog::Table>> search_by_uuid(catalog::Catalog& catalog, const std::string& uuid) {
  for (const catalog::TableName& name : CALVE_TRY(catalog.list())) {
    Result<catalog::Table> table = catalog.load(name);
    if (!table && table.error().is_transient()) return std::unexpected(table.error());
    if (table && table->metadata->uuid == uuid) return *std::move(table);
  }
  return std::nullopt;
}

Result<std::optional<Handover>> unless_received(const Record& record, const catalog::Table& source,
                                                const catalog::Table& archive) {
  Handover handover{.archive = archive, .number = record.number, .manifest = record.manifest.location};
  // Whoever can write the source can write its record, and must not get files into another table by it.
  CALVE_TRY(check_belongs(archive, source));
  if (const std::string& manifest = handover.manifest;
      manifest != archive.metadata->metadata_file_location(storage::file_name(manifest)) &&
      !is_within(manifest, archive.metadata->location)) {
    return fail(ErrorKind::corrupt, "the table property {} names a file that is not the archive's",
                handover_key);
  }
  handover.received = CALVE_TRY(handovers_received(source, archive));
  if (handover.received >= record.number) return std::nullopt;
  CALVE_TRY(iceberg::read_manifest(*archive.store, *archive.metadata, record.manifest,
                                   [&](iceberg::ManifestEntry& entry) {
                                     handover.files.push_back(std::move(entry.file));
                                     return Result<>();
                                   }));
  return handover;
}

// An archive that has forgotten its moves may have had these files, and lost them to another engine's
// compaction. For any other, a file that is missing may yet be put back.
Result<std::vector<iceberg::DataFile>> files_that_remain(const Handover& handover) {
  if (handover.received > 0 || handover.archive.metadata->current_snapshot() == nullptr)
    return handover.files;
  std::vector<iceberg::DataFile> files;
  for (const iceberg::DataFile& file : handover.files) {
    if (const auto opened = handover.archive.store->open(file.location)) {
      files.push_back(file);
    } else if (opened.error().kind == ErrorKind::not_found) {
      log::warning("{}: a file that has been deleted is left out: {}", handover.archive.name, file.location);
    } else {
      return std::unexpected(opened.error());
    }
  }
  return files;
}

}  // namespace

bool is_archive_of(const catalog::Table& archive, const catalog::Table& source) {
  return property_of(*archive.metadata, source_uuid_property) == source.metadata->uuid;
}

Result<> check_archive_name(const catalog::Table& source, const Archive& options, catalog::Catalog& catalog) {
  const Result<catalog::Table> archive = catalog.load(options.table);
  if (!archive && archive.error().kind == ErrorKind::not_found) return {};
  return check_belongs(CALVE_TRY(archive), source);
}

Result<catalog::Table> prepare_archive(const catalog::Table& source, const Archive& options,
                                       Environment environment) {
  iceberg::Properties properties = inherited_properties(source);
  properties.emplace(source_uuid_property, source.metadata->uuid);
  const catalog::Table archive = CALVE_TRY(table::create_or_load(
      environment.catalog, options.table, source.metadata->schema().fields, std::move(properties)));
  CALVE_TRY(check_belongs(archive, source));
  // Loaded after the archive, so that a worker with an old plan cannot take a column away from it again.
  const catalog::Table latest =
      CALVE_TRY(table::load_same_table(environment.catalog, source.name, source.metadata->uuid));
  if (latest.metadata->current_schema_id != source.metadata->current_schema_id ||
      latest.metadata->default_spec_id != source.metadata->default_spec_id) {
    return fail(ErrorKind::conflict, "the table's columns or partitioning changed meanwhile");
  }
  const int64_t rebuilt_at = CALVE_TRY(table::read_last_progress(source)).rebuild_sequence;
  CALVE_TRY(check_not_rebuilt_since(archive, source, rebuilt_at));
  iceberg::TableChange change = CALVE_TRY(plan_mirroring(*source.metadata, archive, options));
  if (archive.metadata->number_property(mirrored_rebuild_property, -1) != rebuilt_at) {
    change.updates.emplace_back(
        iceberg::SetProperties{{{std::string(mirrored_rebuild_property), std::to_string(rebuilt_at)}}});
  }
  return change.updates.empty() ? archive : environment.catalog.commit(archive.name, change);
}

Result<std::vector<iceberg::Field>> archived_columns_as_named_in(const catalog::Table& source,
                                                                 const catalog::Table& archive) {
  std::vector<iceberg::Field> fields = archive.metadata->schema().fields;
  const int64_t rebuilt_at = CALVE_TRY(table::read_last_progress(source)).rebuild_sequence;
  // A rebuild gives the ids to other columns.
  if (archive.metadata->number_property(mirrored_rebuild_property, 0) >= rebuilt_at)
    take_names(fields, source.metadata->schema().fields);
  return fields;
}

Result<> hand_over(const catalog::Table& source, const catalog::Table& archive,
                   std::span<const iceberg::DataFile> files, Environment environment, table::Commit& commit) {
  const TableMetadata& target = *archive.metadata;
  auto writer = CALVE_TRY(
      iceberg::ManifestWriter::start(target, target.default_spec_id, iceberg::ManifestContent::data, {}));
  for (const iceberg::DataFile& file : files) {
    CALVE_TRY(writer.add(file));
    commit.promised_files.push_back(file.location);
  }
  const std::string location =
      target.metadata_file_location(environment.random.uuid(environment.clock.now()) + "-handover.avro");
  commit.promised_files.push_back(location);
  const int64_t number = CALVE_TRY(handovers_received(source, archive)) + 1;
  Record record{archive.name, target.uuid, number, 0, CALVE_TRY(writer.finish(*archive.store, location))};

  commit.extras = [record](int64_t sequence) mutable {
    record.sequence = sequence;
    return iceberg::TableChange{
        .updates = {iceberg::SetProperties{{{std::string(handover_key), to_json(record)}}}}};
  };
  // Another worker's hand-over may not have been received yet, and has taken this number.
  commit.precondition = [earlier = property_of(*source.metadata, handover_key),
                         rest = std::move(commit.precondition)](const catalog::Table& now) -> Result<bool> {
    return property_of(*now.metadata, handover_key) == earlier && CALVE_TRY(rest(now));
  };
  return {};
}

Result<std::optional<Handover>> HandoverWatch::pending(const catalog::Table& source,
                                                       catalog::Catalog& catalog) {
  const std::optional<Record> record = CALVE_TRY(read_record(*source.metadata));
  if (!record) return std::nullopt;
  const Result<catalog::Table> archive = table::load_same_table(catalog, record->table, record->uuid);
  if (archive || archive.error().kind != ErrorKind::needs_decision)
    return unless_received(*record, source, CALVE_TRY(archive));

  if (settled_manifest_ == record->manifest.location) return std::nullopt;
  // Whoever dropped the archive has discarded its rows, but not whoever renamed it.
  if (const auto renamed = CALVE_TRY(search_by_uuid(catalog, record->uuid))) {
    if (auto handover = CALVE_TRY(unless_received(*record, source, *renamed))) return handover;
  }
  settled_manifest_ = record->manifest.location;
  return std::nullopt;
}

Result<std::optional<Handover>> pending_handover(const catalog::Table& source, catalog::Catalog& catalog) {
  return HandoverWatch().pending(source, catalog);
}

Result<int64_t> deliver(const catalog::Table& source, Environment environment) {
  const catalog::Table latest =
      CALVE_TRY(table::load_same_table(environment.catalog, source.name, source.metadata->uuid));
  const std::optional<Handover> pending = CALVE_TRY(pending_handover(latest, environment.catalog));
  if (!pending) return 0;
  const Handover& handover = *pending;
  table::Commit commit{
      .files = {.added = CALVE_TRY(files_that_remain(handover))},
      .advances = {{.source = source_name(source), .expected = handover.received, .next = {handover.number}}},
      .adds_promised_files = true};
  const int64_t files = std::ssize(commit.files.added);
  // If it is void, either another worker has done it or the next survey finds it pending again.
  return CALVE_TRY(PatientCommitter(handover.archive, std::move(commit), environment).run()) ? files : 0;
}

Result<> check_archived_rows_are_gone(const TableMetadata& source, const iceberg::Snapshot* head) {
  const std::optional<Record> record = CALVE_TRY(read_record(source));
  if (!record || head == nullptr) return {};
  for (const iceberg::Snapshot* snapshot : source.ancestry(head->id)) {
    if (snapshot->sequence_number == record->sequence) break;
    if (snapshot->sequence_number < record->sequence) {
      return fail(ErrorKind::needs_decision,
                  "snapshot {} has rows that have since been moved to {}. Choose a later one or, to accept "
                  "those rows "
                  "twice in the archive, remove the table property {}",
                  head->id, record->table, handover_key);
    }
  }
  return {};
}

bool has_archived(const TableMetadata& table) { return table.properties.contains(handover_key); }

}  // namespace calve::maintain
