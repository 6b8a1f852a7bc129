#pragma once

#include "access/grants.h"
#include "catalog/sql_directory.h"

namespace calve::server {

// Which folders a client may have Calve use. Calve's own credentials reach further than any grant, so every
// location that a request names is checked here first. Thread-safe. Refusals are `denied`.
class Territory {
 public:
  // Tables may be in `warehouse`, and in `other_roots`.
  Territory(std::string warehouse, std::vector<std::string> other_roots, catalog::SqlDirectory& directory);

  // Its property "location", or else WAREHOUSE/namespace.
  [[nodiscard]] std::string home_of(const std::string& space, const iceberg::Properties& properties) const;
  // Where a new table or view goes if its creator does not say.
  [[nodiscard]] Result<std::string> choose_folder(const catalog::TableName& name,
                                                  const std::string& uuid) const;

  // That the table or view may keep files there: within what the client's grant on it covers, and apart from
  // all that the client may not write.
  [[nodiscard]] Result<> check_folders(const access::Client& client, const catalog::TableName& name,
                                       std::span<const std::string> folders) const;
  // The same for the folder that a table is in already, which may be anywhere.
  [[nodiscard]] Result<> check_home(const access::Client& client, const std::string& folder) const;
  [[nodiscard]] Result<> check_namespace_location(const access::Client& client, const std::string& space,
                                                  const std::string& location) const;

  // Inside a root, and apart from Calve's own records.
  [[nodiscard]] bool is_for_tables(const std::string& folder) const;
  // Those that live, or could be brought back.
  [[nodiscard]] Result<std::vector<catalog::Entry>> entries_overlapping(const std::string& folder) const;

 private:
  [[nodiscard]] Result<bool> is_anothers(const access::Client& client, const std::string& folder) const;
  [[nodiscard]] Result<bool> covers(const access::Client& client, const catalog::TableName& name,
                                    const std::string& folder) const;

  std::string warehouse_;
  std::vector<std::string> roots_;
  catalog::SqlDirectory& directory_;
};

}  // namespace calve::server
