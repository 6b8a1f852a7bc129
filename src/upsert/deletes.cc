#include "upsert/deletes.h"

namespace calve::upsert {
namespace {

using iceberg::DataFile;
using table::LiveFile;

// Taking in more would hold the commit up.
constexpr int64_t absorbed_rows_max = 4'000'000;

class DeletePlan {
 public:
  explicit DeletePlan(table::Inventory& inventory) : inventory_(inventory) {}

  void drop(LiveFile entry) {
    changes_.removed.push_back(entry->file);
    dropped_.insert(entry->file.location);
    remove_own_deletes(entry);
  }

  void add(const DataFile& file, const iceberg::Positions& rows) {
    deletions_.try_emplace(file.location, &file).first->second.rows |= rows;
  }

  // A data file has one deletion vector, which says all that any deletes before it did.
  Result<> complete_vectors() {
    for (auto& [location, deletion] : deletions_) {
      const LiveFile entry = inventory_.find(location);
      if (entry == nullptr) continue;
      deletion.rows |= CALVE_TRY(inventory_.deleted_rows(entry));
      remove_own_deletes(entry);
    }
    return {};
  }

  // A scan opens each of a partition's delete files, so every new one takes in those that are no larger than
  // it has become. That leaves a logarithmic number of them, and writes each delete as many times.
  Result<> absorb_smaller_files() {
    std::map<std::string, int64_t> counts;  // By partition.
    for (const auto& [file, rows] : deletions_ | std::views::values)
      counts[table::partition_key(*file)] += static_cast<int64_t>(rows.cardinality());
    table::LiveFiles earlier = inventory_.delete_files();
    std::ranges::stable_sort(earlier, {}, [](LiveFile entry) { return entry->file.record_count; });
    for (const LiveFile entry : earlier) {
      const DataFile& deletes = entry->file;
      const auto count = counts.find(table::partition_key(deletes));
      if (count == counts.end() || !table::is_by_position(deletes) || removed_deletes_.contains(entry) ||
          deletes.record_count >
              std::min(std::max<int64_t>(count->second, 10'000), absorbed_rows_max - count->second)) {
        continue;
      }
      for (const auto& [location, rows] : *CALVE_TRY(inventory_.content_of(deletes))) {
        const LiveFile target = dropped_.contains(location) ? nullptr : inventory_.find(location);
        if (target != nullptr && std::ranges::contains(inventory_.deletes_of(target), entry))
          add(target->file, rows);
      }
      count->second += deletes.record_count;
      remove(entry);
    }
    return {};
  }

  Result<iceberg::FileChanges> write(const catalog::Table& table, Environment environment) && {
    CALVE_TRY(table.metadata->is_version_3() ? complete_vectors() : absorb_smaller_files());
    std::vector<table::Deletion> deletions;
    deletions.reserve(deletions_.size());
    std::map<std::string, table::PositionsByFile> by_partition;
    for (auto& [location, deletion] : deletions_) deletions.push_back(std::move(deletion));
    changes_.added =
        CALVE_TRY(table::write_deletes(table, deletions, environment.clock.now(), environment.random));
    for (auto& [file, rows] : deletions)
      by_partition[table::partition_key(*file)].emplace(file->location, std::move(rows));
    for (const DataFile& written : changes_.added) {
      table::PositionsByFile& of_partition = by_partition.at(table::partition_key(written));
      table::PositionsByFile content;
      if (written.is_deletion_vector()) content.insert(of_partition.extract(*written.referenced_data_file));
      inventory_.remember(written, std::move(written.is_deletion_vector() ? content : of_partition));
    }
    return std::move(changes_);
  }

 private:
  void remove(LiveFile deletes) {
    if (removed_deletes_.insert(deletes).second) changes_.removed.push_back(deletes->file);
  }

  void remove_own_deletes(LiveFile data) {
    for (const LiveFile deletes : inventory_.deletes_of(data)) {
      if (table::is_by_position(deletes->file) && table::sole_target(deletes->file)) remove(deletes);
    }
  }

  table::Inventory& inventory_;
  std::map<std::string_view, table::Deletion> deletions_;
  std::set<std::string_view> dropped_;
  std::set<LiveFile> removed_deletes_;
  iceberg::FileChanges changes_;
};

}  // namespace

Result<iceberg::FileChanges> write_retirements(const catalog::Table& table, const KeyIndex& index,
                                               table::Inventory& inventory, bool drops_empty_files,
                                               Environment environment) {
  DeletePlan plan(inventory);
  for (const IndexedFile* file : index.files()) {
    if (file->retired.isEmpty()) continue;
    const LiveFile entry = inventory.find(file->description.location);
    if (drops_empty_files && entry != nullptr &&
        std::cmp_equal((file->deleted | file->retired).cardinality(), entry->file.record_count)) {
      plan.drop(entry);
    } else {
      plan.add(entry != nullptr ? entry->file : file->description, file->retired);
    }
  }
  return std::move(plan).write(table, environment);
}

Result<iceberg::FileChanges> write_removals(const catalog::Table& table, const table::PositionsByFile& rows,
                                            table::Inventory& inventory, Environment environment) {
  DeletePlan plan(inventory);
  for (const auto& [location, positions] : rows) {
    const LiveFile entry = inventory.find(location);
    CALVE_CHECK(entry != nullptr);
    if (std::cmp_equal((CALVE_TRY(inventory.deleted_rows(entry)) | positions).cardinality(),
                       entry->file.record_count)) {
      plan.drop(entry);
    } else {
      plan.add(entry->file, positions);
    }
  }
  return std::move(plan).write(table, environment);
}

}  // namespace calve::upsert
