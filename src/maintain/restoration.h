#pragma once

#include "maintain/chore.h"
#include "maintain/options.h"

namespace calve::maintain {

// Gives a table back the properties of Calve's that another engine has removed. Nothing else may be done to
// it first, since its history has the only copies.
Result<std::optional<Chore>> plan_restoration(const catalog::Table& table, Environment environment);

}  // namespace calve::maintain
