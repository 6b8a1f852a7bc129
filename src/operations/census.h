#pragma once

#include <roaring/roaring64map.hh>

#include "operations/letters.h"
#include "table/progress.h"
#include "table/version.h"

namespace calve::operations {

// Offsets of any partitions.
class OffsetSet {
 public:
  // False if it was there.
  bool add(const kafka::Partition& partition, int64_t offset) {
    return offsets_[partition].addChecked(static_cast<uint64_t>(offset));
  }
  [[nodiscard]] bool contains(const kafka::Partition& partition, int64_t offset) const;
  [[nodiscard]] std::optional<int64_t> first_in(const kafka::Partition& partition) const;
  [[nodiscard]] int64_t size() const;
  [[nodiscard]] OffsetSet shared_with(const OffsetSet& other) const;
  // Names the first few: "offsets 4, 7-9 of topic clicks partition 0".
  [[nodiscard]] std::string describe() const;

 private:
  std::map<kafka::Partition, roaring::Roaring64Map> offsets_;
};

// The records that have a row in this version, although `progress` lists their partition and has yet to
// pass them.
Result<OffsetSet> rows_ahead_of(const table::Progress& progress, const table::Version& version);

// Which records one version of a table has as rows, and which as dead letters at that same moment.
struct Census {
  // It writes nothing, and reads only `_kafka`.
  static Result<Census> take(catalog::Catalog& catalog, const catalog::TableName& name);

  catalog::Table table;
  table::Progress progress;

  OffsetSet rows;
  OffsetSet repeated;  // Those with more than one row.
  OffsetSet ahead;     // Those that its progress has yet to pass.
  int64_t kafka_rows = 0;
  int64_t pushed_rows = 0;
  int64_t foreign_rows = 0;  // They do not say where they came from.

  OffsetSet letters;
  int64_t surplus_letters = 0;  // At an offset that has another, or that its progress has yet to pass.
  int64_t pushed_letters = 0;
  table::Removals removed_letters;
};

}  // namespace calve::operations
