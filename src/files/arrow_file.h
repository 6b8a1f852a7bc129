#pragma once

#include <memory>

#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include "storage/object_store.h"

namespace calve::files {

// An object as Arrow reads it. The store's own error is kept, so that an outage does not pass for damage.
class ArrowFile final : public arrow::io::RandomAccessFile {
 public:
  explicit ArrowFile(std::shared_ptr<const storage::ObjectReader> object) : object_(std::move(object)) {}

  // What Arrow made of reading this, as a Result.
  Result<> check(const arrow::Status& status) const;
  template <typename T>
  Result<T> check(arrow::Result<T> result) const {
    CALVE_TRY(check(result.status()));
    return std::move(result).ValueUnsafe();
  }
  // Gives what `action` does. Parquet and ORC throw at some damage.
  auto guard(auto action) const -> decltype(action()) {
    try {
      return action();
    } catch (const std::exception& exception) {
      return std::unexpected(check(arrow::Status::Invalid(exception.what())).error());
    }
  }

  arrow::Result<int64_t> Read(int64_t length, void* out) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t length) override;
  arrow::Status Seek(int64_t position) override;
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Result<int64_t> GetSize() override { return object_->size(); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }

 private:
  std::shared_ptr<const storage::ObjectReader> object_;
  int64_t position_ = 0;
  Result<> status_;
};

}  // namespace calve::files
