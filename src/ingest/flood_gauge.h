#pragma once

#include <deque>
#include <optional>
#include <span>

#include "decode/reject.h"
#include "ingest/options.h"
#include "ingest/record_chunk.h"

namespace calve::ingest {

// Decides which rejected records may become dead letters, and where a table must stop instead.
class FloodGauge {
 public:
  explicit FloodGauge(const TableOptions& options) : options_(options) {}

  // Takes the chunk's records [begin, end), which follow those taken before. Returns the index of the first
  // that the table must not pass, and then halt() says why; or else `end`.
  size_t pass(const RecordChunk& chunk, size_t begin, size_t end, std::span<const decode::Reject> rejects);

  // For a cause that is not one record.
  void halt_for(Error cause) { halt_ = std::move(cause); }

  [[nodiscard]] const std::optional<Error>& halt() const { return halt_; }

 private:
  const TableOptions& options_;
  int64_t records_passed_ = 0;
  std::deque<int64_t> recent_rejects_;  // Their ordinals among those records.
  std::optional<Error> halt_;
};

}  // namespace calve::ingest
