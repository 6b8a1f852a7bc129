#include "base/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace calve {
namespace {

// Repeats pread() or pwrite() until all is done.
Result<> transfer(auto call, int descriptor, auto bytes, uint64_t offset) {
  while (!bytes.empty()) {
    const ssize_t done = call(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) return scratch_failure(std::generic_category().message(done < 0 ? errno : EIO));
    bytes = bytes.subspan(done);
    offset += done;
  }
  return {};
}

}  // namespace

std::unexpected<Error> scratch_failure(std::string_view reason) {
  return fail(ErrorKind::unavailable, "cannot work in the temporary folder (set TMPDIR to use another): {}",
              reason);
}

Result<std::pair<std::string, int>> create_temporary_file() {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "calve-XXXXXX";
  const int descriptor = error ? -1 : mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return scratch_failure(std::generic_category().message(error ? error.value() : errno));
  return std::pair(std::move(path), descriptor);
}

ScratchFile::~ScratchFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

Result<ScratchFile::Extent> ScratchFile::write(std::string_view bytes) {
  if (descriptor_ < 0) {
    const auto [path, descriptor] = CALVE_TRY(create_temporary_file());
    unlink(path.c_str());
    descriptor_ = descriptor;
  }
  const Extent extent{allocate(bytes.size()), bytes.size()};
  const Result<> written = transfer(pwrite, descriptor_, std::span(bytes), extent.offset);
  if (!written) release(extent);
  return written.transform([&] { return extent; });
}

Result<> ScratchFile::read(uint64_t offset, std::span<char> into) const {
  return transfer(pread, descriptor_, into, offset);
}

uint64_t ScratchFile::allocate(uint64_t size) {
  const auto gap =
      std::ranges::find_if(gaps_, [&](const auto& candidate) { return candidate.second >= size; });
  if (gap == gaps_.end()) return std::exchange(end_, end_ + size);
  const auto [offset, room] = *gap;
  gaps_.erase(gap);
  if (room > size) gaps_.emplace(offset + size, room - size);
  return offset;
}

void ScratchFile::release(Extent extent) {
  if (extent.size == 0) return;
  if (const auto next = gaps_.extract(extent.offset + extent.size)) extent.size += next.mapped();
  const auto after = gaps_.lower_bound(extent.offset);
  if (after != gaps_.begin() && std::prev(after)->first + std::prev(after)->second == extent.offset) {
    std::prev(after)->second += extent.size;
  } else {
    gaps_.emplace(extent.offset, extent.size);
  }
}

}  // namespace calve
