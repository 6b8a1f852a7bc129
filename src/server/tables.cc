#include <algorithm>

#include "base/encoding.h"
#include "base/ranges.h"
#include "base/text.h"
#include "iceberg/change_json.h"
#include "iceberg/metadata_json.h"
#include "iceberg/new_table.h"
#include "iceberg/schema_json.h"
#include "server/handlers.h"
#include "storage/location.h"

namespace calve::server {
namespace {

namespace json = iceberg::json;
using access::Level;
using catalog::EntryKind;
using catalog::TableName;
using iceberg::TableMetadata;

constexpr size_t tables_in_transaction_max = 100;

// Calve acts on these with its own credentials, and some of them name other tables.
Result<> check_calves_properties(const access::Client& client, const iceberg::Properties& before,
                                 const iceberg::Properties& after) {
  const auto is_calves = [](const auto& property) {
    return property.first.starts_with("calve.") && property.first != catalog::extra_folders_property;
  };
  if (std::ranges::equal(before | std::views::filter(is_calves), after | std::views::filter(is_calves)))
    return {};
  return in_context("the properties that begin with 'calve.' are Calve's own",
                    client.require_in(Level::admin, ""));
}

// Gives the folders that it is to be kept to.
Result<std::vector<std::string>> review_new(const Call& call, const TableName& name,
                                            const TableMetadata& table) {
  CALVE_TRY(check_calves_properties(call.client, {}, table.properties));
  std::vector<std::string> folders = catalog::folders_named_by(table);
  CALVE_TRY(call.territory.check_folders(call.client, name, folders));
  return folders;
}

// From a client's first commit on, the table may name any file, so it is kept to its folders. Those are
// recorded in the catalog's database, since whoever writes the table can also write its metadata files.
Result<> review_change(const Call& call, catalog::Pointer& base, const TableMetadata& before,
                       const TableMetadata& after, const TableName& name) {
  CALVE_TRY(check_calves_properties(call.client, before.properties, after.properties));
  const bool is_first = base.folders.empty();
  if (is_first) {
    CALVE_TRY(call.territory.check_home(call.client,
                                        base.folders.emplace_back(catalog::Entry{.pointer = base}.home())));
  }
  std::vector<std::string> added = catalog::folders_named_by(after);
  if (is_first) add_all(added, catalog::folders_named_by(before));
  std::erase_if(added, [&](const std::string& folder) {
    return std::ranges::any_of(
        base.folders, [&](const std::string& known) { return storage::is_at_or_inside(folder, known); });
  });
  if (added.empty() && !is_first) return {};
  CALVE_TRY(call.territory.check_folders(call.client, name, added));
  add_all(base.folders, added);
  return call.directory.add_folders(name, base.folders);
}

Outcome<std::vector<catalog::Table>> commit(const Call& call,
                                            const catalog::PointerCatalog::Changes& changes) {
  auto tables = call.tables.commit_together(changes, std::bind_front(review_change, std::cref(call)));
  if (tables) return *std::move(tables);
  if (tables.error().kind == ErrorKind::not_found) {
    for (const TableName& name : changes | std::views::keys)
      CALVE_TRY(call.require_entry(name, EntryKind::table));
  }
  return std::unexpected(tables.error());
}

std::string tag_of(std::string_view metadata_location, bool has_only_refs) {
  return fmt::format(R"("{:016x}{}")", stable_hash(metadata_location), has_only_refs ? "-refs" : "");
}

net::Response describe(const std::string& metadata_location, const TableMetadata& table,
                       bool has_only_refs = false) {
  if (metadata_location.empty())
    return json_response(fmt::format(R"({{"metadata":{},"config":{{}}}})", to_json(table)));
  net::Response response =
      json_response(fmt::format(R"({{"metadata-location":{},"metadata":{},"config":{{}}}})",
                                json::quote(metadata_location), to_json(table)));
  response.headers["ETag"] = tag_of(metadata_location, has_only_refs);
  return response;
}

Reply add(const Call& call, const TableName& name, TableMetadata table) {
  std::vector<std::string> folders = CALVE_TRY(review_new(call, name, table));
  const Result<catalog::Table> added = call.tables.add(name, std::move(table), std::move(folders));
  if (!added && added.error().kind == ErrorKind::already_exists)
    CALVE_TRY(call.require_free(name, EntryKind::table));
  return added.transform(
      [](const catalog::Table& stored) { return describe(stored.metadata_location, *stored.metadata); });
}

Result<iceberg::TableDefinition> parse_definition(const Call& call) {
  iceberg::TableDefinition definition;
  definition.schema = CALVE_TRY(iceberg::parse_schema(CALVE_TRY(json::require(call.body, "schema"))->dump()));
  CALVE_TRY(iceberg::check_fields(definition.schema.fields));
  if (const json::Json* spec = json::find(call.body, "partition-spec"))
    definition.spec = CALVE_TRY(iceberg::parse_spec(spec->dump()));
  if (const json::Json* order = json::find(call.body, "write-order"))
    definition.order = CALVE_TRY(iceberg::parse_sort_order(order->dump()));
  definition.properties = CALVE_TRY(call.properties("properties"));
  return definition;
}

bool is_creation(const iceberg::Requirement& requirement) {
  return std::holds_alternative<iceberg::AssertCreate>(requirement);
}

Reply commit_creation(const Call& call, const iceberg::TableChange& change) {
  if (!std::ranges::all_of(change.requirements, is_creation))
    return refuse(400, "BadRequestException", "assert-create goes with no other requirement");
  CALVE_TRY(call.require_namespace(call.name.space));
  if (call.require_entry(call.name, EntryKind::table))
    return refuse(409, "CommitFailedException", "Requirement failed: table already exists");
  CALVE_TRY(call.require_free(call.name, EntryKind::table));
  const std::string uuid = call.random.uuid();
  return add(
      call, call.name,
      CALVE_TRY(iceberg::table_from(
          change.updates, uuid, CALVE_TRY(call.territory.choose_folder(call.name, uuid)), call.clock.now())));
}

Outcome<catalog::Table> load(const Call& call) {
  Result<catalog::Table> table = call.tables.load(call.name);
  if (!table && table.error().kind == ErrorKind::not_found) return missing(call.name, EntryKind::table);
  return table;
}

// Metadata is answered from memory, which would hide the loss of its file until the next restart.
Outcome<> check_file_exists(const Call& call, const std::string& location) {
  const auto file = call.store->open(location);
  if (file || file.error().kind != ErrorKind::not_found) return {};
  // Later commits may have pruned it.
  if (CALVE_TRY(call.require_entry(call.name, EntryKind::table)).pointer.location != location) return {};
  return refuse(404, "NotFoundException", "Failed to open input stream for file: {}; restore it, or drop {}",
                location, call.name);
}

Reply unless_missing(const Call& call, const Result<>& removed, net::Response response) {
  if (!removed && removed.error().kind == ErrorKind::not_found) return missing(call.name, EntryKind::table);
  return removed.transform([&] { return std::move(response); });
}

}  // namespace

Reply create_table(const Call& call) {
  const TableName name = CALVE_TRY(call.new_name(Level::write));
  iceberg::TableDefinition definition = CALVE_TRY(as_given(parse_definition(call)));
  CALVE_TRY(call.require_free(name, EntryKind::table));
  const std::string uuid = call.random.uuid();
  std::string location = CALVE_TRY(call.member_or<std::string>("location", ""));
  if (location.empty()) location = CALVE_TRY(call.territory.choose_folder(name, uuid));
  location.erase(location.find_last_not_of('/') + 1);
  TableMetadata table =
      CALVE_TRY(iceberg::define_table(uuid, location, std::move(definition), call.clock.now()));
  if (!CALVE_TRY(call.member_or("stage-create", false))) return add(call, name, std::move(table));
  CALVE_TRY(review_new(call, name, table));
  return describe("", table);
}

Reply register_table(const Call& call) {
  const TableName name = CALVE_TRY(call.new_name(Level::admin));
  const std::optional<catalog::Entry> present = CALVE_TRY(call.directory.find(name));
  const bool replaces =
      CALVE_TRY(call.member_or("overwrite", false)) && present && present->kind == EntryKind::table;
  if (!replaces) CALVE_TRY(call.require_free(name, EntryKind::table));
  const auto [location, text] = CALVE_TRY(call.read_named_metadata(name));
  const TableMetadata table = CALVE_TRY(as_given(iceberg::parse_any_table_metadata(text)));
  const catalog::Entry entry{name, EntryKind::table, {location, CALVE_TRY(review_new(call, name, table))}};
  if (replaces) {
    CALVE_TRY(call.directory.add_folders(name, entry.pointer.folders));
    CALVE_TRY(
        call.directory.move(std::array{catalog::PointerMove{name, present->pointer.location, location}}));
  } else {
    CALVE_TRY(call.directory.insert(entry));
  }
  return describe(location, table);
}

Reply unregister_table(const Call& call) {
  const catalog::Table table = CALVE_TRY(load(call));
  return unless_missing(call, call.directory.remove(call.name, EntryKind::table, table.metadata_location),
                        describe(table.metadata_location, *table.metadata));
}

Reply load_table(const Call& call) {
  const bool has_only_refs = fold_case(call.parameter("snapshots").value_or("all")) == "refs";
  if (const auto known = call.request.headers.find("if-none-match"); known != call.request.headers.end()) {
    const std::string location = CALVE_TRY(call.require_entry(call.name, EntryKind::table)).pointer.location;
    if (const std::string tag = tag_of(location, has_only_refs); known->second.contains(tag)) {
      CALVE_TRY(check_file_exists(call, location));
      return net::Response{.status = 304, .headers = {{"ETag", tag}}};
    }
  }
  const catalog::Table table = CALVE_TRY(load(call));
  CALVE_TRY(check_file_exists(call, table.metadata_location));
  if (!has_only_refs) return describe(table.metadata_location, *table.metadata);
  TableMetadata brief = *table.metadata;
  const auto named = brief.refs | std::views::values |
                     std::views::transform(&iceberg::SnapshotRef::snapshot_id) | std::ranges::to<std::set>();
  std::erase_if(brief.snapshots, [&](const auto& snapshot) { return !named.contains(snapshot->id); });
  return describe(table.metadata_location, brief, has_only_refs);
}

Reply commit_table(const Call& call) {
  iceberg::TableChange change = CALVE_TRY(as_given(iceberg::parse_change(call.body)));
  if (std::ranges::any_of(change.requirements, is_creation)) return commit_creation(call, change);
  const catalog::Table table = CALVE_TRY(commit(call, {{call.name, std::move(change)}})).front();
  return describe(table.metadata_location, *table.metadata);
}

Reply commit_transaction(const Call& call) {
  catalog::PointerCatalog::Changes changes;
  for (const json::Json& given : CALVE_TRY(call.member<json::Elements>("table-changes"))) {
    const TableName name = CALVE_TRY(parse_identifier(given, "identifier"));
    CALVE_TRY(call.client.require(Level::write, name));
    if (!changes.emplace(name, CALVE_TRY(as_given(iceberg::parse_change(given)))).second ||
        changes.size() > tables_in_transaction_max) {
      return refuse(400, "BadRequestException", "a transaction may change up to {} tables, each once",
                    tables_in_transaction_max);
    }
  }
  CALVE_TRY(commit(call, changes));
  return no_content();
}

Reply drop_table(const Call& call) {
  const bool is_to_be_purged = fold_case(call.parameter("purgeRequested").value_or("")) == "true";
  return unless_missing(call, call.directory.drop(call.name, call.clock.now(), is_to_be_purged),
                        no_content());
}

}  // namespace calve::server
