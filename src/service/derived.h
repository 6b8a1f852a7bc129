#pragma once

#include <optional>
#include <string>

#include "models/refresh.h"
#include "operations/replay.h"
#include "service/config.h"
#include "service/finding.h"
#include "service/warehouse.h"

// Tables that come from other tables, and topics that do.
namespace calve::service {

// Whether the configuration makes a table of this name, sooner or later.
bool will_exist(const Config& config, const catalog::TableName& name);

// `config` must outlive the result.
models::Environment model_environment(const Config& config, const Warehouse& warehouse);

// Null if no model has the name.
const models::Model* find_model(const Config& config, const catalog::TableName& name);

struct RebuildRequest {
  std::string table;
  std::string from;  // Empty: the table of the same topics that keeps their bytes.
  bool allows_gaps = false;
};
struct Rebuilt {
  catalog::TableName table;
  std::optional<catalog::TableName> from;  // Nothing for a model.
  table::Outcomes outcomes;
};
Result<Rebuilt> rebuild(const Config& config, const RebuildRequest& request);
Result<Rebuilt> rebuild_model(const models::Model& model, const Config& config, const Warehouse& warehouse,
                              bool bars_rollback = false);

Result<operations::Replayed> replay(const Config& config, const std::string& table,
                                    const operations::ReplayRequest& request);

}  // namespace calve::service
