#pragma once

#include <memory>
#include <string>

#include "storage/object_store.h"

namespace calve::files {

// Microsoft's compound file, the small file system that an XLS workbook is kept in. Gives the first stream at
// the top that has one of the names, which are ASCII in lower case, and that name; or a null stream.
Result<std::pair<std::string, std::shared_ptr<const storage::ObjectReader>>> open_compound_stream(
    std::shared_ptr<const storage::ObjectReader> file, std::initializer_list<std::string_view> names);

}  // namespace calve::files
