#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "ingest/continuity.h"
#include "table/progress.h"

namespace calve::ingest {

// Where a table's topics ended at successive moments. Once progress passes the ends of some moment,
// the table is complete through it, whatever timestamps the producers wrote.
class LogEnds {
 public:
  // `topics` was surveyed at or after `time`.
  void note(Instant time, TopicMap topics);
  void reach(const table::Progress& progress);

  [[nodiscard]] std::optional<Instant> complete_through() const { return complete_through_; }
  // The moments that a commit might become complete through.
  [[nodiscard]] std::vector<std::shared_ptr<const table::Mark>> marks() const {
    return {marks_.begin(), marks_.end()};
  }

  // As last noted.
  [[nodiscard]] std::set<kafka::Partition> partitions() const;
  [[nodiscard]] size_t partition_count() const;

  // The readable end when the topics were first noted.
  [[nodiscard]] int64_t first_end(const kafka::Partition& partition) const;
  [[nodiscard]] bool has_reached_first_ends() const { return has_reached_first_ends_; }

  // Readable offsets past these positions, as last noted.
  [[nodiscard]] int64_t offsets_after(const std::function<int64_t(const kafka::Partition&)>& position) const;

 private:
  TopicMap topics_;
  std::optional<table::Mark> first_;
  bool has_reached_first_ends_ = false;
  std::deque<std::shared_ptr<const table::Mark>> marks_;  // Oldest first; only the first may be reached.
  std::optional<Instant> complete_through_;
};

}  // namespace calve::ingest
