#pragma once

#include <functional>
#include <ostream>
#include <string>

#include "base/clock.h"
#include "sql/query.h"

namespace calve::sql {

struct TailOptions {
  // "earliest", "latest", a time, a snapshot id or a tag. Empty: from before the last commit that changed
  // rows.
  std::string from;
  OutputFormat format = OutputFormat::jsonl;
  size_t memory_bytes_max = 256 << 20;
  // Asked whenever all has been printed. It should wait a while before it says true.
  std::function<bool()> should_go_on;
};

// Prints the rows that each commit has inserted or deleted, with `_change` and `_snapshot` before their
// columns. A row that has only moved to another file is no change.
Result<> tail(catalog::Catalog& catalog, const catalog::TableName& name, const TailOptions& options,
              Instant now, std::ostream& out);

}  // namespace calve::sql
