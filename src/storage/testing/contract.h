#pragma once

#include <functional>

#include "base/testing/support.h"
#include "storage/object_store.h"

namespace calve::storage::testing {

struct StoreUnderTest {
  std::shared_ptr<ObjectStore> store;
  std::string root;  // An empty folder.
};

// What every store must do. Instantiate it with what makes one, given a local folder that it may use.
class StoreContract
    : public ::testing::TestWithParam<std::function<StoreUnderTest(const std::filesystem::path&)>> {
 protected:
  StoreContract();

  calve::testing::TemporaryFolder folder;
  std::shared_ptr<ObjectStore> store;
  std::string root;
};

// Makes the linker take the tests out of their library, as nothing else refers to them.
extern const bool has_store_contract;
[[gnu::used]] inline const bool* const links_store_contract = &has_store_contract;

}  // namespace calve::storage::testing
