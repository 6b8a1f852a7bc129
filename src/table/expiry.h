#pragma once

#include "catalog/catalog.h"

namespace calve::table {

// Whether the current snapshot of `version` has expired since, which excuses a failure to read it. For a long
// read that says more than unless_overtaken(), since a busy table always changes meanwhile.
inline bool has_lost_head(catalog::Catalog& catalog, const catalog::Table& version) {
  const iceberg::Snapshot* head = version.metadata->current_snapshot();
  const Result<catalog::Table> now = catalog.load(version.name);
  return head != nullptr && now && now->metadata->find_snapshot(head->id) == nullptr;
}

}  // namespace calve::table
