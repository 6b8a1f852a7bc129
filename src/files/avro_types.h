#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

// Parts of the Avro schemas that the readers write.
namespace calve::files {

// In a union with null, the value is the second branch.
constexpr char null_branch = 0;
constexpr char value_branch = 2;

inline nlohmann::json logical_type(std::string_view type, std::string_view name) {
  return {{"type", type}, {"logicalType", name}};
}

inline nlohmann::json decimal_type(int precision, int scale) {
  return {{"type", "bytes"}, {"logicalType", "decimal"}, {"precision", precision}, {"scale", scale}};
}

inline nlohmann::json or_null(const nlohmann::json& type) {
  return type == "null" ? type : nlohmann::json::array({"null", type});
}

inline nlohmann::json nullable_field(const std::string& name, const nlohmann::json& type) {
  return {{"name", name}, {"type", or_null(type)}, {"default", nullptr}};
}

inline nlohmann::json record_type(const std::string& name, const nlohmann::json::array_t& fields) {
  return {{"type", "record"}, {"name", name}, {"fields", fields}};
}

}  // namespace calve::files
