#pragma once

#include <memory>
#include <vector>

#include <arrow/type_fwd.h>

#include "ingest/options.h"
#include "ingest/record_chunk.h"
#include "shape/shaper.h"
#include "upsert/changes.h"

namespace calve::ingest {

// What a table with a key index needs of decoded rows.
struct KeyedRows {
  upsert::Changes changes;
  std::vector<size_t> records;  // For each row, its index in the chunk.
  std::vector<RecordChunk::Run> runs;
  std::shared_ptr<const RecordChunk> chunk;  // Only if one of them may yet become a dead letter.
};

struct DecodedRows {
  // A schema is new, or some value has no column. The rest of the result is then void.
  bool needs_fitting = false;
  size_t end = 0;  // The records before this index are dealt with.
  std::shared_ptr<arrow::RecordBatch> rows;
  std::shared_ptr<KeyedRows> keyed;  // Null unless the table has a key index.
  size_t memory_bytes = 0;
  std::vector<decode::Reject> rejects;  // By index into the chunk.
  std::vector<size_t> null_values;      // Likewise.
};

// How records become rows under one version of a table, for the schemas known so far. Immutable.
class RowLayout {
 public:
  // `last`, if it is not null and the layout would be the same.
  static Result<std::shared_ptr<const RowLayout>> of(const catalog::Table& table, const TableOptions& options,
                                                     shape::Shaper& shaper,
                                                     std::shared_ptr<const RowLayout> last = {},
                                                     upsert::Purpose purpose = upsert::Purpose::stream);

  // The same pointer for as long as rows can share a file.
  [[nodiscard]] const std::shared_ptr<const catalog::Table>& target() const { return target_; }
  [[nodiscard]] const iceberg::TableMetadata& metadata() const { return *metadata_; }

  // Decodes from `begin` to the chunk's end, or fewer, as shape::Decoder does.
  [[nodiscard]] DecodedRows decode(const RecordChunk& chunk, size_t begin, Instant now) const;

 private:
  std::shared_ptr<const catalog::Table> target_;
  std::shared_ptr<const iceberg::TableMetadata> metadata_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<const shape::Decoder> decoder_;
  std::optional<upsert::ChangeReader> change_reader_;
  uint64_t revision_ = 0;
  bool keeps_raw_ = false;
};

}  // namespace calve::ingest
