#include "catalog/testing/memory_catalog.h"

#include <map>
#include <mutex>
#include <ranges>

namespace calve::catalog::testing {
namespace {

class MemoryPointers final : public PointerStore {
 public:
  Result<Pointer> get(const TableName& name) override {
    const std::scoped_lock lock(mutex_);
    const auto found = locations_.find(name);
    if (found == locations_.end()) return no_such_table(name);
    return Pointer{found->second};
  }

  Result<> insert(const TableName& name, const Pointer& pointer,
                  const iceberg::TableMetadata& /*metadata*/) override {
    const std::scoped_lock lock(mutex_);
    if (!locations_.emplace(name, pointer.location).second) return table_exists(name);
    return {};
  }

  Result<> move(std::span<const PointerMove> moves) override {
    const std::scoped_lock lock(mutex_);
    for (const PointerMove& move : moves) {
      const auto found = locations_.find(move.name);
      if (found == locations_.end() || found->second != move.from) return table_moved(move.name);
    }
    for (const PointerMove& move : moves) locations_[move.name] = move.to;
    return {};
  }

  Result<> remove(const TableName& name) override {
    const std::scoped_lock lock(mutex_);
    if (locations_.erase(name) == 0) return no_such_table(name);
    return {};
  }

  Result<std::vector<TableName>> list() override {
    const std::scoped_lock lock(mutex_);
    const auto names = std::views::keys(locations_);
    return std::vector<TableName>(names.begin(), names.end());
  }

 private:
  std::mutex mutex_;
  std::map<TableName, std::string> locations_;
};

}  // namespace

std::unique_ptr<Catalog> make_memory_catalog(std::shared_ptr<storage::ObjectStore> store, Clock& clock,
                                             Random& random, int32_t first_field_id) {
  return std::make_unique<PointerCatalog>(
      PointerCatalogOptions{"memory://lake", iceberg::FieldId{first_field_id}},
      std::make_shared<MemoryPointers>(), std::move(store), clock, random);
}

}  // namespace calve::catalog::testing
