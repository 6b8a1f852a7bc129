#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"

namespace calve {

// A name in the temporary folder that no other file has, and the descriptor of the empty file made under it.
Result<std::pair<std::string, int>> create_temporary_file();
// The `unavailable` error for trouble with such a file.
std::unexpected<Error> scratch_failure(std::string_view reason);

// Space on local disk that goes with the process. Not thread-safe.
class ScratchFile {
 public:
  struct Extent {
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  ScratchFile() = default;
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  Result<Extent> write(std::string_view bytes);
  Result<> read(uint64_t offset, std::span<char> into) const;
  // Later writes may take its place.
  void release(Extent extent);

 private:
  uint64_t allocate(uint64_t size);

  int descriptor_ = -1;  // Until the first write.
  uint64_t end_ = 0;
  std::map<uint64_t, uint64_t> gaps_;  // Sizes by offset. No two touch.
};

}  // namespace calve
