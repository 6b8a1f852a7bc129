#pragma once

#include "ingest/options.h"
#include "operations/sieve.h"

namespace calve::operations {

// Takes the rows that meet a condition, and all other rows of the same records, out of the present files of
// the tables in a scope. Their history is left to maintain::purge_history(). It can be interrupted at any
// point and begun again, and workers and other commands may go on beside it. Not thread-safe.
class Erasure {
 public:
  Erasure(ErasureScope scope, Condition condition, ingest::Services services, size_t memory_bytes);

  struct Share {
    catalog::TableName table;
    std::string uuid;
    int64_t rows = 0;
  };
  // For each of the scope's targets. The first writes nothing.
  Result<std::vector<Share>> count();
  Result<std::vector<Share>> carry_out();

  // After either: with the tables that have come into it meanwhile, and all that is out of reach.
  [[nodiscard]] const ErasureScope& scope() const { return scope_; }

 private:
  using Target = ErasureScope::Target;

  Result<> reload(Target& target) const;
  Result<> hold_workers();
  Result<> receive_pending();
  Result<> find_records(std::string secret);
  Result<> find_keys(const Target& mirror, const Sieve& sieve);
  Result<> clear_targets();
  Result<> clear(Target& target, const Sieve& sieve, bool notes_leftovers);
  Result<bool> stays_clear();
  Reviser::Revision removal(const Target& target, const Sieve& sieve);
  Result<> mark_by_key(const Target& target, const Sieve& sieve, const arrow::RecordBatch& rows,
                       std::vector<bool>& goes);
  Result<int64_t> remove_rows(Target& target, const Sieve& sieve);
  Result<> remove_tombstones(Target& mirror);
  Result<> note_leftovers(const Target& target, const catalog::Table& before, const Sieve& sieve,
                          int64_t rows_to_go);

  ErasureScope scope_;
  Condition condition_;
  ingest::Services services_;
  maintain::Environment upkeep_;
  ingest::Erased erased_;
  std::vector<Sieve> sieves_;  // For each target.
  // Of the mirrors' rows that go.
  std::map<catalog::TableName, std::set<std::string, std::less<>>> index_keys_;
  // Both by a table's UUID.
  std::map<std::string, int64_t> rows_removed_;
  std::map<std::string, Reviser::Verdicts> verdicts_;  // Of its last clearing.
  bool has_latecomers_ = false;
};

}  // namespace calve::operations
