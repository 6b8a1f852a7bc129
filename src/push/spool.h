#pragma once

#include <memory>

#include "files/source.h"

namespace calve::push {

// A stream that has been kept on local disk, since a load reads its inputs more than once.
class Spool final : public storage::ObjectReader {
 public:
  static Result<std::shared_ptr<Spool>> create();
  static files::Input as_input(std::shared_ptr<const Spool> spool, std::string name);

  explicit Spool(int descriptor) : descriptor_(descriptor) {}
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() override;

  // Not once it is being read.
  Result<> append(std::string_view bytes);

  [[nodiscard]] int64_t size() const override { return size_; }
  Result<> read_at(int64_t position, std::span<char> into) const override;

 private:
  int descriptor_;
  int64_t size_ = 0;
};

}  // namespace calve::push
