#include "sql/watchdog.h"

#include <condition_variable>
#include <mutex>

#include "base/threads.h"

namespace calve::sql {
namespace {

// It polls, so that starting a query wakes no thread.
struct Watchdog {
  bool start() {
    const std::scoped_lock lock(mutex);
    if (!thread.joinable()) thread = try_thread([this](const std::stop_token& stop) { patrol(stop); });
    return thread.joinable();
  }

  void patrol(const std::stop_token& stop) {
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    while (!never.wait_for(lock, stop, 200ms, [&] { return stop.stop_requested(); })) {
      for (const TimeLimit::Watch& watch : watches) {
        if (watch.stop.stop_requested() || system_clock().uptime() > watch.deadline)
          duckdb_interrupt(watch.connection);
      }
    }
  }

  std::mutex mutex;
  std::list<TimeLimit::Watch> watches;
  std::jthread thread;
};

Watchdog& watchdog() {
  static Watchdog instance;
  return instance;
}

}  // namespace

Result<> start_watchdog() {
  if (watchdog().start()) return {};
  return no_more_threads();
}

TimeLimit::TimeLimit(const Connection& connection, Duration limit, std::stop_token stop) {
  const std::scoped_lock lock(watchdog().mutex);
  std::list<Watch>& watches = watchdog().watches;
  watch_ =
      watches.insert(watches.end(), {connection.get(), system_clock().uptime() + limit, std::move(stop)});
}

TimeLimit::~TimeLimit() {
  const std::scoped_lock lock(watchdog().mutex);
  watchdog().watches.erase(watch_);
}

}  // namespace calve::sql
