#include "ingest/late_rejects.h"

#include <algorithm>

namespace calve::ingest {

void LateRejects::add(const kafka::Partition& partition, int64_t offset, decode::Reject reject) {
  const std::scoped_lock lock(mutex_);
  by_place_.emplace(std::pair(partition, offset), std::move(reject));
}

void LateRejects::apply(const RecordChunk& chunk, size_t begin, size_t end,
                        std::vector<decode::Reject>& rejects) const {
  const std::scoped_lock lock(mutex_);
  if (by_place_.empty()) return;
  for (size_t record = begin; record < end; ++record) {
    const auto found = by_place_.find({chunk.partition_of(record), chunk.offset(record)});
    if (found == by_place_.end()) continue;
    const auto place = std::ranges::lower_bound(rejects, record, {}, &decode::Reject::record);
    rejects.insert(place, found->second)->record = record;
  }
}

}  // namespace calve::ingest
