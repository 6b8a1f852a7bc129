#pragma once

#include <string>
#include <vector>

#include "models/model.h"
#include "sql/query.h"

namespace calve::models {

struct Refreshed {
  enum class Way {
    not_needed,
    awaits_input,  // It cannot be computed until an input has its first rows.
    noted,         // Its inputs have new snapshots with the same rows.
    patched,
    whole,
  };
  Way way = Way::not_needed;
  std::string detail{};  // What it awaits.
  int64_t rows_written = 0;
  sql::QueryStatistics read{};
};

// Makes the model's table equal to its query over its inputs as they now are, in one commit. Any number of
// these may run at once: all but one end in a `conflict`.
Result<Refreshed> refresh(const Model& model, const Environment& environment, bool is_forced_whole = false);

// Adds to `notes` how it would be refreshed. It writes nothing.
Result<> check(const Model& model, const Environment& environment, std::vector<std::string>& notes);

}  // namespace calve::models
