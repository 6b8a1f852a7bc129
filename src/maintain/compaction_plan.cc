#include "maintain/compaction_plan.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace calve::maintain {
namespace {

using Action = Group::Action;

constexpr int64_t fan_in_min = 16;
constexpr int64_t fan_in_max = 64;
// How many target files' worth of old data is sorted as one.
constexpr int64_t layout_span = 8;
// Of the rows that a busy partition stores. Fewer deleted ones than the count cost a scan less than opening a
// file.
constexpr double deleted_share_max = 0.25;
constexpr double deleted_rows_ignored = 10'000;

// Compaction gives its output the sequence number of the rows in it, which is older than the file.
bool is_fresh(LiveFile entry) {
  return entry->file_sequence_number.value_or(0) <= entry->data_sequence_number;
}

LiveFiles only(LiveFiles files, const auto& keeps) {
  std::erase_if(files, [&](LiveFile entry) { return !keeps(entry); });
  return files;
}

// The size of the largest file that merging all up to its size would make `growth` times larger.
int64_t largest_worth_merging(LiveFiles files, double growth) {
  std::ranges::sort(files, std::greater(), [](LiveFile entry) { return entry->file.size_bytes; });
  int64_t total = total_bytes(files);
  for (const LiveFile entry : files) {
    if (static_cast<double>(entry->file.size_bytes) * growth <= static_cast<double>(total))
      return entry->file.size_bytes;
    total -= entry->file.size_bytes;
  }
  return -1;
}

// Runs of neighbours that each reach `bytes`, and then the rest, which may be empty.
std::vector<LiveFiles> pack(const LiveFiles& files, int64_t bytes) {
  std::vector<LiveFiles> runs(1);
  int64_t filled = 0;
  for (const LiveFile entry : files) {
    runs.back().push_back(entry);
    filled += entry->file.size_bytes;
    if (filled < bytes && runs.back().size() < files_per_commit_max) continue;
    runs.emplace_back();
    filled = 0;
  }
  return runs;
}

class PartitionPlanner {
 public:
  PartitionPlanner(const Inventory& inventory, const CompactionRules& rules, std::vector<Group>& groups)
      : inventory_(inventory), rules_(rules), groups_(groups) {}

  void plan(LiveFiles files) {
    if (rules_.lays_out_old_data) {
      for (LiveFiles& run : pack(only(files, [&](LiveFile entry) { return has_old_layout(entry); }),
                                 layout_span * rules_.target_bytes)) {
        add(std::move(run), Action::lay_out);
      }
      files = only(std::move(files), [&](LiveFile entry) { return !is_taken(entry); });
    }
    find_due_files(files);
    for (const LiveFile entry : files) {
      if (!is_small(entry, rules_.target_bytes) && due_.contains(entry)) add({entry});
    }
    const LiveFiles small =
        only(std::move(files), [&](LiveFile entry) { return is_small(entry, rules_.target_bytes); });
    if (is_quiet_) {
      plan_last_pass(small);
    } else {
      plan_tiers(small);
    }
  }

 private:
  void add(LiveFiles files, Action action = Action::merge) {
    if (files.empty()) return;
    taken_.insert(files.begin(), files.end());
    groups_.push_back({action, std::move(files)});
  }
  [[nodiscard]] bool is_taken(LiveFile entry) const { return taken_.contains(entry); }

  [[nodiscard]] bool is_unsorted(LiveFile entry) const {
    return rules_.sort_order_id != 0 && entry->file.sort_order_id != rules_.sort_order_id;
  }
  [[nodiscard]] bool has_old_layout(LiveFile entry) const {
    return entry->file.spec_id != rules_.spec_id || is_unsorted(entry);
  }

  // Those that are worth rewriting even alone: for their deletes, or to be sorted.
  void find_due_files(const LiveFiles& files) {
    std::unordered_set<LiveFile> equality_deletes;
    std::vector<int64_t> delete_counts;
    double rows = 0;
    double deleted_keys = 0;
    int64_t newest = 0;
    for (const LiveFile entry : files) {
      rows += static_cast<double>(entry->file.record_count);
      newest = std::max(newest, entry->data_sequence_number);
      int64_t& count = delete_counts.emplace_back();
      for (const LiveFile applied : inventory_.deletes_of(entry)) {
        if (rules_.is_requested && applied->data_sequence_number > rules_.quiet_through) continue;
        ++count;
        newest = std::max(newest, applied->data_sequence_number);
        if (table::is_by_equality(applied->file) && equality_deletes.insert(applied).second) {
          deleted_keys += static_cast<double>(applied->file.record_count);
        }
      }
    }
    is_quiet_ = newest <= rules_.quiet_through;

    const bool is_riddled = equality_deletes.size() >= 8 && deleted_keys * 10 >= rows;
    for (const auto& [entry, count] : std::views::zip(files, delete_counts)) {
      const bool awaits_sorting = is_unsorted(entry) && entry->data_sequence_number > rules_.sorted_after &&
                                  (is_quiet_ || !is_small(entry, rules_.target_bytes));
      if (awaits_sorting || rules_.to_try.contains(entry->file.location) ||
          count >= (is_quiet_ || is_riddled ? 1 : fan_in_max)) {
        due_.insert(entry);
      }
    }
    if (!is_quiet_) find_hollow_files(files, rows);
  }

  // Under constant updates a file is cheaper to rewrite the longer it is left, so the hollowest go first, and
  // only as many as keep scans fast.
  void find_hollow_files(const LiveFiles& files, double rows) {
    std::multimap<double, LiveFile, std::greater<>> by_deleted_share;
    double deleted = 0;
    for (const LiveFile entry : files) {
      const auto count = static_cast<double>(inventory_.count_deleted_rows(entry));
      if (count > 0) by_deleted_share.emplace(count / static_cast<double>(entry->file.record_count), entry);
      deleted += count;
    }
    if (deleted < deleted_rows_ignored || deleted <= rows * deleted_share_max) return;
    for (const auto& [share, entry] : by_deleted_share) {
      if (deleted <= rows * deleted_share_max * 0.8) break;
      due_.insert(entry);
      deleted -= share * static_cast<double>(entry->file.record_count);
      rows -= share * static_cast<double>(entry->file.record_count);
    }
  }

  // A partition may wake again and again, so a large file is not rewritten for the sake of a few late rows.
  void plan_last_pass(const LiveFiles& small) {
    const int64_t size_max = rules_.is_requested
                                 ? rules_.target_bytes
                                 : std::max(largest_worth_merging(small, 1.5), rules_.target_bytes / 64);
    const auto is_worth_it = [&](LiveFile entry) {
      return entry->file.size_bytes <= size_max || due_.contains(entry);
    };
    for (LiveFiles& run : pack(only(small, is_worth_it), rules_.target_bytes)) {
      if (run.size() > 1 || (run.size() == 1 && due_.contains(run[0]))) add(std::move(run));
    }
  }

  void plan_tiers(const LiveFiles& small) {
    std::vector<LiveFiles> runs = pack(small, rules_.target_bytes);
    const LiveFiles rest = std::move(runs.back());
    runs.pop_back();
    for (LiveFiles& run : runs) add(std::move(run));

    for (const bool fresh : {true, false}) {
      LiveFiles tier = only(rest, [&](LiveFile entry) { return is_fresh(entry) == fresh; });
      const int64_t size_max = largest_worth_merging(tier, fresh ? fan_in_min / 2 : fan_in_min);
      tier = only(std::move(tier), [&](LiveFile entry) { return entry->file.size_bytes <= size_max; });
      if (is_full(tier, fresh)) add(std::move(tier));
    }
    add(only(rest, [&](LiveFile entry) { return due_.contains(entry) && !is_taken(entry); }));
  }

  [[nodiscard]] bool is_full(const LiveFiles& tier, bool fresh) const {
    const int64_t count = std::ssize(tier);
    const int64_t bytes = std::max<int64_t>(total_bytes(tier), 1);
    // So near the target, a step would only be followed by another.
    if (count < fan_in_min || bytes >= rules_.target_bytes / 4) return false;
    // Two steps of equal fan-in keep the fewest files waiting.
    const double files_per_target =
        static_cast<double>(rules_.target_bytes * count) / static_cast<double>(bytes);
    return count >= fan_in_max || (fresh && static_cast<double>(count) >= std::sqrt(files_per_target));
  }

  const Inventory& inventory_;
  const CompactionRules& rules_;
  std::vector<Group>& groups_;
  bool is_quiet_ = false;
  std::unordered_set<LiveFile> due_;
  std::unordered_set<LiveFile> taken_;
};

}  // namespace

std::vector<Group> plan_compaction(const Inventory& inventory, const CompactionRules& rules) {
  std::map<std::string, LiveFiles> partitions;
  for (const LiveFile entry : inventory.data_files()) {
    if (!rules.excluded.contains(entry->file.location)) {
      partitions[table::partition_key(entry->file)].push_back(entry);
    }
  }
  std::vector<Group> groups;
  for (auto& [key, files] : partitions) PartitionPlanner(inventory, rules, groups).plan(std::move(files));
  // The most files saved for the fewest bytes come first.
  std::ranges::stable_sort(
      groups, {}, [](const Group& group) { return total_bytes(group.files) / std::ssize(group.files); });
  return groups;
}

}  // namespace calve::maintain
