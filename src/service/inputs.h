#pragma once

#include "files/source.h"

namespace calve::service {

// The files that these name: paths, folders, globs, the same in buckets, and "-" for standard input. Each
// file comes once. A name that matches none is `invalid`.
Result<std::vector<files::Input>> find_inputs(const std::vector<std::string>& names,
                                              const std::shared_ptr<storage::ObjectStore>& store);

}  // namespace calve::service
