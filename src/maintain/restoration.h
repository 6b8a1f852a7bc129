#pragma once

#include "maintain/chore.h"
#include "maintain/options.h"

namespace calve::maintain {

// Gives a table back the properties of Calve's that another engine has removed. Nothing else may be done to
// it first, since its history has the only copies.
Result<std::optional<Chore>> plan_restoration(const catalog::Table& table, Environment environment);

// Gives dead letters or an archive the new name of their table, once that has been renamed.
Result<std::optional<Chore>> plan_feeder_renaming(const catalog::Table& table, const Options& options,
                                                  Environment environment);

}  // namespace calve::maintain
