#include "table/tombstone_history.h"

#include <set>

#include "base/log.h"
#include "base/ranges.h"
#include "table/committer.h"

namespace calve::table {

Result<TombstoneHistory> TombstoneHistory::read(catalog::Catalog& catalog, const catalog::Table& table) {
  TombstoneHistory history;
  Tombstones& present = history.present_ = CALVE_TRY(read_tombstones(*table.metadata));
  std::vector<FormerFile> former = present.former;
  if (const std::string& list = present.former_list; !list.empty()) {
    const auto listed =
        unless_overtaken(catalog, table, table.store->get(list)).and_then([&](const auto& text) {
          return in_context(list, parse_former_list(text));
        });
    if (listed) {
      add_all(former, *listed);
    } else if (listed.error().kind == ErrorKind::not_found || listed.error().kind == ErrorKind::corrupt) {
      log::warning("{}: a rollback may forget some deleted keys: {}", table.name, listed.error().message);
      present.restorable_from.reset();
    } else {
      return std::unexpected(listed.error());
    }
  }

  std::set<int64_t> sequences;
  for (const auto& snapshot : table.metadata->snapshots) sequences.insert(snapshot->sequence_number);
  // A file that a rollback has brought back is in more than one entry.
  std::set<std::string> unneeded;
  for (FormerFile& entry : former) {
    const auto first = sequences.lower_bound(entry.file.since);
    if (first != sequences.end() && *first < entry.until) {
      history.needed_.push_back(std::move(entry));
    } else {
      unneeded.insert(std::move(entry.file.location));
    }
  }
  for (const FormerFile& entry : history.needed_) unneeded.erase(entry.file.location);
  for (const TombstoneFile& file : present.files) unneeded.erase(file.location);
  history.unneeded_.assign(unneeded.begin(), unneeded.end());
  return history;
}

Tombstones TombstoneHistory::at(const iceberg::Snapshot& target) const {
  const int64_t sequence = target.sequence_number;
  const auto is_later = [&](const TombstoneFile& file) {
    return file.since > 0 ? file.since > sequence
                          : epoch_millis(file.newest) > epoch_millis(target.timestamp);
  };
  Tombstones then = present_;
  std::erase_if(then.files, is_later);
  for (const auto& [file, until, ordered_by] : needed_) {
    if (is_later(file) || until <= sequence) continue;
    TombstoneFile& restored = then.files.emplace_back(file);
    restored.has_orders &= is_same_order(ordered_by, then.ordered_by);
    // It may be back already, and is then listed without a break.
    const auto listed = std::ranges::find(present_.files, file.location, &TombstoneFile::location);
    if (listed != present_.files.end()) restored.since = listed->since;
  }
  std::ranges::stable_sort(then.files, {}, &TombstoneFile::newest);
  then.truncation = then.truncation_at(sequence);
  then.void_deletes = present_.void_deletes_at(sequence);
  if (!then.restorable_from || sequence < *then.restorable_from)
    then.forgotten_through = std::max(then.forgotten_through, {target.timestamp});
  return then;
}

}  // namespace calve::table
