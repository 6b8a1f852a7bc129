#include "table/rewind.h"

#include "table/tombstones.h"

namespace calve::table {
namespace {

Tombstones tombstones_at(Tombstones tombstones, const iceberg::TableMetadata& table,
                         const iceberg::Snapshot& target) {
  tombstones.truncation = tombstones.truncation_at(target.sequence_number);
  tombstones.void_deletes.clear();
  // The rollback that undid a snapshot has dropped the tombstones of its deletes.
  const iceberg::Snapshot* head = table.current_snapshot();
  bool has_lost_some =
      head == nullptr || !std::ranges::contains(table.ancestry(head->id), target.id, &iceberg::Snapshot::id);
  std::erase_if(tombstones.files, [&](const TombstoneFile& file) {
    const bool is_later = epoch_millis(file.newest) > epoch_millis(target.timestamp);
    // A merged file may have earlier ones too.
    has_lost_some |= is_later && file.level > 0;
    return is_later;
  });
  if (has_lost_some)
    tombstones.forgotten_through = std::max(tombstones.forgotten_through, {target.timestamp});
  return tombstones;
}

}  // namespace

void note_undone(const Sources& before, Sources& after) {
  for (auto& [name, source] : after) {
    const auto earlier = before.find(name);
    if (earlier == before.end() || source.identity.empty() || source.identity != earlier->second.identity)
      continue;
    for (const auto& [index, was] : earlier->second.partitions) {
      PartitionProgress& partition = source.partitions[index];
      const bool goes_back = partition.position.next < was.position.next;
      partition.undone_end =
          std::max({partition.undone_end, was.undone_end, goes_back ? was.position.next : 0});
    }
  }
}

void forget_later_deletes(Commit& commit, const iceberg::Snapshot& target) {
  const auto change = std::make_shared<std::optional<std::pair<Tombstones, Tombstones>>>();
  commit.precondition = [change, target,
                         others = std::move(commit.precondition)](const catalog::Table& now) -> Result<bool> {
    if (now.metadata->properties.contains(tombstones_property)) {
      const Tombstones stored = CALVE_TRY(read_tombstones(*now.metadata));
      change->emplace(stored, tombstones_at(stored, *now.metadata, target));
    }
    return others ? others(now) : true;
  };
  commit.extras = [change](int64_t sequence) -> iceberg::TableChange {
    const auto& tombstones = *change;
    if (!tombstones) return {};
    return {.updates = {replace_tombstones(tombstones->first, tombstones->second, sequence)}};
  };
}

std::string way_on_without_topic(const catalog::Table& table, const Progress& progress,
                                 std::string_view flags) {
  const auto command = [&](iceberg::SnapshotId to) {
    return fmt::format("`calve rollback {} --to {} --skip{}`", table.name, to, flags);
  };
  if (const iceberg::Snapshot* head = table.metadata->current_snapshot())
    return "To go on with the rows that it has now, run " + command(head->id);
  return fmt::format("To bring its rows back, run {}; to go on without them, give the table another name",
                     command(progress.snapshot_id));
}

std::string_view way_on_for_route(const Progress& progress) {
  return progress.sequence == 0 ? "--to history" : "--to current";
}

}  // namespace calve::table
