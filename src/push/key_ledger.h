#pragma once

#include <map>
#include <optional>

#include "push/key_file.h"
#include "table/committer.h"
#include "table/key_files.h"

namespace calve::push {

// The idempotency keys that have been committed with one table's rows. Each commit adds a file of them, and
// like files are merged, so a commit's cost grows with the logarithm of their number. Not thread-safe.
class KeyLedger {
 public:
  static constexpr int64_t keys_max = 8'000'000;

  explicit KeyLedger(catalog::Catalog& catalog, Clock& clock, Random& random)
      : catalog_(catalog), clock_(clock), random_(random) {}

  // The entry that this version of the table has, unless it has expired. `conflict` if the version is too old
  // to be read.
  Result<std::optional<KeyEntry>> find(const catalog::Table& table, const KeyHash& hash);

  // Writes the entries, and has `commit` add them, provided that the table has none of their keys by then.
  // `commit` refers to this until the next call.
  Result<> add_to(table::Commit& commit, const catalog::Table& table, std::vector<KeyEntry> entries);
  // Removes what is no longer needed, given a version that no attempt at that commit can follow.
  void tidy(const catalog::Table& table);

  // Fails with `unavailable` if the table has as many keys as it may.
  [[nodiscard]] Result<> check_has_room(const iceberg::TableMetadata& table) const;

 private:
  using Files = std::vector<table::KeyFile>;

  [[nodiscard]] Result<Files> live_files(const iceberg::TableMetadata& table) const;
  Result<> follow(const catalog::Table& table);
  Result<std::optional<KeyEntry>> look_up(const catalog::Table& table, const KeyHash& hash);
  Result<table::KeyFile> write(const catalog::Table& table, std::vector<KeyEntry> entries, int32_t level);
  Result<> merge(const catalog::Table& table);
  Result<> plan_next(const iceberg::TableMetadata& base);
  template <typename T>
  Result<T> explain(const catalog::Table& table, Result<T> read);

  catalog::Catalog& catalog_;
  Clock& clock_;
  Random& random_;
  std::shared_ptr<const iceberg::TableMetadata> followed_;
  Files files_;
  std::map<std::string, KeyDigest> digests_;  // By id.

  // Of the commit in hand.
  table::KeyFile added_;
  std::optional<table::KeyFile> merged_;
  Files merged_from_;
  Files next_;
  std::map<std::string, table::KeyFile> touched_;  // It may have made or dropped these.
};

}  // namespace calve::push
