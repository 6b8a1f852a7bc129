#include "service/testing/whole_erasure.h"

#include "maintain/purge.h"
#include "operations/erasure.h"

namespace calve::service::testing {

Result<> erase_with_history(std::span<const catalog::TableName> tables, const std::string& where,
                            const Config& config, ingest::Services services,
                            const maintain::Environment& upkeep) {
  const auto scope = CALVE_TRY(operations::ErasureScope::of(services.catalog, tables));
  operations::Erasure erasure(scope, CALVE_TRY(operations::Condition::parse(where, config.sandbox)), services,
                              upkeep.memory_bytes);
  for (const auto& share : CALVE_TRY(erasure.carry_out())) {
    const catalog::Table table = CALVE_TRY(services.catalog.load(share.table));
    CALVE_TRY(maintain::forget_removed_files(table, upkeep));
    CALVE_TRY(maintain::purge_history(table, maintain::DeltaLog::current, upkeep));
  }
  return {};
}

}  // namespace calve::service::testing
