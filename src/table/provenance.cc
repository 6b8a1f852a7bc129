#include "table/provenance.h"

#include <nlohmann/json.hpp>

#include "table/stored_record.h"

namespace calve::table {
namespace {

using nlohmann::json;

constexpr int provenance_version = 1;

}  // namespace

std::string to_json(const Provenance& provenance) {
  return json{{"version", provenance_version}, {"sql", provenance.sql},
              {"engine", provenance.engine},   {"tables", provenance.tables},
              {"masks", provenance.masks},     {"expectations", provenance.expectations}}
      .dump();
}

Result<Provenance> read_provenance(const iceberg::Properties& properties) {
  const auto read = [](const json& stored) {
    return Result<Provenance>({stored.at("sql"), stored.at("engine"), stored.at("tables"), stored.at("masks"),
                               stored.at("expectations")});
  };
  return CALVE_TRY(read_record(properties, provenance_property, provenance_version, read))
      .value_or(Provenance{});
}

}  // namespace calve::table
