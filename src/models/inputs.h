#pragma once

#include <optional>
#include <vector>

#include "models/model.h"
#include "models/state.h"
#include "table/difference.h"

namespace calve::models {

// One version of a table that a model reads.
struct Input {
  catalog::TableName spelling;  // In the SQL.
  catalog::Table table;
  InputState state;
};

// In the order of `model.inputs`. One that is yet to be made is `not_found`.
Result<std::vector<Input>> load_inputs(const Model& model, const Environment& environment);

bool has_rows(const Input& input);
// As far as it remembers.
bool has_had_rows(const Input& input);

// The earliest of theirs. A table that others write is as complete as it can be when it is loaded.
Result<std::optional<Instant>> complete_through(const std::vector<Input>& inputs, Instant loaded_at,
                                                Instant now);

// The rows that it has gained or lost since it was as `earlier` says. Nothing if that cannot be told, or if
// they are so many that telling would not pay.
Result<std::optional<std::vector<table::FileTask>>> find_touched(const Input& input,
                                                                 const InputState& earlier);

// Keeps the snapshots from expiry, for a week at most, so that the next refresh can tell what has changed.
// Without them it is only slower.
void pin(const catalog::TableName& model, const std::vector<Input>& inputs, catalog::Catalog& catalog,
         Instant now);

}  // namespace calve::models
