#include "table/rewind.h"

#include "table/tombstone_history.h"

namespace calve::table {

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

void restore_tombstones(Commit& commit, const iceberg::Snapshot& target, catalog::Catalog& catalog) {
  const auto change = std::make_shared<std::optional<std::pair<Tombstones, Tombstones>>>();
  commit.precondition = [change, target, &catalog,
                         others = std::move(commit.precondition)](const catalog::Table& now) -> Result<bool> {
    if (now.metadata->properties.contains(tombstones_property)) {
      const TombstoneHistory history = CALVE_TRY(TombstoneHistory::read(catalog, now));
      change->emplace(history.present(), history.at(target));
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
