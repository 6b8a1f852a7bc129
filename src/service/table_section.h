#pragma once

#include <optional>

#include "ingest/options.h"
#include "maintain/options.h"
#include "service/format_section.h"
#include "service/keying_section.h"
#include "service/refine_section.h"

namespace calve::service {

// An entry of `tables`, or `defaults`.
struct TableSection {
  ingest::TableOptions options;
  std::optional<YamlNode> cluster;
  KeyingSection keying;
  RefineSection refining;

  maintain::Options upkeep;  // Without what it shares with `options`.
};

// What `node` says, over `inherited`. It may also have `more_keys`.
Result<TableSection> read_table_section(const YamlNode& node, TableSection inherited, const Setting& setting,
                                        const std::vector<Key>& more_keys = {});

// Whether the key means something for a table that reads no topic.
bool is_upkeep_key(std::string_view key);

}  // namespace calve::service
