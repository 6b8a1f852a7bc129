#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>

#include "iceberg/table_metadata.h"

namespace calve::table {

// Gives `read` the JSON object in one of Calve's table properties, if the table has it. `read` returns a
// Result, and may throw nlohmann's exceptions.
template <typename Read>
auto read_record(const iceberg::Properties& properties, std::string_view property, int version, Read read)
    -> Result<std::optional<typename std::invoke_result_t<Read, const nlohmann::json&>::value_type>> try {
  const auto found = properties.find(property);
  if (found == properties.end()) return std::nullopt;
  const nlohmann::json stored = nlohmann::json::parse(found->second);
  if (stored.at("version") != version)
    return fail(ErrorKind::unsupported, "{} was written by a newer Calve; upgrade", property);
  return read(stored);
} catch (const nlohmann::json::exception& error) {
  return fail(ErrorKind::corrupt, "the table property {} is damaged: {}", property, error.what());
}

}  // namespace calve::table
