#include <fmt/ranges.h>

#include "base/text.h"
#include "iceberg/metadata_json.h"
#include "server/handlers.h"

namespace calve::server {
namespace {

namespace json = iceberg::json;
using access::Level;
using catalog::EntryKind;
using catalog::SqlDirectory;

// Each takes a statement in one transaction.
constexpr size_t properties_max = 1000;

Result<> check_properties(const Call& call, const std::string& space, const iceberg::Properties& properties,
                          const iceberg::Properties& before) {
  if (properties.size() > properties_max)
    return fail(ErrorKind::invalid, "a request may set {} properties at most", properties_max);
  for (const auto& [key, value] : properties) {
    CALVE_TRY(check_name(key));
    if (key == "exists" || value.size() > SqlDirectory::value_bytes_max || value.contains('\0')) {
      return fail(ErrorKind::invalid,
                  "the property '{}' is reserved, or its value is no text of up to {} bytes", key,
                  SqlDirectory::value_bytes_max);
    }
    if (key == "location" && value != call.territory.home_of(space, before))
      CALVE_TRY(call.territory.check_namespace_location(call.client, space, value));
  }
  return {};
}

// Trino makes no table in a namespace that has no location.
net::Response describe(const Call& call, const std::string& space, iceberg::Properties properties) {
  properties.emplace("location", call.territory.home_of(space, properties));
  return json_response(
      fmt::format(R"({{"namespace":{},"properties":{}}})", levels_json(space), iceberg::to_json(properties)));
}

}  // namespace

Reply list_namespaces(const Call& call) {
  std::string parent = call.parameter("parent").value_or("");
  const std::set<std::string> all = CALVE_TRY(call.directory.namespaces());
  if (!parent.empty()) {
    parent = CALVE_TRY(parse_namespace(parent));
    if (!call.client.sees(parent)) CALVE_TRY(call.client.require_in(Level::read, parent));
    if (!all.contains(parent)) return missing_namespace(parent);
    parent += '.';
  }
  std::map<std::string, std::string> children;
  for (const std::string& space : all) {
    if (space.starts_with(parent) && space.find('.', parent.size()) == std::string::npos &&
        call.client.sees(space))
      children[space] = levels_json(space);
  }
  return page_of(call, "namespaces", children);
}

Reply create_namespace(const Call& call) {
  const std::string space = CALVE_TRY(namespace_in(call.body));
  CALVE_TRY(call.client.require_in(Level::admin, space));
  const iceberg::Properties properties = CALVE_TRY(call.properties("properties"));
  CALVE_TRY(check_properties(call, space, properties, {}));
  if (!CALVE_TRY(call.directory.create_namespace(space, properties)))
    return refuse(409, "AlreadyExistsException", "Namespace already exists: {}", space);
  return describe(call, space, properties);
}

Reply load_namespace(const Call& call) {
  return describe(call, call.name.space, CALVE_TRY(call.require_namespace(call.name.space)));
}

Reply change_namespace(const Call& call) {
  const iceberg::Properties before = CALVE_TRY(call.require_namespace(call.name.space));
  const iceberg::Properties updates = CALVE_TRY(call.properties("updates"));
  CALVE_TRY(check_properties(call, call.name.space, updates, before));
  std::vector<std::string> removed;
  std::set<std::string> absent;
  for (const json::Json& removal : CALVE_TRY(call.member_or<json::Elements>("removals", {}))) {
    const std::string key = CALVE_TRY(as_given(json::as<std::string>(removal, "removals")));
    if (updates.contains(key)) {
      return refuse(422, "UnprocessableEntityException", "'{}' is both updated and removed",
                    printable(excerpt(key)));
    }
    if (!before.contains(key)) absent.insert(key);
    if (before.contains(key) && !std::ranges::contains(removed, key)) removed.push_back(key);
  }
  CALVE_TRY(call.directory.change_namespace(call.name.space, updates, removed));
  return json_response(json::Json{
      {"updated", updates | std::views::keys | std::ranges::to<std::vector>()},
      {"removed", removed},
      {"missing", absent}}.dump());
}

Reply drop_namespace(const Call& call) {
  const Result<> dropped = call.directory.drop_namespace(call.name.space);
  if (!dropped && dropped.error().kind == ErrorKind::not_found) return missing_namespace(call.name.space);
  if (!dropped && dropped.error().kind == ErrorKind::conflict)
    return refuse(409, "NamespaceNotEmptyException", "{}", dropped.error().message);
  return dropped.transform(no_content);
}

Reply list_entries(const Call& call, EntryKind kind) {
  CALVE_TRY(call.require_namespace(call.name.space));
  std::map<std::string, std::string> identifiers;
  for (const catalog::Entry& entry : CALVE_TRY(call.directory.entries(call.name.space))) {
    if (entry.kind != kind || !call.client.may(Level::read, entry.name)) continue;
    identifiers[entry.name.name] = fmt::format(R"({{"namespace":{},"name":{}}})",
                                               levels_json(entry.name.space), json::quote(entry.name.name));
  }
  return page_of(call, "identifiers", identifiers);
}

Reply rename_entry(const Call& call, EntryKind kind) {
  const catalog::TableName from = CALVE_TRY(parse_identifier(call.body, "source"));
  const catalog::TableName to = CALVE_TRY(parse_identifier(call.body, "destination"));
  // A new name puts it under other grants.
  CALVE_TRY(call.client.require(Level::admin, from));
  CALVE_TRY(call.client.require(Level::admin, to));
  CALVE_TRY(call.require_entry(from, kind));
  CALVE_TRY(call.require_namespace(to.space));
  if (const auto other = CALVE_TRY(call.directory.find(to))) {
    return refuse(409, "AlreadyExistsException", "Cannot rename {} to {}. {} already exists", from, to,
                  other->kind == EntryKind::table ? "Table" : "View");
  }
  const Result<> renamed = call.directory.rename(from, to, kind);
  if (!renamed && renamed.error().kind == ErrorKind::not_found) return missing(from, kind);
  return renamed.transform(no_content);
}

}  // namespace calve::server
