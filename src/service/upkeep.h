#pragma once

#include "ingest/options.h"
#include "maintain/options.h"

namespace calve::service {

// Adds a table to `maintained`, and the tables that it feeds. `upkeep` has what `table` does not say.
Result<> add_upkeep(const ingest::TableOptions& table, maintain::Options upkeep,
                    std::vector<maintain::Options>& maintained);

// As configured; or, for a table that is not, with the settings that it has stored and no change to its rows
// or layout.
maintain::Options upkeep_for(const catalog::TableName& name, std::span<const maintain::Options> maintained);

// The share of the memory limit that a rewrite may fill with rows, beside ingestion.
constexpr size_t rewrite_bytes_for(size_t memory_limit) { return (memory_limit - 96_MiB) * 3 / 16; }
// For the SQL of all tables, and again for the model that is being refreshed. DuckDB can do little with less.
constexpr size_t sql_bytes_for(size_t memory_limit) { return std::max((memory_limit - 96_MiB) / 4, 64_MiB); }

// What all key indexes together may hold.
inline upsert::IndexLimits index_limits_for(size_t memory_limit) {
  return {std::make_shared<upsert::MemoryBudget>((memory_limit - 96_MiB) / 4)};
}

}  // namespace calve::service
