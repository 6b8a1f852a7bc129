#pragma once

#include <memory>
#include <string>

#include "ingest/row_layout.h"
#include "refine/quality.h"
#include "table/progress.h"

namespace calve::ingest {

class Classifier;

// One version of a table, as ingestion sees it.
struct TableView {
  std::string uuid;
  table::Progress progress;
  std::shared_ptr<const RowLayout> layout;
  std::shared_ptr<const Classifier> classifier;  // For a route's ledger.
  bool has_undrained_dead_letters = false;
  std::vector<refine::Alert> alerts{};
};

}  // namespace calve::ingest
