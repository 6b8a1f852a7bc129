#pragma once

#include <atomic>
#include <memory>

namespace calve::gateway {

// Counts the requests that wait on clusters, since each holds one of the server's threads. Thread-safe.
class Admission {
 public:
  struct Leave {
    void operator()(std::atomic<int>* taken) const { --*taken; }
  };
  // Gives its place back when it is destroyed.
  using Place = std::unique_ptr<std::atomic<int>, Leave>;

  // Null if there is no room. New queries get only three quarters of it, so that running ones can end.
  Place enter(int places, bool is_new_query) {
    const int before = taken_++;
    Place place(&taken_);
    if (before >= (is_new_query ? places * 3 / 4 : places)) place.reset();
    return place;
  }

 private:
  std::atomic<int> taken_ = 0;
};

}  // namespace calve::gateway
