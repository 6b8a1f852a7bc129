#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/model.h"

// Whether a change to some rows of one input can change only some rows of a model, and how to tell which.
namespace calve::models {

// The arguments of session().
struct Sessions {
  std::string time;
  sql::Tree gap;
  std::vector<std::string> keys;
  std::vector<size_t> columns;  // Where the model has window_start, and then each key.
};

struct Strategy {
  // The query, if it is to be bound with sql::origin_column added to the input. That fails if a subquery
  // aggregates the input.
  sql::Tree traced;
  std::optional<Sessions> sessions;
};

// From the text alone. If the model must be computed whole, it is `invalid`, and the message goes on from
// "it".
Result<Strategy> choose_strategy(const Model& model, const catalog::TableName& changed);

// The positions of the model's columns that have one value for all the rows of a group. Its inputs must be
// defined on the connection.
Result<std::vector<size_t>> find_keys(sql::Connection& connection, const sql::Tree& query);

// The first thing after FROM.
const sql::Tree& leftmost_relation(const sql::Tree& query);

// Whether the expression is that column of the leftmost relation.
bool is_leftmost_column(const sql::Tree& query, const sql::Tree& expression, std::string_view name);

// The query's FROM and WHERE, giving these expressions for each row instead of groups.
sql::Tree ungrouped(sql::Tree query, std::vector<sql::Tree> expressions);

// Adds to its WHERE.
void restrict_to(sql::Tree& query, sql::Tree condition);

}  // namespace calve::models
