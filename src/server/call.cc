#include "server/call.h"

#include <fmt/ranges.h>

#include "base/encoding.h"
#include "base/text.h"
#include "iceberg/metadata_json.h"

namespace calve::server {
namespace {

namespace json = iceberg::json;
using catalog::EntryKind;

constexpr int64_t page_size_usual = 1000;
constexpr int64_t registered_bytes_max = 64_MiB;

const char* title_of(EntryKind kind) { return kind == EntryKind::table ? "Table" : "View"; }

}  // namespace

std::optional<std::string> Call::parameter(const char* key) const {
  const auto found = request.query.find(key);
  return found == request.query.end() ? std::nullopt : std::optional(found->second);
}

Result<iceberg::Properties> Call::properties(std::string_view key) const {
  const json::Json* given = json::find(body, key);
  return given == nullptr ? iceberg::Properties() : as_given(iceberg::parse_properties(*given, key));
}

Outcome<catalog::TableName> Call::new_name(access::Level level) const {
  catalog::TableName wanted{name.space, CALVE_TRY(member<std::string>("name").and_then(check_name))};
  CALVE_TRY(client.require(level, wanted));
  CALVE_TRY(require_namespace(name.space));
  return wanted;
}

Outcome<iceberg::Properties> Call::require_namespace(const std::string& space) const {
  std::optional<iceberg::Properties> found = CALVE_TRY(directory.namespace_properties(space));
  if (!found) return missing_namespace(space);
  return *std::move(found);
}

Outcome<catalog::Entry> Call::require_entry(const catalog::TableName& wanted, EntryKind kind) const {
  std::optional<catalog::Entry> entry = CALVE_TRY(directory.find(wanted));
  if (!entry || entry->kind != kind) return missing(wanted, kind);
  return *std::move(entry);
}

Outcome<> Call::require_free(const catalog::TableName& wanted, EntryKind kind) const {
  const std::optional<catalog::Entry> entry = CALVE_TRY(directory.find(wanted));
  if (!entry) return {};
  return refuse(409, "AlreadyExistsException", "{}{} already exists: {}", title_of(entry->kind),
                entry->kind == kind ? "" : " with same name", wanted);
}

Outcome<std::pair<std::string, std::string>> Call::read_named_metadata(
    const catalog::TableName& for_name) const {
  const std::string location = CALVE_TRY(member<std::string>("metadata-location"));
  CALVE_TRY(
      territory.check_folders(client, for_name, std::array{catalog::Entry{.pointer = {location}}.home()}));
  if (!catalog::is_metadata_file(location) || location.size() > catalog::SqlDirectory::value_bytes_max ||
      !net::is_header_safe(location) || location.contains('\\')) {
    return refuse(400, "BadRequestException",
                  "'metadata-location' must name a file that ends in .metadata.json");
  }
  const auto file = CALVE_TRY(store->open(location));
  if (file->size() > registered_bytes_max) {
    return refuse(400, "BadRequestException", "the file is longer than {}",
                  format_bytes(registered_bytes_max));
  }
  std::string text(static_cast<size_t>(file->size()), '\0');
  CALVE_TRY(file->read_at(0, text));
  return std::pair(location, std::move(text));
}

Result<std::string> check_name(std::string name) {
  if (!name.empty() && name.size() <= catalog::SqlDirectory::name_bytes_max && is_utf8(name) &&
      net::is_header_safe(name))
    return name;
  return fail(ErrorKind::invalid,
              "'{}' is not a name, which has 1 to {} bytes of UTF-8 and no control characters",
              printable(excerpt(name)), catalog::SqlDirectory::name_bytes_max);
}

Result<std::string> namespace_of(std::span<const std::string> levels) {
  if (std::ranges::any_of(levels,
                          [](const std::string& level) { return level.empty() || level.contains('.'); })) {
    return fail(ErrorKind::invalid, "no level of a namespace may be empty or have a dot in it");
  }
  return check_name(fmt::to_string(fmt::join(levels, ".")));
}

Result<std::string> namespace_in(const json::Json& holder) {
  std::vector<std::string> levels;
  for (const json::Json& level : CALVE_TRY(as_given(json::get<json::Elements>(holder, "namespace")))) {
    levels.push_back(CALVE_TRY(as_given(json::as<std::string>(level, "namespace"))));
  }
  return namespace_of(levels);
}

Result<std::string> parse_namespace(const std::string& text) { return namespace_of(split(text, '\x1F')); }

Result<catalog::TableName> parse_identifier(const json::Json& holder, std::string_view key) {
  const json::Json& identifier = *CALVE_TRY(as_given(json::require(holder, key)));
  std::string space = CALVE_TRY(namespace_in(identifier));
  std::string name = CALVE_TRY(as_given(json::get<std::string>(identifier, "name")).and_then(check_name));
  return catalog::TableName{std::move(space), std::move(name)};
}

std::string levels_json(const std::string& space) {
  return fmt::format("[{}]", fmt::join(split(space, '.') | std::views::transform(json::quote), ","));
}

std::unexpected<Refusal> missing(const catalog::TableName& name, EntryKind kind) {
  return refuse(404, kind == EntryKind::table ? "NoSuchTableException" : "NoSuchViewException",
                "{} does not exist: {}", title_of(kind), name);
}

std::unexpected<Refusal> missing_namespace(const std::string& space) {
  return refuse(404, "NoSuchNamespaceException", "Namespace does not exist: {}", space);
}

Reply page_of(const Call& call, std::string_view list, const std::map<std::string, std::string>& items) {
  const std::optional<std::string> token = call.parameter("pageToken");
  const std::optional<std::string> after = from_base64url(token.value_or(""));
  const auto size =
      parse_number<int64_t>(call.parameter("pageSize").value_or(std::to_string(page_size_usual)));
  if (!after || size < 1) {
    return refuse(400, "BadRequestException",
                  "pageToken must be one that was given out, and pageSize a number from 1 up");
  }
  const auto first = token ? items.upper_bound(*after) : items.begin();
  const auto last = token ? std::ranges::next(first, *size, items.end()) : items.end();
  return json_response(
      fmt::format(R"({{"{}":[{}],"next-page-token":{}}})", list,
                  fmt::join(std::ranges::subrange(first, last) | std::views::values, ","),
                  last == items.end() ? "null" : json::quote(to_base64url(std::prev(last)->first))));
}

}  // namespace calve::server
