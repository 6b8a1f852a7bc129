#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/spans.h"
#include "models/strategy.h"

// Replacing the rows of a model that a change to one input has touched.
namespace calve::models {

struct Change {
  catalog::TableName input;  // As the SQL names it.
  std::string whole;         // A query for the rows that it has now.
  std::string touched;       // And one for those that it has gained or lost.
};

// It refers to temporary tables of the workspace that it was planned in.
struct Patch {
  std::string replacement;      // A query for the new rows, with the model's columns in their order.
  std::vector<size_t> columns;  // Those that tell whether a row is replaced.
  // What follows "from old" to keep the replaced rows, where `old` has those columns as k0, k1 and so on.
  std::string join;
  std::map<size_t, Spans> spans;  // By column. The replaced rows are within all of them.
};

// These leave the input defined as the replacement needs it.
Result<Patch> patch_groups(sql::Workspace& workspace, const Model& model, const Change& change,
                           const std::vector<size_t>& keys);
Result<Patch> patch_sessions(sql::Workspace& workspace, const Model& model, const Change& change,
                             const Sessions& sessions);

// "k0, k1"
std::string key_names(size_t count);

}  // namespace calve::models
