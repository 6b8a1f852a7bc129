#include "files/byte_stream.h"

#include <algorithm>

namespace calve::files {
namespace {

class ObjectStream final : public ByteStream {
 public:
  explicit ObjectStream(std::shared_ptr<const storage::ObjectReader> object) : object_(std::move(object)) {}

  Result<size_t> read(std::span<char> into) override {
    into = into.first(std::min<size_t>(into.size(), object_->size() - position_));
    if (!into.empty()) CALVE_TRY(object_->read_at(position_, into));
    position_ += std::ssize(into);
    return into.size();
  }

  [[nodiscard]] double progress() const override {
    return object_->size() == 0 ? 1 : static_cast<double>(position_) / static_cast<double>(object_->size());
  }

 private:
  std::shared_ptr<const storage::ObjectReader> object_;
  int64_t position_ = 0;
};

class MemoryObject final : public storage::ObjectReader {
 public:
  explicit MemoryObject(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] int64_t size() const override { return std::ssize(bytes_); }
  Result<> read_at(int64_t position, std::span<char> into) const override {
    if (position < 0 || position > size() - std::ssize(into))
      return fail(ErrorKind::corrupt, "it ends too soon");
    std::ranges::copy(bytes_.substr(position, into.size()), into.begin());
    return {};
  }

 private:
  std::string_view bytes_;
};

}  // namespace

Result<bool> ByteStream::append_to(std::string& bytes, size_t count) {
  const size_t start = bytes.size();
  const size_t wanted = start + count;
  Result<size_t> step = 1;
  bytes.resize_and_overwrite(wanted, [&](char* data, size_t) {
    size_t filled = start;
    while (filled < wanted && (step = read({data + filled, data + wanted})) && *step > 0) filled += *step;
    return filled;
  });
  return step.transform([&](size_t) { return bytes.size() == wanted; });
}

std::unique_ptr<ByteStream> stream_of(std::shared_ptr<const storage::ObjectReader> object) {
  return std::make_unique<ObjectStream>(std::move(object));
}

std::shared_ptr<const storage::ObjectReader> object_in_memory(std::string_view bytes) {
  return std::make_shared<MemoryObject>(bytes);
}

}  // namespace calve::files
