#include "files/arrow_file.h"

#include <algorithm>

#include <arrow/buffer.h>

#include "base/text.h"

namespace calve::files {

Result<> ArrowFile::check(const arrow::Status& status) const {
  if (!status_ || status.ok()) return status_;
  return fail(ErrorKind::invalid, "it is damaged or cut short: {}",
              printable(excerpt(status.message(), 300)));
}

arrow::Result<int64_t> ArrowFile::Read(int64_t length, void* out) {
  length = std::clamp<int64_t>(length, 0, object_->size() - position_);
  if (status_ && length > 0)
    status_ = object_->read_at(position_, {static_cast<char*>(out), static_cast<size_t>(length)});
  if (!status_) return arrow::Status::IOError(status_.error().message);
  position_ += length;
  return length;
}

arrow::Result<std::shared_ptr<arrow::Buffer>> ArrowFile::Read(int64_t length) {
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer,
                        arrow::AllocateBuffer(std::clamp<int64_t>(length, 0, object_->size() - position_)));
  ARROW_RETURN_NOT_OK(Read(buffer->size(), buffer->mutable_data()));
  return buffer;
}

arrow::Status ArrowFile::Seek(int64_t position) {
  if (position < 0 || position > object_->size())
    return arrow::Status::IOError("it refers to bytes outside itself");
  position_ = position;
  return arrow::Status::OK();
}

}  // namespace calve::files
