#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decode/reject.h"
#include "ingest/options.h"
#include "ingest/record_chunk.h"
#include "table/own_table.h"
#include "table/progress.h"

namespace calve::ingest {

// Rejected records on their way to a file.
class DeadLetters {
 public:
  void add(const RecordChunk& chunk, const decode::Reject& reject);

  [[nodiscard]] bool empty() const { return rejects_.empty(); }
  [[nodiscard]] size_t memory_bytes() const { return records_.memory_bytes() + reason_bytes_; }
  [[nodiscard]] const RecordChunk& records() const { return records_; }
  [[nodiscard]] const std::vector<decode::Reject>& rejects() const { return rejects_; }

 private:
  RecordChunk records_;
  std::vector<decode::Reject> rejects_;
  size_t reason_bytes_ = 0;
};

// Fails with `invalid` unless it has the columns of one.
Result<> check_is_dead_letter_table(const catalog::Table& table);

// A table's dead-letter table. Its files become part of it in two steps, as no catalog commits to two
// tables at once: the main table lists them with its progress, and then they are drained.
// Not thread-safe.
class DeadLetterTable {
 public:
  DeadLetterTable(const catalog::TableName& main_table, Services services);

  // Creates the table if need be, and writes files that nothing refers to yet.
  Result<std::vector<table::DeadLetterFile>> write(const DeadLetters& letters);

  // Appends the listed files that it does not have yet, in place of those from before a rebuild. Any number
  // of workers may do so at once.
  Result<> drain(const std::string& main_uuid, const table::Progress& main_progress);

  // Before a rebuild, which is to replace the letters that an earlier table of this name has left, too.
  Result<> take_over(const std::string& main_uuid);

  // The highest sequence of the main table's that is known to be drained.
  [[nodiscard]] int64_t drained() const { return drained_; }

 private:
  Result<catalog::Table> load_or_create();
  Result<> follow_restored_main(const catalog::Table& table);

  catalog::TableName main_table_;
  catalog::TableName name_;
  Services services_;
  int64_t drained_ = 0;
};

}  // namespace calve::ingest
