#pragma once

#include <filesystem>
#include <vector>

#include "ingest/options.h"
#include "service/section.h"

namespace calve::service {

// Where a section is read.
struct Setting {
  std::filesystem::path base;             // Of relative paths.
  bool reads_records = true;              // Otherwise secrets and schema files need not be at hand.
  std::shared_ptr<sql::Sandbox> parser;   // Reads SQL.
  std::shared_ptr<sql::Sandbox> sandbox;  // Will run it.
};

// The keys of a table's section that say how its records are read.
std::vector<Key> format_keys(ingest::TableOptions& table, const Setting& setting);

}  // namespace calve::service
