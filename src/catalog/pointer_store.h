#pragma once

#include <span>
#include <string>
#include <vector>

#include "catalog/catalog.h"

namespace calve::catalog {

struct Pointer {
  std::string location;  // Of the current metadata file.
  // Unless this is empty, whatever the table's files name outside these folders is not to be touched.
  std::vector<std::string> folders;
};

struct PointerMove {
  TableName name;
  std::string from;
  std::string to;
  const iceberg::TableMetadata* metadata = nullptr;  // What is at `to`.
};

// Keeps, for each table, the location of its current metadata file. Thread-safe. Each change is atomic
// and durable; one that may or may not have been made is `unknown_outcome`.
class PointerStore {
 public:
  virtual ~PointerStore() = default;

  // Or `not_found`.
  virtual Result<Pointer> get(const TableName& name) = 0;
  // Or `already_exists`. Makes the namespace if need be.
  virtual Result<> insert(const TableName& name, const Pointer& pointer,
                          const iceberg::TableMetadata& metadata) = 0;
  // All or none: `conflict`, if a table is gone or points anywhere but at `from`.
  virtual Result<> move(std::span<const PointerMove> moves) = 0;
  // Or `not_found`.
  virtual Result<> remove(const TableName& name) = 0;
  // Sorted.
  virtual Result<std::vector<TableName>> list() = 0;
  // Whether it knows of a table that lives there, perhaps under another name by now, or dropped.
  virtual Result<bool> is_occupied(const std::string& /*folder*/) { return false; }
  // For a table whose pointer has folders, or is to have them.
  virtual Result<> add_folders(const TableName& /*name*/, std::span<const std::string> /*folders*/) {
    return {};
  }
};

}  // namespace calve::catalog
