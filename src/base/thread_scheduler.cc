#include "base/thread_scheduler.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/threads.h"

namespace calve {
namespace {

constexpr std::array pools{Pool::compute, Pool::io, Pool::spare};

// On Linux each thread has its own priority, which it may lower but not raise again. So this takes a thread
// for the one task, which still gets a few percent of a busy core.
void run_at_low_priority(Scheduler::Task& work) {
  const std::jthread thread = try_thread([&] {
    std::ignore = nice(15);  // NOLINT(concurrency-mt-unsafe)
    work();
  });
  if (!thread.joinable()) work();
}

}  // namespace

ThreadScheduler::ThreadScheduler(size_t compute_threads, size_t io_threads, const Clock& clock)
    : clock_(clock), cores_(static_cast<double>(compute_threads)) {
  queues_.at(std::to_underlying(Pool::compute)).threads_to_spare = compute_threads;
  queues_.at(std::to_underlying(Pool::io)).threads_to_spare = io_threads;
  queues_.at(std::to_underlying(Pool::spare)).threads_to_spare = 1;
  // Connections may take all that the system allows before the first job comes.
  for (const Pool pool : pools) start_thread(pool, queues_.at(std::to_underlying(pool)));
}

void ThreadScheduler::submit(Pool pool, Task work, Task done) {
  Queue& queue = queues_.at(std::to_underlying(pool));
  std::unique_lock lock(mutex_);
  queue.jobs.push_back({std::move(work), std::move(done)});
  const bool needs_thread = ++queue.unfinished > queue.threads && queue.threads_to_spare > 0;
  lock.unlock();
  if (needs_thread) start_thread(pool, queue);
  queue.has_job.notify_one();
}

// If the system allows no more, the jobs wait for the threads that there are.
void ThreadScheduler::start_thread(Pool pool, Queue& queue) {
  std::jthread thread = try_thread([this, pool, &queue](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(),
                       std::array{"calve-compute", "calve-io", "calve-spare"}.at(std::to_underlying(pool)));
    serve(pool, queue, stop);
  });
  if (!thread.joinable()) return;
  threads_.push_back(std::move(thread));
  --queue.threads_to_spare;
  ++queue.threads;
}

void ThreadScheduler::serve(Pool pool, Queue& queue, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (queue.has_job.wait(lock, stop, [&] { return !queue.jobs.empty(); }) && !stop.stop_requested()) {
    Job job = std::move(queue.jobs.front());
    queue.jobs.pop_front();
    const Duration began = clock_.uptime();
    // A low priority gives way to other programs too, so it is taken only when this one needs the cores.
    const bool gives_way = pool == Pool::spare && compute_load_.threads(began) > cores_ / 2;
    lock.unlock();
    gives_way ? run_at_low_priority(job.work) : job.work();
    job.work = nullptr;  // Frees its inputs here, not on the coordinating thread.
    lock.lock();
    if (pool == Pool::compute) compute_load_.add(clock_.uptime() - began, clock_.uptime());
    --queue.unfinished;
    completions_.push_back(std::move(job.done));
    has_completion_.notify_one();
  }
}

bool ThreadScheduler::run_completions() {
  std::vector<Task> ready;
  {
    const std::scoped_lock lock(mutex_);
    ready.swap(completions_);
    for (const Pool pool : pools) {
      Queue& queue = queues_.at(std::to_underlying(pool));
      if (queue.unfinished > queue.threads && queue.threads_to_spare > 0) start_thread(pool, queue);
    }
  }
  for (Task& done : ready) done();
  return !ready.empty();
}

void ThreadScheduler::wait(Duration timeout) {
  std::unique_lock lock(mutex_);
  has_completion_.wait_for(lock, timeout, [&] { return !completions_.empty(); });
}

size_t usable_cores() {
  cpu_set_t allowed;
  size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? static_cast<size_t>(CPU_COUNT(&allowed))
                     : std::thread::hardware_concurrency();
  size_t quota = 0;
  size_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
  return std::max<size_t>(cores, 1);
}

}  // namespace calve
