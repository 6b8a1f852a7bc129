#pragma once

#include <nlohmann/json.hpp>

#include "catalog/pointer_catalog.h"
#include "iceberg/json.h"
#include "net/http_server.h"
#include "server/reply.h"
#include "server/territory.h"

// What the handlers of the REST catalog share. Clients look for the words with which Iceberg's own server
// reports what is missing or taken, so those are used here too.
namespace calve::server {

// All of it is thread-safe.
struct Backend {
  catalog::SqlDirectory& directory;
  catalog::PointerCatalog& tables;
  std::shared_ptr<storage::ObjectStore> store;
  const Territory& territory;
  Clock& clock;
  Random& random;
};

// One request, whose client has the grant that its route needs.
struct Call : Backend {
  const net::IncomingRequest& request;
  const access::Client& client;
  catalog::TableName name;  // As far as the path gives it.
  iceberg::json::Json body;

  [[nodiscard]] std::optional<std::string> parameter(const char* key) const;

  template <typename T>
  [[nodiscard]] Result<T> member(std::string_view key) const {
    return as_given(iceberg::json::get<T>(body, key));
  }
  template <typename T>
  [[nodiscard]] Result<T> member_or(std::string_view key, T fallback) const {
    return as_given(iceberg::json::get_or<T>(body, key, std::move(fallback)));
  }
  // Empty if it is absent.
  [[nodiscard]] Result<iceberg::Properties> properties(std::string_view key) const;
  // The member "name", in the path's namespace, which must exist. The client needs `level` on it.
  [[nodiscard]] Outcome<catalog::TableName> new_name(access::Level level) const;

  [[nodiscard]] Outcome<iceberg::Properties> require_namespace(const std::string& space) const;
  [[nodiscard]] Outcome<catalog::Entry> require_entry(const catalog::TableName& wanted,
                                                      catalog::EntryKind kind) const;
  // Refuses a name that a table or view has.
  [[nodiscard]] Outcome<> require_free(const catalog::TableName& wanted, catalog::EntryKind kind) const;
  // The file that the member "metadata-location" names, if the client's grant on `for_name` covers it.
  [[nodiscard]] Outcome<std::pair<std::string, std::string>> read_named_metadata(
      const catalog::TableName& for_name) const;
};

// These fail with `invalid` unless the SQL layout can hold the name.
Result<std::string> namespace_of(std::span<const std::string> levels);
Result<std::string> namespace_in(const iceberg::json::Json& holder);
// From a path or a query.
Result<std::string> parse_namespace(const std::string& text);
Result<std::string> check_name(std::string name);
Result<catalog::TableName> parse_identifier(const iceberg::json::Json& holder, std::string_view key);

// ["a","b"]
std::string levels_json(const std::string& space);

std::unexpected<Refusal> missing(const catalog::TableName& name, catalog::EntryKind kind);
std::unexpected<Refusal> missing_namespace(const std::string& space);

// Answers a listing with the page that the query asks for. `items` are JSON, by names that serve as tokens.
Reply page_of(const Call& call, std::string_view list, const std::map<std::string, std::string>& items);

}  // namespace calve::server
