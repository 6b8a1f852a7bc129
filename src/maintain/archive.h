#pragma once

#include "maintain/options.h"
#include "table/committer.h"

// No catalog commits to two tables at once, so rows reach an archive as dead letters reach theirs. The commit
// that takes them out of the table hands over their new files, in a property; and the archive then appends
// those, guarded by the number of hand-overs that it has had. Rows are never in both tables, and never out of
// both for good.
namespace calve::maintain {

bool is_archive_of(const catalog::Table& archive, const catalog::Table& source);

// Fails with `invalid` if a table that is not the archive of `source` has the name.
Result<> check_archive_name(const catalog::Table& source, const Archive& options, catalog::Catalog& catalog);

// Creates the archive if need be, and gives it the schema, field ids and partitioning that `source` has now.
Result<catalog::Table> prepare_archive(const catalog::Table& source, const Archive& options,
                                       Environment environment);

// The archive's columns by the names that `source` has for them, which it takes only when rows next move.
Result<std::vector<iceberg::Field>> archived_columns_as_named_in(const catalog::Table& source,
                                                                 const catalog::Table& archive);

// Makes `commit`, which is to `source`, hand these files over. The last hand-over must have been received.
Result<> hand_over(const catalog::Table& source, const catalog::Table& archive,
                   std::span<const iceberg::DataFile> files, Environment environment, table::Commit& commit);

// The last hand-over, if its archive has yet to receive it.
struct Handover {
  catalog::Table archive;
  int64_t number = 0;
  int64_t received = 0;  // One less, unless the archive was set back to older metadata.
  std::string manifest;
  std::vector<iceberg::DataFile> files;
};
Result<std::optional<Handover>> pending_handover(const catalog::Table& source, catalog::Catalog& catalog);

// The same for one who keeps asking. An archive that has left its name is sought among all tables, which need
// not be done again once the hand-over is settled.
class HandoverWatch {
 public:
  Result<std::optional<Handover>> pending(const catalog::Table& source, catalog::Catalog& catalog);

 private:
  std::string settled_manifest_;
};

// Has the archive receive it, if the latest version of `source` has one pending. Returns how many files it
// added.
Result<int64_t> deliver(const catalog::Table& source, Environment environment);

// Fails with `needs_decision` if main, with this head, would have rows again that the archive also has.
Result<> check_archived_rows_are_gone(const iceberg::TableMetadata& source, const iceberg::Snapshot* head);

// Whether any of its rows have moved to an archive.
bool has_archived(const iceberg::TableMetadata& table);

}  // namespace calve::maintain
