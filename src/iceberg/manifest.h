#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "avro/decoder.h"
#include "iceberg/data_file.h"
#include "iceberg/table_metadata.h"
#include "storage/object_store.h"

// Manifest lists and manifests. Versions 1 to 3 are read, by field id; 2 and 3 are written.
// A damaged file is `corrupt`, and a missing one is `not_found`.
namespace calve::iceberg {

// One partition field across a manifest's entries.
struct PartitionSummary {
  bool contains_null = false;
  std::optional<bool> contains_nan;
  // In the single-value serialization. Absent if every value is null or NaN.
  std::optional<std::string> lower_bound;
  std::optional<std::string> upper_bound;

  bool operator==(const PartitionSummary&) const = default;
};

enum class ManifestContent { data = 0, deletes = 1 };
enum class EntryStatus { existing = 0, added = 1, deleted = 2 };

// The kind of manifest that lists such a file.
constexpr ManifestContent manifest_content(FileContent content) {
  return content == FileContent::data ? ManifestContent::data : ManifestContent::deletes;
}

// A manifest, as a manifest list describes it.
struct ManifestFile {
  std::string location;
  int64_t size_bytes = 0;
  int32_t spec_id = 0;
  ManifestContent content = ManifestContent::data;
  int64_t sequence_number = 0;
  int64_t min_sequence_number = 0;  // Of the data in its live files.
  SnapshotId added_snapshot_id;
  // Only version 1 may leave the counts out.
  std::optional<int64_t> added_files;
  std::optional<int64_t> existing_files;
  std::optional<int64_t> deleted_files;
  std::optional<int64_t> added_rows;
  std::optional<int64_t> existing_rows;
  std::optional<int64_t> deleted_rows;
  // One for each field of the spec, or none if the writer left them out.
  std::vector<PartitionSummary> partitions;
  std::optional<std::string> key_metadata;
  bool has_partition_summaries = true;
  // From version 3: where the ids begin for those of its files that have none of their own.
  std::optional<int64_t> first_row_id;

  // Its entries read the same for as long as this is the same.
  [[nodiscard]] std::string identity() const {
    return fmt::format("{} {}", location, first_row_id.value_or(-1));
  }

  [[nodiscard]] bool may_have_live_files() const { return added_files != 0 || existing_files != 0; }
  [[nodiscard]] bool has_counts() const {
    return added_files && existing_files && deleted_files && added_rows && existing_rows && deleted_rows;
  }
  // Sets the counts to zero, and adds an entry to them.
  void clear_counts();
  void count(EntryStatus status, int64_t rows);
  bool operator==(const ManifestFile&) const = default;
};

// What an entry inherits from its manifest is already filled in.
struct ManifestEntry {
  EntryStatus status = EntryStatus::added;
  SnapshotId snapshot_id;  // The snapshot that added the file or, if it is deleted, removed it.
  int64_t data_sequence_number = 0;
  std::optional<int64_t> file_sequence_number;  // Early writers of version 2 did not keep it.
  DataFile file;

  [[nodiscard]] bool is_live() const { return status != EntryStatus::deleted; }
  bool operator==(const ManifestEntry&) const = default;
};

Result<std::vector<ManifestFile>> read_manifest_list(storage::ObjectStore& store, const Snapshot& snapshot);
// To `snapshot.manifest_list`, durably. Every manifest must have its counts. It is of version 3 if
// the snapshot has a first row id.
Result<> write_manifest_list(storage::ObjectStore& store, const Snapshot& snapshot,
                             std::span<const ManifestFile> manifests);

// The visitor may move from the entry. Its failure ends the reading, and is returned as it is.
using EntryVisitor = std::function<Result<>(ManifestEntry& entry)>;

// Visits every entry in order, deleted ones too. Partition values suit table.partition_types().
Result<> read_manifest(storage::ObjectStore& store, const TableMetadata& table, const ManifestFile& manifest,
                       const EntryVisitor& visit);

// Visits only the locations of the live files, which is faster and needs no partition spec.
Result<> read_live_locations(storage::ObjectStore& store, const ManifestFile& manifest,
                             const std::function<void(std::string_view location)>& visit);

// Reads a data file's description that stands outside any manifest, and so does not say its partition spec.
// That is taken to be the table's default spec, or else another, whose fields it has.
Result<DataFile> read_lone_data_file(avro::Decoder& in, const avro::Type& record, const TableMetadata& table);

// Gathers one manifest in memory, compressed. Not thread-safe.
class ManifestWriter {
 public:
  // For the snapshot `snapshot_id`, whose sequence number need not be known yet. A spec with a field whose
  // type is not known is `unsupported`.
  static Result<ManifestWriter> start(const TableMetadata& table, int32_t spec_id, ManifestContent content,
                                      SnapshotId snapshot_id);
  ManifestWriter(ManifestWriter&&) noexcept;
  ManifestWriter& operator=(ManifestWriter&&) noexcept;
  ~ManifestWriter();

  // A file of another spec or content, or whose partition values do not suit the spec, is `invalid`.
  // A new file inherits its sequence numbers, unless its rows are older than it is.
  Result<> add(const DataFile& file, std::optional<int64_t> data_sequence_number = std::nullopt);
  Result<> keep(const ManifestEntry& entry);    // Carried over with its snapshot id and sequence numbers.
  Result<> remove(const ManifestEntry& entry);  // Deleted by this snapshot.

  // Writes the file durably, and ends the writer. Call assign_sequence_number() on the result before it goes
  // into a list.
  Result<ManifestFile> finish(storage::ObjectStore& store, const std::string& location);

 private:
  struct State;
  explicit ManifestWriter(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

// A manifest fresh from ManifestWriter::finish(), as the snapshot with this sequence number lists it.
ManifestFile assign_sequence_number(ManifestFile manifest, int64_t sequence_number);

}  // namespace calve::iceberg
