#pragma once

#include <set>
#include <string>

#include "maintain/live_files.h"

namespace calve::maintain {

// Data files of one partition, oldest first, that one pass reads and replaces.
struct Group {
  enum class Action {
    merge,    // Into one file.
    lay_out,  // Into files of the table's present partitioning and order.
    trim,     // As merge, but without the rows that are too old.
    drop,     // All its rows are too old.
  };
  Action action = Action::merge;
  LiveFiles files;
};

struct CompactionRules {
  int64_t target_bytes = 0;
  // A partition with no data or deletes after this sequence number gets its last pass.
  int64_t quiet_through = 0;
  // On request every partition gets one, however little it gains. Later deletes are left for later.
  bool is_requested = false;
  bool lays_out_old_data = false;

  int32_t spec_id = 0;
  int32_t sort_order_id = 0;
  int64_t sorted_after = 0;

  Locations excluded;
  Locations to_try;  // Rewritten even alone, to learn whether they can be read now.
};

// A file of half the target is finished. Smaller ones are merged in as few steps as keep their number low:
// files fresh from a writer once there are 16 to 64, and the results once they fill a whole file. Only a
// trickle needs more steps, and each of those makes a file at least 16 times larger.
std::vector<Group> plan_compaction(const Inventory& inventory, const CompactionRules& rules);

inline bool is_small(LiveFile entry, int64_t target_bytes) {
  return entry->file.size_bytes < target_bytes / 2;
}

// Bounds the memory of one commit, and the work that a lost race wastes.
constexpr size_t files_per_commit_max = 2000;

}  // namespace calve::maintain
