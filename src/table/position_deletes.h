#pragma once

#include <atomic>
#include <map>
#include <span>
#include <vector>

#include "base/random.h"
#include "catalog/catalog.h"
#include "iceberg/deletion_vector.h"

// Deletes that name rows by their place: position delete files and, from format version 3, deletion vectors.
namespace calve::table {

using PositionsByFile = std::map<std::string, iceberg::Positions, std::less<>>;  // By location.

iceberg::Positions all_rows_of(const iceberg::DataFile& file);
bool has_any_within(const iceberg::Positions& positions, int64_t begin, int64_t end);
// Those of the `count` positions from `first` on that are there, less `first`.
std::vector<int64_t> indexes_within(const iceberg::Positions& positions, int64_t first, int64_t count);

// Either kind. Errors name the file.
Result<PositionsByFile> read_position_deletes(storage::ObjectStore& store, const iceberg::DataFile& deletes,
                                              std::atomic<int64_t>& bytes_read);

struct Deletion {
  const iceberg::DataFile* file;
  iceberg::Positions
      rows;  // At least one. For a deletion vector: all that are deleted, the earlier ones too.
};

// Of the kind that the table takes: a file for each partition, or one that holds a vector for each data file.
Result<std::vector<iceberg::DataFile>> write_deletes(const catalog::Table& table,
                                                     std::span<const Deletion> deletions, Instant now,
                                                     Random& random);

}  // namespace calve::table
