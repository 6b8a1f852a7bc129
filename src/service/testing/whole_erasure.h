#pragma once

#include "ingest/options.h"
#include "maintain/options.h"
#include "service/config.h"

namespace calve::service::testing {

// As `calve erase --yes` does: the rows go, and then the history.
Result<> erase_with_history(std::span<const catalog::TableName> tables, const std::string& where,
                            const Config& config, ingest::Services services,
                            const maintain::Environment& upkeep);

}  // namespace calve::service::testing
