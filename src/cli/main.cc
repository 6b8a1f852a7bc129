#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <tuple>

#include "cli/command_line.h"

namespace {

// Nothing catches a failed allocation, and dying is safe at any moment. This only says why, without
// allocating.
void explain_lack_of_memory() {
  static const std::terminate_handler usual = std::set_terminate([] {
    try {
      if (const std::exception_ptr thrown = std::current_exception()) std::rethrow_exception(thrown);
    } catch (const std::bad_alloc&) {
      std::ignore = std::fputs(
          "calve: the system has refused it memory. Allow it more, or lower 'memory_limit' and "
          "'max_record_size'; all that was committed is safe\n",
          stderr);
      std::_Exit(EXIT_FAILURE);
    } catch (...) {
      usual();
    }
    usual();
  });
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread exists yet
void prepare_process() {
  // One allocator for everything, so that what one part frees another can use within the memory limit.
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", /*overwrite=*/0);
  // A limit on file size then shows as a write error, like a full disk.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

int main(int count, char** words) {
  prepare_process();
  explain_lack_of_memory();
  return calve::cli::execute(count, words);
}
