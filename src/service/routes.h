#pragma once

#include "service/warehouse.h"

// The tables that routes make are not in the configuration, so commands must find them.
namespace calve::service {

// How a table that a route has made is maintained, with those that it feeds. Nothing for any other table.
std::vector<maintain::Options> upkeep_of_routed(const Config& config, const ingest::TableOptions& table);

// `config` with those that exist, and can be read, among its tables. For a command that runs no worker.
Result<Config> with_routed_tables(Config config, const Warehouse& warehouse);
// For one that acts on the named table, which must then be read; or on all, and so warns of those left out.
Result<Config> with_routed_tables(Config config, const Warehouse& warehouse,
                                  const std::optional<catalog::TableName>& named);

// Adds the table of that name, if it lacks it and a pattern would make it for these topics. One that has been
// dropped has left no other trace.
void add_pattern_table(Config& config, const catalog::TableName& name,
                       const std::vector<std::string>& topics);

// How the tables that patterns have made and would still make are maintained, but for the `known` ones. No
// worker opens one whose topics have all been deleted.
Result<std::vector<maintain::Options>> find_pattern_tables(const Config& config, const Warehouse& warehouse,
                                                           const std::set<catalog::TableName>& known);

struct FoundTable {
  ingest::TableOptions options;
  ClusterConfig cluster;
};
// As configured or, for a table that exists and is not, with the defaults and the only cluster, if any.
Result<FoundTable> find_table(const Config& config, const Warehouse& warehouse, const std::string& name);

// Gives `options` the key that a table has stored, for one that the configuration lacks, as flags make them.
// It is `invalid` if its records need more than that.
Result<> settle_without_file(const iceberg::TableMetadata& table, ingest::TableOptions& options);

}  // namespace calve::service
