#pragma once

#include <mutex>

#include "base/clock.h"
#include "catalog/catalog.h"

namespace calve::catalog {

// Shows another catalog, but for one table, whose changes stay in memory. It changes nothing else.
class DraftCatalog final : public Catalog {
 public:
  // The first two must outlive it.
  DraftCatalog(Catalog& real, const Clock& clock, Table draft)
      : real_(real), clock_(clock), draft_(std::move(draft)) {}
  // For a table that is yet to be created, and will have no store.
  DraftCatalog(Catalog& real, const Clock& clock, TableName name)
      : DraftCatalog(real, clock, Table{std::move(name)}) {}

  Result<Table> load(const TableName& name) override;
  Result<Table> create(const TableName& name, const std::vector<iceberg::Field>& fields,
                       const iceberg::Properties& properties) override;
  Result<Table> commit(const TableName& name, const iceberg::TableChange& change) override;
  Result<> drop(const TableName& name) override;
  Result<std::vector<TableName>> list() override { return real_.list(); }

 private:
  Catalog& real_;
  const Clock& clock_;
  std::mutex mutex_;
  Table draft_;
  int64_t changes_ = 0;
};

}  // namespace calve::catalog
