#pragma once

#include "service/finding.h"
#include "service/warehouse.h"

// The part of `calve check` that is about no one table.
namespace calve::service {

// In a bucket, it writes, reads, lists and deletes one small object.
Result<> check_location(const std::string& location, storage::ObjectStore& store, Notes& notes);

// Of the store, the catalog and the server. Gives the warehouse if tables can be looked at.
Result<Warehouse> check_warehouse(const Config& config, std::vector<Finding>& findings);

// What a day costs in requests, if the warehouse is remote.
void estimate_requests(const Config& config, std::span<const ingest::TableOptions> tables,
                       std::vector<Finding>& findings);

}  // namespace calve::service
