#include "sql/spill_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <mutex>

namespace calve::sql {
namespace {

constexpr std::string_view spill_folder_pattern = "calve-sql-XXXXXX";

// Negative if it is no folder, or is locked already.
int lock_folder(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0 || flock(descriptor, LOCK_EX | LOCK_NB) == 0) return descriptor;
  close(descriptor);
  return -1;
}

// One that is new may be about to be locked by its maker.
bool is_own_and_old(const std::filesystem::path& path) {
  constexpr time_t age_min_seconds = 60;
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         status.st_mtime + age_min_seconds < std::time(nullptr);
}

}  // namespace

Result<std::unique_ptr<SpillFolder>> SpillFolder::make() {
  std::error_code error;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  std::string path = parent / spill_folder_pattern;
  if (!error && ::mkdtemp(path.data()) == nullptr) error = {errno, std::generic_category()};
  if (error) {
    return fail(ErrorKind::unavailable,
                "cannot make a temporary folder for SQL: {}; set TMPDIR to a writable one", error.message());
  }
  auto folder = std::make_unique<SpillFolder>(path, lock_folder(path));
  static std::once_flag cleared;
  std::call_once(cleared, remove_abandoned, parent);
  return folder;
}

void SpillFolder::remove_abandoned(const std::filesystem::path& parent) {
  const std::string_view prefix = spill_folder_pattern.substr(0, spill_folder_pattern.find('X'));
  std::error_code error;
  for (std::filesystem::directory_iterator entry(parent, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.size() != spill_folder_pattern.size() || !name.starts_with(prefix) ||
        !is_own_and_old(entry->path()))
      continue;
    if (const int lock = lock_folder(entry->path()); lock >= 0)
      const SpillFolder abandoned(entry->path(), lock);
  }
}

SpillFolder::~SpillFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  if (lock_ >= 0) close(lock_);
}

}  // namespace calve::sql
