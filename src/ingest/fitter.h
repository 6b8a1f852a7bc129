#pragma once

#include <memory>

#include "ingest/chunk_masker.h"
#include "ingest/row_layout.h"

namespace calve::refine {
class Lookups;
}

namespace calve::ingest {

// Keeps a table's columns, and the layout that fills them, in step with its records. Its calls wait for the
// registry and the catalog. Not thread-safe.
class Fitter {
 public:
  // `options` must outlive it.
  Fitter(const TableOptions& options, Services services, upsert::Purpose purpose = upsert::Purpose::stream);
  ~Fitter();

  // The same pointer for as long as it would be the same.
  Result<std::shared_ptr<const RowLayout>> layout_for(const catalog::Table& table);

  // Learns which records of the table's topics are erased. Only a draft that lacks its progress needs the
  // call.
  Result<> follow_erasures(const catalog::Table& table);

  // Learns the schemas of the first records from `begin` on, and commits the columns that they need.
  Result<catalog::Table> fit(catalog::Table table, const RecordChunk& chunk, size_t begin);

  struct Part {
    std::shared_ptr<const catalog::Table> target;
    DecodedRows decoded;
  };
  // All of the chunk, fitting `table` as it goes.
  Result<std::vector<Part>> decode(catalog::Table& table, const RecordChunk& chunk);

  // All of the chunk, for a table that has a mask. The shapes tell the other names of its fields.
  using Shapes = std::vector<shape::Shape>;
  Result<MaskedChunk> mask(const RecordChunk& chunk, const std::function<Result<Shapes>()>& load_shapes);

 private:
  Result<catalog::Table> fit_transformed(catalog::Table table, const RecordChunk& chunk, size_t begin);

  const TableOptions& options_;
  Services services_;
  upsert::Purpose purpose_;
  shape::Shaper shaper_;
  std::unique_ptr<refine::Lookups> lookups_;
  std::shared_ptr<const RowLayout> layout_;
  std::shared_ptr<const Erased> erased_;
  std::optional<int64_t> erased_as_of_;  // A migration, with which every erasure begins.
};

}  // namespace calve::ingest
