#pragma once

#include "catalog/catalog.h"
#include "table/tombstones.h"

namespace calve::table {

// The files of tombstones that a table has had at each of its snapshots.
class TombstoneHistory {
 public:
  // A `former_list` that is missing or damaged is not an error, since only rollbacks lose by it.
  static Result<TombstoneHistory> read(catalog::Catalog& catalog, const catalog::Table& table);

  [[nodiscard]] const Tombstones& present() const { return present_; }
  // What is to take the place of those when the table goes back to `target`.
  [[nodiscard]] Tombstones at(const iceberg::Snapshot& target) const;

  // The former files that some snapshot still has.
  [[nodiscard]] const std::vector<FormerFile>& needed() const { return needed_; }
  // The locations of those that none has.
  [[nodiscard]] const std::vector<std::string>& unneeded() const { return unneeded_; }

 private:
  Tombstones present_;
  std::vector<FormerFile> needed_;
  std::vector<std::string> unneeded_;
};

}  // namespace calve::table
