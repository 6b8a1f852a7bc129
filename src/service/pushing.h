#pragma once

#include "push/load.h"
#include "service/warehouse.h"

// What the configuration says about records that come by HTTP or from files.
namespace calve::service {

// As configured or, for a table that is not, the defaults with the key that it has stored. `table` is null if
// there is none yet. One that takes no such records is `invalid`.
// `config` must outlive the result.
Result<ingest::TableOptions> pushed_options(const Config& config, const catalog::TableName& name,
                                            const iceberg::TableMetadata* table);

// Whether Calve has made it, and no topic or other table feeds it.
bool is_only_pushed(const iceberg::TableMetadata& table);

// How the tables that pushed records have made are maintained, but for those that are `known`. It also drains
// any dead letters that a crash has left with them.
Result<std::vector<maintain::Options>> find_pushed_tables(const Config& config, const Warehouse& warehouse,
                                                          const std::set<catalog::TableName>& known);

// For the requests that are in hand, and again for an upload that is being loaded.
size_t pushed_bytes_for(const Config& config);

enum class LoadMode { usual, append, upsert, replace };
Result<LoadMode> parse_load_mode(const std::string& text);

// Gives the request its table, with this mode and key. `config` must outlive it.
Result<> aim_load(push::LoadRequest& request, const Config& config, const Warehouse& warehouse,
                  const catalog::TableName& name, LoadMode mode, const std::vector<std::string>& key);

}  // namespace calve::service
