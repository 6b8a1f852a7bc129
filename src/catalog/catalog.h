#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "iceberg/table_change.h"
#include "iceberg/table_metadata.h"
#include "storage/object_store.h"

namespace calve::catalog {

struct TableName {
  std::string space;  // The namespace, its levels joined by dots.
  std::string name;

  // Reads "shop.clicks"; a name with no dot is in the namespace "default". Each part is letters,
  // digits, "_" and "-", so that it is safe in any path.
  static Result<TableName> parse(std::string_view text);

  auto operator<=>(const TableName&) const = default;
  friend std::string format_as(const TableName& table) { return table.space + "." + table.name; }
};

// One version of a table. Immutable, and cheap to copy.
struct Table {
  TableName name;
  std::string metadata_location;
  std::shared_ptr<const iceberg::TableMetadata> metadata;
  std::shared_ptr<storage::ObjectStore> store;  // Has the credentials for this table's files.
};

// Thread-safe. An outage is `unavailable`.
class Catalog {
 public:
  virtual ~Catalog() = default;

  // The current version, or `not_found`, which means only that the catalog has no such table. Cheap
  // when the table has not changed.
  virtual Result<Table> load(const TableName& name) = 0;

  // An unpartitioned, empty table, or `already_exists`. Makes the namespace if need be. The catalog
  // chooses the field ids, so take them from the result.
  virtual Result<Table> create(const TableName& name, const std::vector<iceberg::Field>& fields,
                               const iceberg::Properties& properties) = 0;

  // Checks the requirements and applies the updates in one atomic step. After `unknown_outcome` the
  // change may have been applied or may still be; after any other failure it never will be.
  virtual Result<Table> commit(const TableName& name, const iceberg::TableChange& change) = 0;

  // Forgets the table and leaves its files.
  virtual Result<> drop(const TableName& name) = 0;

  virtual Result<std::vector<TableName>> list() = 0;
};

// Fails with `invalid` unless TableName::parse() would give this name.
Result<> check_is_plain(const TableName& name);

// For a table whose usual folder is another's: that name with the 32 digits of its UUID, as Trino has it.
std::string unique_folder(const std::string& usual, std::string uuid);

// How every catalog words these failures.
std::unexpected<Error> no_such_table(const TableName& name);
std::unexpected<Error> table_exists(const TableName& name);
std::unexpected<Error> table_moved(const TableName& name);

}  // namespace calve::catalog
