#include "iceberg/snapshot_builder.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/log.h"
#include "iceberg/snapshot_summary.h"

namespace calve::iceberg {
namespace {

using ManifestKind = std::pair<int32_t, ManifestContent>;

ManifestKind kind_of(const DataFile& file) { return {file.spec_id, manifest_content(file.content)}; }

// Gives ids to the rows of every data manifest that has none yet, which after an upgrade is all of them.
void assign_row_ids(std::span<ManifestFile> manifests, int64_t first_row_id, Snapshot& snapshot) {
  int64_t next = first_row_id;
  for (ManifestFile& manifest : manifests) {
    if (manifest.content != ManifestContent::data || manifest.first_row_id) continue;
    manifest.first_row_id = next;
    next += *manifest.added_rows + *manifest.existing_rows;
  }
  snapshot.first_row_id = first_row_id;
  snapshot.added_rows = next - first_row_id;
}

// What cannot be removed now is an orphan, which does no harm.
void remove_quietly(storage::ObjectStore& store, const std::string& location) {
  if (const auto removed = store.remove(location); !removed) log::debug("{}", removed.error().message);
}

}  // namespace

SnapshotBuilder::SnapshotBuilder(FileChanges changes, Clock& clock, Random& random)
    : changes_(std::move(changes)),
      clock_(clock),
      snapshot_id_(std::max<int64_t>(static_cast<int64_t>(random.next() >> 1), 1)),
      commit_uuid_(random.uuid(clock.now())) {}

SnapshotId SnapshotBuilder::snapshot_id() const { return snapshot_id_; }

Result<Snapshot> SnapshotBuilder::build(const TableMetadata& base, storage::ObjectStore& store) {
  ++attempts_in_doubt_;
  latest_list_.clear();
  auto snapshot = attempt(base, store);
  if (!snapshot) discard_attempt(store);
  return snapshot;
}

Result<Snapshot> SnapshotBuilder::attempt(const TableMetadata& base, storage::ObjectStore& store) {
  CALVE_TRY(base.check_writable());
  if (base.find_snapshot(snapshot_id_) != nullptr) {
    return fail(ErrorKind::already_exists, "snapshot {} is already committed", snapshot_id_);
  }
  const Snapshot* parent =
      changes_.parent_id ? base.find_snapshot(*changes_.parent_id) : base.current_snapshot();
  if (changes_.parent_id && parent == nullptr) {
    return fail(ErrorKind::not_found, "snapshot {} has expired", *changes_.parent_id);
  }
  Snapshot snapshot{.id = snapshot_id_,
                    .parent_id = parent == nullptr ? std::nullopt : std::optional(parent->id),
                    .sequence_number = base.last_sequence_number + 1,
                    .manifest_list = base.metadata_file_location(
                        fmt::format("snap-{}-{}-{}.avro", snapshot_id_, ++attempt_count_, commit_uuid_)),
                    .schema_id = base.current_schema_id};

  Inheritance::Heritage inherited = CALVE_TRY(
      inheritance_.take({base, store, changes_, snapshot, [&] { return next_manifest_location(base); }}));
  CALVE_TRY(write_added_manifests(base, store));

  std::vector<ManifestFile> manifests;
  manifests.reserve(added_manifests_.size() + inherited.manifests.size());
  for (const ManifestFile& added : added_manifests_) {
    manifests.push_back(assign_sequence_number(added, snapshot.sequence_number));
  }
  std::ranges::move(inherited.manifests, std::back_inserter(manifests));
  if (base.is_version_3()) assign_row_ids(manifests, base.next_row_id, snapshot);
  latest_list_ = snapshot.manifest_list;
  CALVE_TRY(write_manifest_list(store, snapshot, manifests));

  snapshot.summary = summarize(parent, changes_.added, inherited.removed, changes_.is_rewrite);
  snapshot.timestamp = base.next_timestamp(clock_.now());
  return snapshot;
}

Result<> SnapshotBuilder::write_added_manifests(const TableMetadata& base, storage::ObjectStore& store) {
  std::map<ManifestKind, std::vector<const DataFile*>> groups;
  std::set<std::string> identities;
  for (const DataFile& file : changes_.added) {
    if (!identities.insert(file.identity()).second) {
      return fail(ErrorKind::invalid, "{} is added twice", file.location);
    }
    groups[kind_of(file)].push_back(&file);
  }
  for (const ManifestFile& written : added_manifests_) groups.erase({written.spec_id, written.content});
  for (const auto& [kind, files] : groups) {
    auto writer = CALVE_TRY(ManifestWriter::start(base, kind.first, kind.second, snapshot_id_));
    for (const DataFile* file : files) {
      const auto& older = changes_.data_sequence_numbers;
      const auto found = older.find(file->location);
      CALVE_TRY(writer.add(*file, found == older.end() ? std::nullopt : std::optional(found->second)));
    }
    added_manifests_.push_back(CALVE_TRY(writer.finish(store, next_manifest_location(base))));
  }
  return {};
}

std::string SnapshotBuilder::next_manifest_location(const TableMetadata& base) {
  return base.metadata_file_location(fmt::format("{}-m{}.avro", commit_uuid_, manifest_count_++));
}

void SnapshotBuilder::discard_attempt(storage::ObjectStore& store) {
  if (!latest_list_.empty()) remove_quietly(store, std::exchange(latest_list_, ""));
  if (--attempts_in_doubt_ > 0) return;
  for (const std::string& location : inheritance_.release(/*all=*/false)) remove_quietly(store, location);
}

bool SnapshotBuilder::discard_all(storage::ObjectStore& store) {
  if (attempts_in_doubt_ > 0) return false;
  for (const std::string& location : inheritance_.release(/*all=*/true)) remove_quietly(store, location);
  for (const ManifestFile& manifest : std::exchange(added_manifests_, {})) {
    remove_quietly(store, manifest.location);
  }
  return true;
}

}  // namespace calve::iceberg
