#pragma once

#include <set>
#include <unordered_map>
#include <vector>

#include "catalog/catalog.h"
#include "iceberg/manifest.h"
#include "table/delete_index.h"
#include "table/position_deletes.h"

namespace calve::table {

// Stays valid until the inventory's next refresh().
using LiveFile = const iceberg::ManifestEntry*;
using LiveFiles = std::vector<LiveFile>;

// The live files of main. Manifests never change, so following a table costs only what is new in it.
// Not thread-safe.
class Inventory {
 public:
  // Metrics would be most of the memory, so only those of these columns are kept.
  void keep_metrics_of(std::set<iceberg::FieldId> columns);
  // After a failure it is empty.
  Result<> refresh(const catalog::Table& table);

  [[nodiscard]] const std::vector<iceberg::ManifestFile>& manifests() const { return view_.manifests; }
  [[nodiscard]] const LiveFiles& data_files() const { return view_.data_files; }  // Oldest data first.
  [[nodiscard]] const LiveFiles& delete_files() const { return view_.delete_files; }
  // What a commit removes to leave the table empty.
  [[nodiscard]] std::vector<iceberg::DataFile> all_files() const;
  // Null if there is no such data file.
  [[nodiscard]] LiveFile find(std::string_view location) const;
  [[nodiscard]] std::optional<iceberg::SnapshotId> snapshot_id() const { return view_.snapshot_id; }

  // Those that may apply to a data file. It reads position deletes that do not say which files they are for.
  [[nodiscard]] LiveFiles deletes_of(LiveFile data) const;
  // What a position delete file or a deletion vector says. It is kept for as long as the file is live.
  [[nodiscard]] Result<std::shared_ptr<const PositionsByFile>> content_of(
      const iceberg::DataFile& deletes) const;
  // Spares reading a file that is about to be committed.
  void remember(const iceberg::DataFile& deletes, PositionsByFile content);
  // The rows that are deleted by position, and about how many those are.
  [[nodiscard]] Result<iceberg::Positions> deleted_rows(LiveFile data) const;
  [[nodiscard]] int64_t count_deleted_rows(LiveFile data) const;

 private:
  struct View {
    std::optional<iceberg::SnapshotId> snapshot_id;
    std::vector<iceberg::ManifestFile> manifests;
    LiveFiles data_files;
    LiveFiles delete_files;
    DeleteIndex index;
    std::unordered_map<std::string_view, LiveFile> data_by_location;
    std::unordered_map<std::string, LiveFile> deletes_by_identity;
  };
  using Entries = std::vector<iceberg::ManifestEntry>;

  Result<Entries> read(const catalog::Table& table, const iceberg::ManifestFile& manifest) const;

  std::set<iceberg::FieldId> metered_;
  std::unordered_map<std::string, Entries> entries_;  // By manifest.
  View view_;
  std::shared_ptr<storage::ObjectStore> store_;
  // By identity. A failure stays only until the next refresh().
  mutable std::unordered_map<std::string, Result<std::shared_ptr<const PositionsByFile>>> contents_;
};

int64_t total_bytes(std::span<const LiveFile> files);

}  // namespace calve::table
