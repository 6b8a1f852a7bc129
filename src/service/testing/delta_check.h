#pragma once

#include "ingest/testing/simulation.h"

namespace calve::service::testing {

// The newest version in a table's Delta log must have the column `id` as its snapshot has. With `is_current`,
// that must be the current snapshot.
void check_delta(ingest::testing::Simulation& world, const catalog::TableName& name, bool is_current);

}  // namespace calve::service::testing
