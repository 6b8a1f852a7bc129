#include "catalog/testing/contract.h"
#include "base/variables.h"
#include "service/warehouse.h"
#include "storage/testing/contract.h"

// The contracts, for the store and the catalog of the file that CALVE_CONTRACT_CONFIG names. The end-to-end
// tests start the servers and set it.
namespace calve::service {
namespace {

using calve::testing::must;
using catalog::testing::CatalogContract;
using storage::testing::StoreContract;

Config configured() { return must(load_config({.file = variable("CALVE_CONTRACT_CONFIG")})); }

template <typename Contract>
std::vector<typename Contract::ParamType> if_configured(typename Contract::ParamType make) {
  if (variable("CALVE_CONTRACT_CONFIG").empty()) return {};
  return {std::move(make)};
}

storage::testing::StoreUnderTest make_store(const std::filesystem::path& /*folder*/) {
  const Config config = configured();
  return {Warehouse::connect_store(config).own_store, config.warehouse + "/" + system_random().uuid()};
}

catalog::testing::ConnectCatalog make_catalog(const std::filesystem::path& /*folder*/) {
  return [config = configured()] -> std::shared_ptr<catalog::Catalog> {
    return must(Warehouse::open_catalog(config, Warehouse::connect_store(config),
                                        Warehouse::IfMissing::create))
        .catalog;
  };
}

INSTANTIATE_TEST_SUITE_P(Configured, StoreContract,
                         ::testing::ValuesIn(if_configured<StoreContract>(make_store)));
INSTANTIATE_TEST_SUITE_P(Configured, CatalogContract,
                         ::testing::ValuesIn(if_configured<CatalogContract>(make_catalog)));

}  // namespace
}  // namespace calve::service
