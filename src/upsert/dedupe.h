#pragma once

#include "upsert/drafts.h"

namespace calve::upsert {

// The Kafka timestamp in an order of a table that removes duplicates.
int64_t time_in_order(std::string_view order);

// Keeps each change unless a row, or a change that is kept before it, has its key and a time within `window`
// of its own. The result points into the group.
Result<Resolution> drop_duplicates(KeyIndex& index, Duration window, ChangeGroup group,
                                   std::span<const Image> changes, Verdicts& verdicts);

}  // namespace calve::upsert
