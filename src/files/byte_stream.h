#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/units.h"
#include "storage/object_store.h"

namespace calve::files {

// About how much of a file makes one piece.
constexpr size_t piece_bytes = 1_MiB;

// Bytes that are read once, from first to last. Not thread-safe.
class ByteStream {
 public:
  virtual ~ByteStream() = default;
  // Fills the start of `into`, which is not empty, and says how much. 0 is the end.
  virtual Result<size_t> read(std::span<char> into) = 0;
  // The share of the underlying file that has been read.
  [[nodiscard]] virtual double progress() const = 0;

  // Appends `count` bytes, or returns false if the stream ends sooner.
  Result<bool> append_to(std::string& bytes, size_t count);
};

std::unique_ptr<ByteStream> stream_of(std::shared_ptr<const storage::ObjectReader> object);

// `bytes` must outlive it.
std::shared_ptr<const storage::ObjectReader> object_in_memory(std::string_view bytes);

}  // namespace calve::files
