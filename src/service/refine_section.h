#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingest/options.h"
#include "service/format_section.h"
#include "sql/source.h"

// The keys of a table that mask, transform and check its records.
namespace calve::service {

// What must wait for the rest of the table's keys.
struct RefineSection {
  std::map<std::string, YamlNode> masks;  // By field, in lower case.
  std::optional<YamlNode> mask_key;
  std::optional<YamlNode> keep_nulls;
  std::optional<bool> quality;
  std::string written_sql;
};

std::vector<Key> refine_keys(RefineSection& section, ingest::TableOptions& table, const Setting& setting);

// Once `table` has all its other settings.
Result<> set_refining(const RefineSection& section, const Setting& setting, ingest::TableOptions& table);

Result<sql::Source> read_sql(const YamlNode& node);

}  // namespace calve::service
