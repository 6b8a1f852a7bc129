#include "iceberg/view.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "iceberg/metadata_json.h"
#include "iceberg/schema_json.h"
#include "iceberg/table_change.h"

namespace calve::iceberg {
namespace {

using json::Elements;
using json::Json;

constexpr int32_t view_format_version = 1;
constexpr int64_t versions_kept_usual = 10;

Result<std::set<std::string>> dialects_of(const Json& version) {
  std::set<std::string> dialects;
  for (const Json& representation : CALVE_TRY(json::get<Elements>(version, "representations"))) {
    if (CALVE_TRY(json::get<std::string>(representation, "type")) != "sql") continue;
    CALVE_TRY(json::get<std::string>(representation, "sql"));
    const auto [dialect, is_new] =
        dialects.insert(fold_case(CALVE_TRY(json::get<std::string>(representation, "dialect"))));
    if (!is_new) {
      return fail(ErrorKind::invalid, "Invalid view version: Cannot add multiple queries for dialect {}",
                  printable(*dialect));
    }
  }
  return dialects;
}

// Gives its id, if every engine could load it.
Result<int32_t> check_version(const Json& version) {
  CALVE_TRY(json::get<int64_t>(version, "timestamp-ms"));
  CALVE_TRY(json::get<int32_t>(version, "schema-id"));
  CALVE_TRY(parse_properties(*CALVE_TRY(json::require(version, "summary")), "summary"));
  CALVE_TRY(json::get_optional<std::string>(version, "default-catalog"));
  for (const Json& level : CALVE_TRY(json::get<Elements>(version, "default-namespace")))
    CALVE_TRY(json::as<std::string>(level, "default-namespace"));
  CALVE_TRY(dialects_of(version));
  const int32_t id = CALVE_TRY(json::get<int32_t>(version, "version-id"));
  if (id > field_id_max.value) return fail(ErrorKind::corrupt, "'version-id' is out of range");
  return id;
}

bool says_the_same(Json one, Json other) {
  for (const char* key : {"version-id", "timestamp-ms"}) {
    one.erase(key);
    other.erase(key);
  }
  return one == other;
}

class ViewUpdater {
 public:
  ViewUpdater(ViewMetadata view, Instant now)
      : view_(std::move(view)), now_(now), old_version_id_(view_.current_version_id) {}

  Result<> apply(const Json& update) {
    const std::string action = CALVE_TRY(json::get<std::string>(update, "action"));
    if (action == "add-schema") return add_schema(update);
    if (action == "add-view-version") return add_version(update);
    if (action == "set-current-view-version")
      return set_current(CALVE_TRY(json::get<int32_t>(update, "view-version-id")));
    if (action == "assign-uuid") {
      if (fold_case(CALVE_TRY(json::get<std::string>(update, "uuid"))) != fold_case(view_.uuid))
        return fail(ErrorKind::invalid, "a view's UUID cannot change");
    } else if (action == "upgrade-format-version") {
      if (CALVE_TRY(json::get<int32_t>(update, "format-version")) != view_format_version)
        return fail(ErrorKind::invalid, "views have only format version 1");
    } else if (action == "set-location") {
      view_.location = CALVE_TRY(json::get<std::string>(update, "location"));
    } else if (action == "set-properties") {
      for (auto& [key, value] :
           CALVE_TRY(parse_properties(*CALVE_TRY(json::require(update, "updates")), "updates")))
        view_.properties[key] = std::move(value);
    } else if (action == "remove-properties") {
      for (const Json& key : CALVE_TRY(json::get<Elements>(update, "removals")))
        view_.properties.erase(CALVE_TRY(json::as<std::string>(key, "removals")));
    } else {
      return fail(ErrorKind::corrupt, "'{}' is no update of a view", printable(excerpt(action)));
    }
    return {};
  }

  Result<> add_schema(const Json& holder) {
    Schema schema = CALVE_TRY(parse_schema(CALVE_TRY(json::require(holder, "schema"))->dump()));
    CALVE_TRY(check_fields(schema.fields));
    schema.id = 0;
    for (const Schema& existing : view_.schemas) {
      if (existing.fields == schema.fields) {
        added_schema_id_ = existing.id;
        return {};
      }
      schema.id = std::max(schema.id, std::min(existing.id, field_id_max.value) + 1);
    }
    added_schema_id_ = view_.schemas.emplace_back(std::move(schema)).id;
    return {};
  }

  Result<> add_version(const Json& holder) {
    Json version = *CALVE_TRY(json::require(holder, "view-version"));
    int32_t id = CALVE_TRY(check_version(version));
    if (version["schema-id"] == last_added || view_.versions.empty()) version["schema-id"] = added_schema_id_;
    if (!std::ranges::contains(view_.schemas, version["schema-id"].get<int32_t>(), &Schema::id)) {
      return fail(ErrorKind::invalid, "the view has no schema {}", version["schema-id"].dump());
    }
    for (const auto& [existing_id, existing] : view_.versions) {
      if (says_the_same(existing, version)) {
        added_version_id_ = existing_id;
        return {};
      }
      id = std::max(id, existing_id + 1);
    }
    version["version-id"] = added_version_id_ = id;
    view_.versions[id] = std::move(version);
    new_versions_.insert(id);
    return {};
  }

  Result<> set_current(int32_t id) {
    if (id == last_added) id = added_version_id_;
    if (!view_.versions.contains(id)) return fail(ErrorKind::invalid, "the view has no version {}", id);
    view_.current_version_id = id;
    return {};
  }

  Result<ViewMetadata> finish() && {
    const int32_t id = view_.current_version_id;
    const bool is_new = new_versions_.contains(id);
    if (id != old_version_id_ || is_new) {
      view_.version_log.push_back(
          {is_new ? view_.versions.at(id).at("timestamp-ms").get<int64_t>() : epoch_millis(now_), id});
      CALVE_TRY(check_no_dialect_is_lost());
    }
    CALVE_TRY(expire_versions());
    return std::move(view_);
  }

 private:
  // An engine that replaces a view must not take it from the others unawares.
  Result<> check_no_dialect_is_lost() const {
    constexpr std::string_view permission = "replace.drop-dialect.allowed";
    const auto allowed = view_.properties.find(permission);
    if (!view_.versions.contains(old_version_id_) ||
        (allowed != view_.properties.end() && fold_case(allowed->second) == "true"))
      return {};
    if (std::ranges::includes(CALVE_TRY(dialects_of(view_.versions.at(view_.current_version_id))),
                              CALVE_TRY(dialects_of(view_.versions.at(old_version_id_)))))
      return {};
    return fail(ErrorKind::invalid,
                "the new version lacks a dialect that the view has; add it, or set the property {} to true",
                permission);
  }

  Result<> expire_versions() {
    const auto stated = view_.properties.find("version.history.num-entries");
    const int64_t kept = stated == view_.properties.end() ? versions_kept_usual
                                                          : parse_number<int32_t>(stated->second).value_or(0);
    if (kept < 1) return fail(ErrorKind::invalid, "version.history.num-entries must be a number from 1 up");
    for (auto oldest = view_.versions.begin();
         oldest != view_.versions.end() && std::ssize(view_.versions) > kept;) {
      const bool stays = oldest->first == view_.current_version_id || new_versions_.contains(oldest->first);
      oldest = stays ? std::next(oldest) : view_.versions.erase(oldest);
    }
    auto& log = view_.version_log;
    const auto is_gone = [&](const ViewMetadata::LogEntry& entry) {
      return !view_.versions.contains(entry.version_id);
    };
    log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), is_gone).base());
    return {};
  }

  ViewMetadata view_;
  Instant now_;
  int32_t old_version_id_;
  int32_t added_schema_id_ = last_added;
  int32_t added_version_id_ = last_added;
  std::set<int32_t> new_versions_;
};

Result<Properties> properties_in(const Json& holder) {
  const Json* properties = json::find(holder, "properties");
  return properties == nullptr ? Properties() : parse_properties(*properties, "properties");
}

}  // namespace

std::string ViewMetadata::metadata_folder() const {
  const auto custom = properties.find("write.metadata.path");
  std::string folder = custom == properties.end() ? location : custom->second;
  folder.erase(folder.find_last_not_of('/') + 1);
  return custom == properties.end() ? folder + "/metadata" : folder;
}

std::string to_json(const ViewMetadata& view) {
  std::string out = fmt::format(
      R"({{"view-uuid":{},"format-version":{},"location":{},"current-version-id":{},"properties":{},"schemas":[)",
      json::quote(view.uuid), view_format_version, json::quote(view.location), view.current_version_id,
      to_json(view.properties));
  json::append_each(out, view.schemas, [&](const Schema& schema) { out += to_json(schema); });
  out += R"(],"versions":[)";
  json::append_each(out, view.versions, [&](const auto& numbered) { out += numbered.second.dump(); });
  out += R"(],"version-log":[)";
  json::append_each(out, view.version_log, [&](const ViewMetadata::LogEntry& entry) {
    out += fmt::format(R"({{"timestamp-ms":{},"version-id":{}}})", entry.timestamp_ms, entry.version_id);
  });
  return out + "]}";
}

Result<ViewMetadata> parse_view_metadata(std::string_view file) {
  std::string unzipped;
  const Json stored = CALVE_TRY(unzip_if_zipped(file, unzipped).and_then(json::parse));
  if (CALVE_TRY(json::get<int32_t>(stored, "format-version")) != view_format_version) {
    return fail(ErrorKind::unsupported, "this version of Calve keeps only views of format version 1");
  }
  ViewMetadata view;
  view.uuid = CALVE_TRY(json::get<std::string>(stored, "view-uuid"));
  view.location = CALVE_TRY(json::get<std::string>(stored, "location"));
  view.current_version_id = CALVE_TRY(json::get<int32_t>(stored, "current-version-id"));
  view.properties = CALVE_TRY(properties_in(stored));
  for (const Json& schema : CALVE_TRY(json::get<Elements>(stored, "schemas")))
    view.schemas.push_back(CALVE_TRY(parse_schema(schema.dump())));
  for (const Json& version : CALVE_TRY(json::get<Elements>(stored, "versions")))
    view.versions[CALVE_TRY(check_version(version))] = version;
  for (const Json& entry : CALVE_TRY(json::get<Elements>(stored, "version-log"))) {
    view.version_log.push_back({CALVE_TRY(json::get<int64_t>(entry, "timestamp-ms")),
                                CALVE_TRY(json::get<int32_t>(entry, "version-id"))});
  }
  if (!view.versions.contains(view.current_version_id))
    return fail(ErrorKind::corrupt, "'current-version-id' names no version");
  return view;
}

Result<ViewMetadata> define_view(std::string uuid, std::string location, const Json& request, Instant now) {
  ViewMetadata blank{.uuid = std::move(uuid), .location = std::move(location)};
  blank.properties = CALVE_TRY(properties_in(request));
  ViewUpdater updater(std::move(blank), now);
  CALVE_TRY(updater.add_schema(request));
  CALVE_TRY(updater.add_version(request));
  CALVE_TRY(updater.set_current(last_added));
  return std::move(updater).finish();
}

Result<ViewMetadata> change_view(ViewMetadata view, const Json& request, Instant now) {
  for (const Json& requirement : CALVE_TRY(json::get_or<Elements>(request, "requirements", {}))) {
    const std::string type = CALVE_TRY(json::get<std::string>(requirement, "type"));
    if (type != "assert-view-uuid")
      return fail(ErrorKind::corrupt, "'{}' is no requirement of a view", printable(excerpt(type)));
    if (fold_case(CALVE_TRY(json::get<std::string>(requirement, "uuid"))) != fold_case(view.uuid)) {
      return fail(ErrorKind::conflict, "Requirement failed: view UUID does not match: it is {}", view.uuid);
    }
  }
  ViewUpdater updater(std::move(view), now);
  for (const Json& update : CALVE_TRY(json::get<Elements>(request, "updates")))
    CALVE_TRY(updater.apply(update));
  return std::move(updater).finish();
}

}  // namespace calve::iceberg
