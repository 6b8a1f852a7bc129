#include "base/memory_guard.h"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <fstream>

#include "base/clock.h"
#include "base/units.h"

namespace calve {
namespace {

// About as fast as a process can fault pages in.
constexpr size_t growth_per_millisecond = 1_MiB;

void pause(const std::stop_token& stop, Duration length) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, length, [] { return false; });
}

size_t resident_bytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<size_t>(getpagesize());
}

}  // namespace

[[gnu::weak]] void set_allocator_frugal(bool /*is_frugal*/) {}

MemoryGuard::MemoryGuard(size_t limit_bytes)
    : watcher_([limit_bytes](const std::stop_token& stop) {
        pthread_setname_np(pthread_self(), "calve-memory");
        set_allocator_frugal(false);
        for (bool is_frugal = false; !stop.stop_requested();) {
          const size_t threshold = is_frugal ? limit_bytes / 2 : limit_bytes / 3 * 2;
          const size_t resident = resident_bytes();
          const bool is_tight = resident > threshold;
          if (std::exchange(is_frugal, is_tight) != is_tight) set_allocator_frugal(is_tight);
          const size_t room = is_tight ? 0 : threshold - resident;
          pause(stop, std::chrono::milliseconds(std::clamp<size_t>(room / growth_per_millisecond, 20, 500)));
        }
      }) {}

}  // namespace calve
