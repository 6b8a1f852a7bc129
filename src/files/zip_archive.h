#pragma once

#include <map>
#include <memory>
#include <string>

#include "files/byte_stream.h"
#include "files/options.h"

namespace calve::files {

struct ZipEntry {
  int64_t position;  // In the archive's directory.
  int64_t stored_bytes;
};

// By their names in folded case. An archive that expands further than the options allow is refused.
Result<std::map<std::string, ZipEntry>> list_zip(std::shared_ptr<const storage::ObjectReader> archive,
                                                 const Options& options);

// The checksum is checked at the end of the stream.
Result<std::unique_ptr<ByteStream>> open_zip_entry(std::shared_ptr<const storage::ObjectReader> archive,
                                                   ZipEntry entry);

}  // namespace calve::files
