#include "storage/local_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <set>
#include <system_error>

#include "base/random.h"

namespace calve::storage {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view temporary_prefix = ".tmp-";

std::unexpected<Error> failure(std::string_view action, const fs::path& path, int code = errno) {
  const ErrorKind kind = code == ENOENT   ? ErrorKind::not_found
                         : code == EEXIST ? ErrorKind::already_exists
                                          : ErrorKind::unavailable;
  return fail(kind, "cannot {} {}: {}", action, path.string(), std::generic_category().message(code));
}

class Descriptor {
 public:
  static Result<Descriptor> open(const fs::path& path, int flags) {
    const int number = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
    if (number < 0) return failure((flags & O_CREAT) != 0 ? "create" : "open", path);
    return Descriptor(number);
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  [[nodiscard]] int number() const { return number_; }

 private:
  explicit Descriptor(int number) : number_(number) {}
  int number_;
};

Result<> sync_folder(const fs::path& folder) {
  const Descriptor descriptor = CALVE_TRY(Descriptor::open(folder, O_RDONLY | O_DIRECTORY));
  if (::fsync(descriptor.number()) != 0) return failure("sync", folder);
  return {};
}

// An existing folder may have just been made by a writer that has not synced it yet, so the first
// use of each folder syncs its whole chain of parents.
class Folders {
 public:
  Result<> prepare(const fs::path& folder) {
    struct stat status{};
    const bool exists = ::stat(folder.c_str(), &status) == 0;
    if (folder == folder.root_path() || (exists && is_known(folder))) return {};
    CALVE_TRY(prepare(folder.parent_path()));
    if (!exists && ::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) return failure("create", folder);
    // A parent that we may not even read holds nothing that we made.
    if (auto synced = sync_folder(folder.parent_path()); !synced && !exists) return synced;
    const std::scoped_lock lock(mutex_);
    if (known_.size() >= known_max) known_.clear();
    known_.insert(folder.native());
    return {};
  }

 private:
  static constexpr size_t known_max = 4096;

  bool is_known(const fs::path& folder) {
    const std::scoped_lock lock(mutex_);
    return known_.contains(folder.native());
  }

  std::mutex mutex_;
  std::set<std::string> known_;
};

class LocalWriter final : public ObjectWriter {
 public:
  LocalWriter(fs::path path, Descriptor descriptor)
      : path_(std::move(path)), descriptor_(std::move(descriptor)) {}
  ~LocalWriter() override {
    if (!closed_) ::unlink(path_.c_str());
  }

  Result<> append(std::string_view bytes) override {
    // A large file goes to the disk as it grows, or its final sync would hold up every other.
    unsent_bytes_ += bytes.size();
    if (unsent_bytes_ > unsent_bytes_max) {
      ::sync_file_range(descriptor_.number(), 0, 0, SYNC_FILE_RANGE_WRITE);
      unsent_bytes_ = 0;
    }
    while (!bytes.empty()) {
      const ssize_t written = ::write(descriptor_.number(), bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return failure("write", path_);
      bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(written, 0)));
    }
    return {};
  }

  Result<> sync() {
    if (::fdatasync(descriptor_.number()) != 0) return failure("sync", path_);
    return {};
  }

  Result<> close() override {
    CALVE_TRY(sync());
    CALVE_TRY(sync_folder(path_.parent_path()));
    closed_ = true;
    return {};
  }

 private:
  static constexpr size_t unsent_bytes_max = 4 << 20;

  fs::path path_;
  Descriptor descriptor_;
  size_t unsent_bytes_ = 0;
  bool closed_ = false;
};

class LocalReader final : public ObjectReader {
 public:
  LocalReader(fs::path path, Descriptor descriptor, int64_t size)
      : path_(std::move(path)), descriptor_(std::move(descriptor)), size_(size) {}

  [[nodiscard]] int64_t size() const override { return size_; }

  Result<> read_at(int64_t position, std::span<char> into) const override {
    while (!into.empty()) {
      const ssize_t count = ::pread(descriptor_.number(), into.data(), into.size(), position);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return failure("read", path_);
      if (count == 0) return fail(ErrorKind::corrupt, "{} ends before byte {}", path_.string(), position);
      position += count;
      into = into.subspan(static_cast<size_t>(count));
    }
    return {};
  }

 private:
  fs::path path_;
  Descriptor descriptor_;
  int64_t size_;
};

class LocalStore final : public ObjectStore {
 public:
  Result<std::unique_ptr<ObjectWriter>> create(const std::string& location) override {
    return create_file(CALVE_TRY(local_path(location)));
  }

  Result<> put(const std::string& location, std::string_view bytes, Put mode) override {
    const fs::path path = CALVE_TRY(local_path(location));
    const fs::path temporary = path.parent_path() / (std::string(temporary_prefix) + system_random().uuid());
    // Never closed, so the temporary name goes away on every path.
    const auto writer = CALVE_TRY(create_file(temporary));
    CALVE_TRY(writer->append(bytes));
    if (mode != Put::replace_unsynced) CALVE_TRY(writer->sync());
    const int status = mode == Put::if_absent ? ::link(temporary.c_str(), path.c_str())
                                              : ::rename(temporary.c_str(), path.c_str());
    if (status != 0) return failure("create", path);
    return mode == Put::replace_unsynced ? Result<>{} : sync_folder(path.parent_path());
  }

  Result<std::unique_ptr<ObjectReader>> open(const std::string& location) override {
    const fs::path path = CALVE_TRY(local_path(location));
    Descriptor descriptor = CALVE_TRY(Descriptor::open(path, O_RDONLY));
    struct stat status{};
    if (::fstat(descriptor.number(), &status) != 0) return failure("read", path);
    return std::make_unique<LocalReader>(path, std::move(descriptor), status.st_size);
  }

  Result<> remove(const std::string& location) override {
    const fs::path path = CALVE_TRY(local_path(location));
    if (::unlink(path.c_str()) != 0 && errno != ENOENT) return failure("remove", path);
    return {};
  }

  Result<std::vector<ObjectInfo>> list(const std::string& folder) override {
    const fs::path root = CALVE_TRY(local_path(folder));
    std::vector<ObjectInfo> objects;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(root, error), end; !error && entry != end;
         entry.increment(error)) {
      struct stat status{};
      if (entry->path().filename().native().starts_with(temporary_prefix)) continue;
      if (::stat(entry->path().c_str(), &status) != 0 && !says_it_is_absent(errno))
        return failure("list", entry->path());
      if (!S_ISREG(status.st_mode)) continue;
      objects.push_back(
          {folder + "/" + entry->path().lexically_relative(root).native(), status.st_size,
           from_epoch_micros(status.st_mtim.tv_sec * 1'000'000 + status.st_mtim.tv_nsec / 1000)});
    }
    if (struct stat status{}; error && (::stat(root.c_str(), &status) == 0 || !says_it_is_absent(errno)))
      return failure("list", root, error.value());
    std::ranges::sort(objects, {}, &ObjectInfo::location);
    return objects;
  }

 private:
  static bool says_it_is_absent(int error) { return error == ENOENT || error == ENOTDIR || error == ELOOP; }

  Result<std::unique_ptr<LocalWriter>> create_file(const fs::path& path) {
    CALVE_TRY(folders_.prepare(path.parent_path()));
    return std::make_unique<LocalWriter>(path,
                                         CALVE_TRY(Descriptor::open(path, O_WRONLY | O_CREAT | O_EXCL)));
  }

  Folders folders_;
};

}  // namespace

std::shared_ptr<ObjectStore> make_local_store() { return std::make_shared<LocalStore>(); }

Result<fs::path> local_path(std::string_view location) {
  std::string_view path = location;
  if (path.starts_with("file:")) path.remove_prefix(path.starts_with("file:///") ? 7 : 5);
  if (!path.starts_with('/') || path.starts_with("//")) {
    return fail(ErrorKind::unsupported, "'{}' is not on a local disk", location);
  }
  return fs::path(path);
}

std::string local_location(const fs::path& path) {
  // If a folder on the way may not be searched, the first use of the location says so.
  std::error_code error;
  std::string absolute = fs::weakly_canonical(fs::absolute(path), error).native();
  if (error) absolute = fs::absolute(path).lexically_normal().native();
  if (absolute.size() > 1 && absolute.ends_with('/')) absolute.pop_back();
  return "file://" + absolute;
}

}  // namespace calve::storage
