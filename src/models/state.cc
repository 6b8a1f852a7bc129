#include "models/state.h"

#include <nlohmann/json.hpp>

#include "table/difference.h"
#include "table/progress.h"
#include "table/stored_record.h"

namespace calve::models {
namespace {

using nlohmann::json;

constexpr int state_version = 1;

}  // namespace

std::string to_json(const State& state) {
  json inputs = json::array();
  for (const InputState& input : state.inputs) {
    inputs.push_back({{"table", format_as(input.table)},
                      {"uuid", input.uuid},
                      {"snapshot-id", input.snapshot_id ? json(input.snapshot_id->value) : json()},
                      {"columns", input.columns}});
  }
  return json{{"version", state_version},
              {"sequence", state.sequence},
              {"fingerprint", state.fingerprint},
              {"inputs", std::move(inputs)},
              {"columns", state.columns}}
      .dump();
}

Result<std::optional<State>> read_state(const iceberg::TableMetadata& table) {
  return table::read_record(
      table.properties, state_property, state_version, [](const json& stored) -> Result<State> {
        State state{.sequence = stored.at("sequence"),
                    .fingerprint = stored.at("fingerprint"),
                    .columns = stored.at("columns")};
        for (const json& input : stored.at("inputs")) {
          state.inputs.push_back(
              {.table = CALVE_TRY(catalog::TableName::parse(input.at("table").get<std::string>())),
               .uuid = input.at("uuid"),
               .columns = input.at("columns")});
          if (const json& id = input.at("snapshot-id"); !id.is_null())
            state.inputs.back().snapshot_id = iceberg::SnapshotId{id.get<int64_t>()};
        }
        return state;
      });
}

Result<bool> still_holds(const State& state, const iceberg::TableMetadata& table) {
  const table::Progress progress = CALVE_TRY(table::read_progress(table));
  return progress.restart_sequence == state.sequence && table::check_history(table, progress).has_value();
}

bool has_same_rows(const InputState& input, const iceberg::TableMetadata& table) {
  const iceberg::Snapshot* then = input.snapshot_id ? table.find_snapshot(*input.snapshot_id) : nullptr;
  return table.uuid == input.uuid && (then != nullptr || !input.snapshot_id) &&
         table::steps_since(table, then).empty();
}

}  // namespace calve::models
