#include "push/spool.h"

#include <unistd.h>

#include "base/scratch_file.h"

namespace calve::push {

Result<std::shared_ptr<Spool>> Spool::create() {
  const auto [path, descriptor] = CALVE_TRY(create_temporary_file());
  unlink(path.c_str());
  return std::make_shared<Spool>(descriptor);
}

files::Input Spool::as_input(std::shared_ptr<const Spool> spool, std::string name) {
  return {std::move(name), [spool = std::move(spool)] { return spool; }};
}

Spool::~Spool() { close(descriptor_); }

Result<> Spool::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0) return scratch_failure(std::generic_category().message(errno));
    bytes.remove_prefix(count);
    size_ += count;
  }
  return {};
}

Result<> Spool::read_at(int64_t position, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor_, into.data(), into.size(), position);
    if (count < 0) return scratch_failure(std::generic_category().message(errno));
    if (count == 0) return fail(ErrorKind::corrupt, "it ends too soon");
    into = into.subspan(count);
    position += count;
  }
  return {};
}

}  // namespace calve::push
