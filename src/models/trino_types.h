#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/result.h"

namespace calve::models {

// How the values of one type go from Trino's JSON to JSON that DuckDB casts exactly. These throw nlohmann's
// exceptions if the JSON has another shape than expected.
class TrinoType {
 public:
  // Of a whole row, from the `columns` of a result. A type that a table cannot hold is `invalid`.
  static Result<TrinoType> of_columns(const nlohmann::json& columns);

  // SQL that reads the text of what convert() gives.
  [[nodiscard]] std::string cast_of(std::string_view text) const;
  [[nodiscard]] nlohmann::json convert(nlohmann::json value) const;

 private:
  static Result<TrinoType> of(const nlohmann::json& signature);
  Result<> add_field(const std::string& name, const nlohmann::json& signature);
  [[nodiscard]] std::string in_duckdb(std::string_view type_of_bytes) const;

  std::string raw_type_;
  std::string scalar_type_;  // DuckDB's.
  std::vector<std::string> names_;
  std::vector<TrinoType> children_;
};

}  // namespace calve::models
