#pragma once

#include "catalog/rest_client.h"
#include "catalog/vended_service.h"

namespace calve::catalog {

// Any catalog that speaks Iceberg's REST protocol. It chooses where tables go and writes their metadata.
std::unique_ptr<Catalog> make_rest_catalog(std::shared_ptr<RestClient> client, StoreSource stores,
                                           const Clock& clock);

}  // namespace calve::catalog
