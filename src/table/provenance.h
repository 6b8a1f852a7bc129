#pragma once

#include <map>
#include <string>
#include <vector>

#include "iceberg/table_metadata.h"

// What a table says of the logic that fills it. Its progress and its notes have the rest of its lineage.
namespace calve::table {

constexpr std::string_view provenance_property = "calve.lineage";
// As Spark and Trino name them.
constexpr std::string_view owner_property = "owner";
constexpr std::string_view description_property = "comment";

struct Provenance {
  bool operator==(const Provenance&) const = default;

  std::string sql;     // As it is written, so without the values of variables.
  std::string engine;  // Of a model.
  std::vector<std::string> tables;
  std::map<std::string, std::string> masks;         // Actions, by field.
  std::map<std::string, std::string> expectations;  // What a failure leads to, by name.
};

std::string to_json(const Provenance& provenance);
// An empty one if the table has none.
Result<Provenance> read_provenance(const iceberg::Properties& properties);

}  // namespace calve::table
