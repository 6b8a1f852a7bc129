#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

namespace calve {

using namespace std::chrono_literals;

using Duration = std::chrono::microseconds;
using Instant = std::chrono::sys_time<Duration>;

constexpr int64_t epoch_micros(Instant time) { return time.time_since_epoch().count(); }
constexpr int64_t epoch_millis(Instant time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}
constexpr Instant from_epoch_micros(int64_t micros) { return Instant{Duration{micros}}; }
constexpr Instant from_epoch_millis(int64_t millis) { return Instant{std::chrono::milliseconds{millis}}; }

// A stored time that is further ahead of this machine's than this shows that one of the clocks was wrong.
constexpr Duration clock_skew_max = 1min;
constexpr bool is_in_future(Instant time, Instant now) { return time > now + clock_skew_max; }
constexpr std::optional<Instant> unless_in_future(std::optional<Instant> time, Instant now) {
  return time && is_in_future(*time, now) ? std::nullopt : time;
}

// Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  // The time of day, for what is stored or shown. It may jump.
  [[nodiscard]] virtual Instant now() const = 0;
  // Time since an arbitrary start, for deadlines. It never jumps.
  [[nodiscard]] virtual Duration uptime() const = 0;
  virtual void sleep(Duration duration) = 0;
};

Clock& system_clock();

// Moves only when someone sleeps on it, or sets it.
class ManualClock final : public Clock {
 public:
  explicit ManualClock(Instant start = std::chrono::sys_days{2026y / 1 / 5}) : start_(start) {}

  [[nodiscard]] Instant now() const override { return start_.load() + uptime(); }
  [[nodiscard]] Duration uptime() const override { return Duration{elapsed_micros_.load()}; }
  void sleep(Duration duration) override { elapsed_micros_ += duration.count(); }
  // Steps the time of day, and not the uptime.
  void jump(Duration step) { start_ = start_.load() + step; }

 private:
  std::atomic<Instant> start_;
  std::atomic<int64_t> elapsed_micros_ = 0;
};

}  // namespace calve
