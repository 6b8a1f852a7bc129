#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ingest/route_options.h"
#include "table/own_table.h"
#include "table/progress.h"

// What a route has decided, as its own table stores it. That table's offsets are the floor, below which every
// record has reached its table. A second source says how far records have been given their tables, and a
// property says how, so that whoever reads them again gives them the same. docs/formats.md describes it.
namespace calve::ingest {

using table::ledger_property;

std::string decided_source_of(std::string_view topic);

// The offsets [begin, end) of one partition go by the rule, but for those that are dead letters.
struct Decision {
  void add_unroutable(int64_t offset);
  [[nodiscard]] bool is_unroutable(int64_t offset) const;

  int64_t begin = 0;
  int64_t end = 0;
  Rule rule;
  std::vector<std::pair<int64_t, int64_t>> unroutable;  // Rising runs, each as [begin, end).
};

struct Ledger {
  // Null if there is none for the offset.
  [[nodiscard]] const Decision* find(const kafka::Partition& partition, int64_t offset) const;
  // It follows the partition's others.
  void add(const kafka::Partition& partition, const Decision& decision);
  // Of records that are being given their tables, which is after those that `progress` has.
  void note_rule(const Rule& rule, const table::Progress& progress);
  // Keeps only what lies between the floor and the last decision.
  void trim_to(const table::Progress& progress);
  [[nodiscard]] size_t unroutable_runs() const;

  std::set<catalog::TableName> tables;
  std::map<kafka::Partition, std::vector<Decision>> decisions;
  // The last rule that was used, and the offsets from which no other was. Those at 0 are left out.
  std::optional<Rule> latest_rule;
  std::map<kafka::Partition, int64_t> latest_rule_since;
};

// Trimmed to the table's progress. Empty if the table has none.
Result<Ledger> read_ledger(const iceberg::TableMetadata& table);
std::string to_json(const Ledger& ledger);

}  // namespace calve::ingest
