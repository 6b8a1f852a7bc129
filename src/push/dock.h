#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "ingest/batch.h"
#include "push/answer.h"
#include "push/key_ledger.h"
#include "upsert/keyed_writer.h"

namespace calve::push {

// What makes a retry safe.
struct Idempotency {
  std::string key;           // Empty: none.
  uint64_t fingerprint = 0;  // Of all that was sent with it.
};

// A key that comes again with other content is `already_exists`.
std::unexpected<Error> key_reused(const std::string& key);

// Where pushed records enter one table: it opens the table, knows its idempotency keys, and commits. It
// serves one table UUID. Not thread-safe.
class Dock {
 public:
  struct Shipment {
    ingest::Batch batch;
    table::Outcomes outcomes;
    std::vector<std::pair<Idempotency, Answer>> receipts;
    bool replaces_all = false;  // For a table with a key index, have its writer clear() instead.
  };

  // Creates the table if need be, and gives it its options.
  static Result<std::unique_ptr<Dock>> open(ingest::TableOptions options, ingest::Services services,
                                            upsert::IndexLimits index_limits);
  Dock(ingest::TableOptions options, ingest::Services services, upsert::IndexLimits index_limits,
       catalog::Table table);

  [[nodiscard]] const ingest::TableOptions& options() const { return options_; }

  // Starts a commit, and gives up any that is unfinished. On a table with a key index it waits for its turn,
  // which lasts until commit() or abandon().
  Result<catalog::Table> begin(Duration patience);
  // Null unless the table has a key index.
  [[nodiscard]] upsert::KeyedWriter* writer() { return writer_.get(); }
  // What an earlier request with this key was told, as of begin().
  Result<std::optional<Answer>> recall(const Idempotency& idempotency);

  // False if the commit is void, so that all must be done again from begin(). It tries for some time through
  // an outage; after `unknown_outcome` the rows may be in the table, or may yet get there.
  Result<bool> commit(Shipment shipment, Duration patience);
  void abandon();

 private:
  // A commit's own key, which keeps it from applying twice even if its snapshot has expired.
  struct Marker {
    KeyHash hash;
    Instant made_at;
    Instant table_dated_at;  // Later, if another writer's clock is ahead.

    // Fails once its absence may only mean that it has expired.
    Result<> check_is_remembered(const catalog::Table& table, Instant now) const;
  };

  Result<> ask_for_turns();
  Result<table::Commit> prepare(Shipment shipment, const Marker& marker);
  Result<table::Commit> in_place_of_all(table::Commit commit);
  Result<table::Committed> persist(const std::function<Result<table::Committed>()>& attempt,
                                   Duration patience);
  Result<bool> has_landed(catalog::Table table, const Marker& marker);
  void drain();

  ingest::TableOptions options_;
  ingest::Services services_;
  upsert::IndexLimits index_limits_;
  catalog::Table table_;
  KeyLedger keys_;
  ingest::DeadLetterTable dead_letters_;
  std::unique_ptr<control::Turn> turn_;
  std::unique_ptr<upsert::KeyedWriter> writer_;
};

}  // namespace calve::push
