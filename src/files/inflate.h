#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "files/byte_stream.h"
#include "files/options.h"

// gzip and zstd, in one part or several. Damage is `invalid`.
namespace calve::files {

enum class Compression { none, gzip, zstd };

// By the first four bytes.
Compression compression_of(std::string_view start);

// Nothing if it expands to more than `bytes_max`, which is found without going further.
Result<std::optional<std::string>> inflate(Compression compression, std::string_view bytes, size_t bytes_max);

// Reading it fails once it has expanded further than the options allow.
std::unique_ptr<ByteStream> inflating(Compression compression, std::unique_ptr<ByteStream> compressed,
                                      const Options& options);

// Fails if `stored_bytes` may not expand so far.
Result<> check_expansion(uint64_t stored_bytes, uint64_t expanded_bytes, const Options& options);

}  // namespace calve::files
