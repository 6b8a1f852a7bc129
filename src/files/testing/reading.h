#pragma once

#include <string>
#include <utility>
#include <vector>

#include "files/source.h"

namespace calve::files::testing {

struct NamedBytes {
  std::string name;
  std::string bytes;
};

using Settings = std::vector<std::pair<std::string, std::string>>;

// All that some files hold, spelled for comparing.
struct Contents {
  std::vector<std::string> names;    // Of each source.
  std::vector<std::string> columns;  // Of each source, as in "id:long at:date".
  // JSON as it is, and Avro as values between bars, such as "1|2026-01-05|null".
  std::vector<std::string> rows;
  std::vector<int64_t> places;
  std::string notes;  // One on each line.
};

Result<Contents> read_files(const std::vector<NamedBytes>& files, const Settings& settings = {},
                            Options options = {});
// With no name to go by.
Result<Contents> read_bytes(std::string bytes, const Settings& settings = {}, Options options = {});

// `utf8` in another encoding.
std::string encode(const std::string& utf8, const char* encoding);

}  // namespace calve::files::testing
