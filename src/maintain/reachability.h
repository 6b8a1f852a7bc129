#pragma once

#include <map>
#include <stop_token>
#include <unordered_map>

#include "iceberg/manifest.h"
#include "maintain/options.h"

namespace calve::maintain {

// Files that may be deleted, unless something turns out to name them. Engines spell one location in many ways
// (s3a for s3, escaped or not, through a link), so any mention of a file's own name spares it.
class Candidates {
 public:
  void add(std::string_view location);
  // Returns the candidate that it has taken out, if any.
  std::optional<std::string> spare(std::string_view location);

  [[nodiscard]] bool empty() const { return by_name_.empty(); }
  [[nodiscard]] bool contains(std::string_view location) const;
  [[nodiscard]] std::vector<std::string> locations() const;

 private:
  std::map<std::string, std::string> by_name_;
};

// Everything that the latest version of a table needs.
class Reachable {
 public:
  // What a table's disposal records name is needed too, until they are due.
  enum class Disposals { spare_all, spare_those_in_grace };
  struct Due {
    control::DisposalRecord record;
    control::Disposal disposal;
  };

  // Loads the table afresh. If a file that a snapshot names is missing or damaged, nothing can be known to be
  // unneeded, and this fails.
  static Result<Reachable> find(const catalog::Table& table, const Options& options, Disposals disposals,
                                Environment environment, std::stop_token stop);

  [[nodiscard]] const catalog::Table& table() const { return table_; }
  [[nodiscard]] const std::vector<Due>& due() const { return due_; }
  [[nodiscard]] bool has_manifest(const std::string& location) const { return manifests_.contains(location); }

  // Takes out of `candidates` all that Iceberg needs.
  [[nodiscard]] Result<> spare(Candidates& candidates) const;
  // The same for what only versions in the table's Delta log need, which it returns.
  [[nodiscard]] Result<std::vector<std::string>> spare_for_delta(Candidates& candidates) const;
  // What a failure to read a file of that snapshot means. Succeeds if there is no snapshot and the file is
  // missing.
  [[nodiscard]] Result<> judge(const Error& error, std::optional<iceberg::SnapshotId> needed_by) const;

 private:
  struct Manifest {
    int64_t size_bytes = 0;
    bool has_live_files = true;
    std::optional<iceberg::SnapshotId> needed_by;  // Nothing: only by snapshots that have expired.
  };

  Reachable(Environment environment, std::stop_token stop)
      : environment_(environment), stop_(std::move(stop)) {}
  Result<> add_promised_files(const catalog::TableName& feeder);
  Result<> add_metadata();
  Result<> add_snapshot(const iceberg::Snapshot& snapshot, bool has_expired);

  Environment environment_;
  std::stop_token stop_;
  catalog::Table table_;
  std::vector<Due> due_;
  std::vector<std::string> files_;
  std::unordered_map<std::string, Manifest> manifests_;
};

// Whether `location` is `folder` or lies under it, whatever their schemes.
bool is_within(std::string_view location, std::string_view folder);
// Where a table keeps its data and metadata files.
std::vector<std::string> folders_of(const iceberg::TableMetadata& table);
// Adds to those: where an archive's files went before, each on a line.
constexpr std::string_view former_data_paths_property = "calve.former-data-paths";

}  // namespace calve::maintain
