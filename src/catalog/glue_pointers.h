#pragma once

#include <memory>

#include "base/rate_limit.h"
#include "catalog/pointer_store.h"
#include "net/http.h"

namespace calve::catalog {

struct GlueOptions {
  std::string region;
  std::string endpoint;    // Empty: the region's.
  std::string catalog_id;  // Empty: the account's own.
};

// Tables in AWS Glue's Data Catalog, as Iceberg's own GlueCatalog keeps them. Every request waits for
// `limit`.
std::shared_ptr<PointerStore> make_glue_pointers(GlueOptions options, std::shared_ptr<net::HttpClient> http,
                                                 std::shared_ptr<RateLimit> limit, Clock& clock);

}  // namespace calve::catalog
