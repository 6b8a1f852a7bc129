// The system may allow no more threads, as under a container's limit and a crowd of connections.
#pragma once

#include <future>
#include <system_error>
#include <thread>

#include "base/result.h"

namespace calve {

inline std::unexpected<Error> no_more_threads() {
  return fail(ErrorKind::unavailable, "the system allows no more threads; raise the limit on processes");
}

// Not joinable if it could not start.
template <typename Work>
std::jthread try_thread(Work work) try {
  return std::jthread(std::move(work));
} catch (const std::system_error&) {
  return {};
}

// On a thread of its own, or else here and now.
template <typename Work>
std::future<std::invoke_result_t<Work>> start_or_run(const Work& work) try {
  return std::async(std::launch::async, work);
} catch (const std::system_error&) {
  std::packaged_task<std::invoke_result_t<Work>()> task(work);
  task();
  return task.get_future();
}

}  // namespace calve
