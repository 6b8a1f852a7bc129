#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "ingest/chunk_masker.h"
#include "ingest/options.h"
#include "ingest/record_chunk.h"
#include "refine/record_rows.h"
#include "shape/shaper.h"
#include "sql/copies.h"
#include "upsert/changes.h"

namespace arrow {
class Schema;
}

namespace calve::ingest {

class Erased;
class Refinery;

// What a table with a key index needs of decoded rows.
struct KeyedRows {
  upsert::Changes changes;
  std::vector<size_t> records;  // For each row, its index in the chunk.
  std::vector<RecordChunk::Run> runs;
  std::shared_ptr<const RecordChunk> chunk;  // Only if one of them may yet become a dead letter.
};

struct DecodedRows : refine::RecordRows {
  // A schema is new, or some value has no column. The rest of the result is then void.
  bool needs_fitting = false;
  std::vector<iceberg::Field> needed_columns{};  // If it is a transform's result that has no columns.
  // The table's settings do not suit the next records, or its SQL has met a limit. The rest is then void too.
  std::optional<Error> failure{};

  std::shared_ptr<KeyedRows> keyed{};           // Null unless the table has a key index.
  std::shared_ptr<const RecordChunk> masked{};  // If the table has a mask: the records as they may be stored.
  size_t memory_bytes = 0;
};

// How records become rows under one version of a table, for the schemas known so far. Immutable.
class RowLayout {
 public:
  struct Context {
    std::shared_ptr<const RowLayout> last;
    upsert::Purpose purpose;
    sql::Copies copies;                      // Of the tables that its SQL reads.
    std::shared_ptr<const Erased> erased{};  // Null if no record of its topics is.
  };

  // `context.last`, if it is not null and the layout would be the same.
  static Result<std::shared_ptr<const RowLayout>> of(const catalog::Table& table, const TableOptions& options,
                                                     shape::Shaper& shaper, const Context& context);

  // The same pointer for as long as rows can share a file.
  [[nodiscard]] const std::shared_ptr<const catalog::Table>& target() const { return target_; }
  [[nodiscard]] const iceberg::TableMetadata& metadata() const { return *metadata_; }
  // Null if the table has no SQL.
  [[nodiscard]] const Refinery* refinery() const { return refinery_.get(); }

  // Decodes from `begin` to the chunk's end, or fewer, as shape::Decoder does.
  [[nodiscard]] DecodedRows decode(const RecordChunk& chunk, size_t begin, Instant now) const;

 private:
  [[nodiscard]] refine::RecordRows build_rows(shape::Decoded decoded, const RecordChunk& chunk, size_t begin,
                                              Instant now) const;
  Result<> leave_out_erased(const RecordChunk& chunk, size_t begin, refine::RecordRows& rows) const;
  void read_changes(const RecordChunk& chunk, Instant now, DecodedRows& decoded) const;

  std::shared_ptr<const catalog::Table> target_;
  std::shared_ptr<const iceberg::TableMetadata> metadata_;
  // What the records are decoded into: the table's own columns, unless it has a transform.
  std::vector<iceberg::Field> source_;
  std::shared_ptr<arrow::Schema> source_schema_;
  bool is_source_stored_ = true;
  std::optional<ChunkMasker> masker_;
  std::shared_ptr<const shape::Decoder> decoder_;
  std::shared_ptr<const Erased> erased_;
  std::shared_ptr<const Refinery> refinery_;
  std::optional<upsert::ChangeReader> change_reader_;
  uint64_t revision_ = 0;
  bool keeps_raw_ = false;
  bool retries_changes_ = false;  // Debezium's.
};

}  // namespace calve::ingest
