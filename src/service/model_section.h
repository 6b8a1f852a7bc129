#pragma once

#include <memory>

#include "service/config.h"
#include "service/table_section.h"

namespace calve::service {

Result<std::shared_ptr<const models::TrinoOptions>> read_trino(const YamlNode& node, const Setting& setting);

// Adds them to the configuration, and their tables to those that it maintains. `trino` may be null.
Result<> read_models(const YamlNode& node, const TableSection& defaults, const Setting& setting,
                     const std::shared_ptr<const models::TrinoOptions>& trino, Config& config);

// Puts each model after those that it reads. A cycle, through the SQL of tables too, is `invalid`.
Result<> order_models(Config& config);

}  // namespace calve::service
