#pragma once

#include <memory>

#include "catalog/pointer_catalog.h"

namespace calve::catalog::testing {

// A catalog with the warehouse "memory://lake", whose metadata files go to `store`. It numbers a new
// table's fields from `first_field_id`.
std::unique_ptr<Catalog> make_memory_catalog(std::shared_ptr<storage::ObjectStore> store, Clock& clock,
                                             Random& random, int32_t first_field_id = 1);

}  // namespace calve::catalog::testing
