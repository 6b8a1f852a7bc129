#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace calve::storage {

enum class Vendor { local, s3, gcs, azure };

// A location taken apart. As in other Iceberg implementations, nothing in it is percent-decoded.
struct Address {
  Vendor vendor = Vendor::local;
  std::string bucket;       // For Azure, "container@account.dfs.core.windows.net". Empty if it is local.
  std::string key;          // With no slash in front.
  std::string_view scheme;  // As it was spelled.

  // A scheme that no store here serves is `unsupported`.
  static Result<Address> parse(std::string_view location);
};

// Whether `location` is certainly below `folder`, however each spells its scheme. Anything that a store
// could read in two ways, such as ".." or "//", is not.
bool is_inside(std::string_view location, std::string_view folder);
// The same, or the folder itself.
bool is_at_or_inside(std::string_view location, std::string_view folder);

}  // namespace calve::storage
