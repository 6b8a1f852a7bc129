#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "base/threads.h"

namespace calve::net {

// Gives each job a thread at once, up to a limit. cpp-httplib's own pool grows only when no thread is idle,
// so of two connections that come together, one can wait behind requests that take minutes. Thread-safe.
class ConnectionThreads {
 public:
  ConnectionThreads(size_t threads_max, size_t waiting_max)
      : threads_max_(threads_max), waiting_max_(waiting_max) {}

  // False if too many are waiting.
  bool add(std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    if (unfinished_ >= threads_max_ + waiting_max_) return false;
    if (unfinished_ >= threads_.size() && threads_.size() < threads_max_ && !add_thread() && threads_.empty())
      return false;
    jobs_.push_back(std::move(job));
    ++unfinished_;
    has_job_.notify_one();
    return true;
  }

  // Waits for all jobs. None may be added from now on.
  void finish() { threads_.clear(); }

 private:
  bool add_thread() {
    std::jthread thread = try_thread([this](const std::stop_token& stop) { serve(stop); });
    if (!thread.joinable()) return false;
    threads_.push_back(std::move(thread));
    return true;
  }

  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_job_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
      lock.lock();
      --unfinished_;
    }
  }

  size_t threads_max_;
  size_t waiting_max_;
  std::mutex mutex_;
  std::condition_variable_any has_job_;
  std::deque<std::function<void()>> jobs_;
  size_t unfinished_ = 0;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

}  // namespace calve::net
