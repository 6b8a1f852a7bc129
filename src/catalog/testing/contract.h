#pragma once

#include <functional>

#include "base/testing/support.h"
#include "catalog/catalog.h"

namespace calve::catalog::testing {

// Each call gives another client of one catalog.
using ConnectCatalog = std::function<std::shared_ptr<Catalog>()>;

// What every catalog must do. Instantiate it with what makes one, given a local folder that it may use. The
// catalog may hold other tables, as each test keeps to a namespace of its own.
class CatalogContract
    : public ::testing::TestWithParam<std::function<ConnectCatalog(const std::filesystem::path&)>> {
 protected:
  CatalogContract();

  calve::testing::TemporaryFolder folder;
  ConnectCatalog connect;
  std::shared_ptr<Catalog> catalog;
  TableName name;
};

// Makes the linker take the tests out of their library, as nothing else refers to them.
extern const bool has_catalog_contract;
[[gnu::used]] inline const bool* const links_catalog_contract = &has_catalog_contract;

}  // namespace calve::catalog::testing
