#pragma once

#include <map>

#include "decode/reject.h"
#include "ingest/options.h"
#include "operations/letters.h"
#include "table/progress.h"

namespace calve::operations {

// The dead letters of a table or a route that have not been retried, oldest first, until `visit` says false.
// It writes nothing.
Result<> list_letters(catalog::Catalog& catalog, const catalog::TableName& name, const LetterFilter& filter,
                      const std::function<bool(const Letter&)>& visit);

struct Retried {
  struct Failure {
    int64_t count = 0;
    std::string first_reason;
  };
  std::map<catalog::TableName, int64_t> rows;
  table::Outcomes outcomes;                        // Of those that are dead letters no more.
  std::map<decode::RejectCode, Failure> failures;  // These stay dead letters.
  // Letters from before a rollback, whose records are yet to be read again, or have since become rows.
  int64_t awaited = 0;
  int64_t outdated = 0;
  int64_t held = 0;  // A route's letters that lie beyond the place which it keeps.
};

// Takes the dead letters through the table's present options. Those that are now good become rows and stop
// being dead letters, exactly once however often it is interrupted, and whatever runs beside it. In a table
// with a key, one that a newer change has overtaken is counted as superseded.
Result<Retried> retry_letters(const ingest::TableOptions& options, const LetterFilter& filter,
                              ingest::Services services, size_t memory_bytes,
                              const upsert::IndexLimits& index_limits = {});

// Gives dead letters up, with the same care. Says how many.
Result<int64_t> discard_letters(const ingest::TableOptions& options, const LetterFilter& filter,
                                ingest::Services services, size_t memory_bytes);

}  // namespace calve::operations
