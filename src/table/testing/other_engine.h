#pragma once

#include <set>

#include "iceberg/file_changes.h"
#include "table/testing/test_table.h"

namespace calve::table::testing {

// Changes a table as an engine would that knows nothing of Calve. A failure throws.
class OtherEngine {
 public:
  using Condition = std::function<bool(const nlohmann::json& row)>;

  OtherEngine(catalog::Catalog& catalog, catalog::TableName name, Clock& clock, Random& random)
      : catalog_(catalog), name_(std::move(name)), clock_(clock), random_(random) {}

  [[nodiscard]] catalog::Table load() const;
  void change(const iceberg::TableChange& change);
  iceberg::SnapshotId commit(iceberg::FileChanges changes);

  std::vector<iceberg::DataFile> write(const Rows& rows);
  iceberg::SnapshotId append(const Rows& rows) { return commit({.added = write(rows)}); }
  // One file for each partition that has such rows. These two commit nothing.
  std::vector<iceberg::DataFile> position_deletes(const Condition& condition);
  // One file for each partition.
  std::vector<iceberg::DataFile> equality_deletes(const std::string& column, const nlohmann::json& value);

  // By position, in the way of the table's format version.
  void delete_rows(const Condition& condition);

  void tag(const std::string& name, iceberg::SnapshotId id) {
    change({.updates = {iceberg::SetSnapshotRef{name, {id, false}}}});
  }
  void roll_back(iceberg::SnapshotId id) { change({.updates = {iceberg::SetSnapshotRef{"main", {id}}}}); }
  void remove_properties(std::string_view prefix);
  void partition_by(const std::vector<std::string>& terms);
  // Rewrites all files, expires every snapshot that no ref points at, and deletes their files at once.
  void compact_and_expire();

 private:
  iceberg::DataFile write_deletes(std::span<const iceberg::Field> fields, const Rows& rows,
                                  const iceberg::DataFile& beside);

  catalog::Catalog& catalog_;
  catalog::TableName name_;
  Clock& clock_;
  Random& random_;
};

// Its manifest list, manifests and live files.
std::set<std::string> files_of(const catalog::Table& table, const iceberg::Snapshot& snapshot);
// Those of the current snapshot, delete files too.
std::vector<iceberg::DataFile> live_files(const catalog::Table& table);

}  // namespace calve::table::testing
