#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <tuple>

#include "cli/command_line.h"

namespace {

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
  return calve::cli::execute(count, words);
}
