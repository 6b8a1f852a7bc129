#pragma once

#include <memory>
#include <string>

#include "files/byte_stream.h"
#include "files/inflate.h"
#include "files/source.h"

namespace calve::files {

// An input whose format is known.
struct InputFile {
  // Looks at the first bytes, and then at the name. What Calve cannot read is `invalid`.
  static Result<InputFile> identify(const Input& input, std::shared_ptr<const Options> options);

  // Decompressed.
  [[nodiscard]] Result<std::unique_ptr<ByteStream>> open_stream() const;

  Input input;
  std::shared_ptr<const Options> options;
  int64_t bytes = 0;  // As stored.
  Compression compression = Compression::none;
  Format format = Format::csv;
};

}  // namespace calve::files
