#pragma once

#include "ingest/options.h"
#include "service/section.h"

namespace calve::service {

// The keys that say what a table does with records that share a key, as written. A table may inherit some
// that mean nothing in its mode.
struct KeyingSection {
  upsert::Options options;
  std::vector<std::string> dedupe_key;
  bool keeps_history = false;
};

std::vector<Key> keying_keys(KeyingSection& section);

// Fails if `node` has a key of its own that means nothing in the section's mode.
Result<> check_keying_keys(const YamlNode& node, const KeyingSection& section);

// Gives the table what does mean something.
void set_keying(const KeyingSection& section, ingest::TableOptions& table);

Result<upsert::Mode> parse_mode(const std::string& text);

}  // namespace calve::service
