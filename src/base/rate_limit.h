#pragma once

#include <algorithm>
#include <mutex>

#include "base/clock.h"

namespace calve {

// Spaces calls out, first come first served, with a second's worth allowed at once. Thread-safe.
class RateLimit {
 public:
  RateLimit(double per_second, Clock& clock)
      : gap_(std::chrono::round<Duration>(1s / per_second)), clock_(clock), next_(clock.uptime() - 1s) {}

  // The rate is for this many processes together.
  void share_among(int64_t processes) { sharers_ = std::max<int64_t>(processes, 1); }

  void wait_for_turn() {
    std::unique_lock lock(mutex_);
    const Duration now = clock_.uptime();
    const Duration turn = std::max<Duration>(next_, now - 1s);
    next_ = turn + gap_ * sharers_.load();
    lock.unlock();
    if (turn > now) clock_.sleep(turn - now);
  }

 private:
  Duration gap_;
  Clock& clock_;
  std::atomic<int64_t> sharers_ = 1;
  std::mutex mutex_;
  Duration next_;
};

}  // namespace calve
