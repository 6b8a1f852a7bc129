#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "base/recent_load.h"
#include "base/scheduler.h"

namespace calve {

// Destroying it waits for running work, and drops the rest.
class ThreadScheduler final : public Scheduler {
 public:
  ThreadScheduler(size_t compute_threads, size_t io_threads, const Clock& clock = system_clock());

  void submit(Pool pool, Task work, Task done) override;
  bool run_completions() override;
  // Returns early when a completion is ready to run.
  void wait(Duration timeout);

 private:
  struct Job {
    Task work;
    Task done;
  };
  struct Queue {
    std::deque<Job> jobs;
    std::condition_variable_any has_job;
    size_t unfinished = 0;
    // A further thread is started only when a job would otherwise wait.
    size_t threads = 0;
    size_t threads_to_spare = 0;
  };

  void start_thread(Pool pool, Queue& queue);
  void serve(Pool pool, Queue& queue, const std::stop_token& stop);

  const Clock& clock_;
  double cores_;
  std::mutex mutex_;
  RecentLoad compute_load_;
  std::array<Queue, 3> queues_;  // By Pool.
  std::vector<Task> completions_;
  std::condition_variable has_completion_;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

// The cores that this process may use, within its affinity mask and its container's CPU quota.
size_t usable_cores();

}  // namespace calve
