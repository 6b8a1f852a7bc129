#include "operations/retry.h"

#include <roaring/roaring64map.hh>

#include "base/ranges.h"
#include "ingest/continuity.h"
#include "ingest/dead_letters.h"
#include "ingest/ledger_keeper.h"
#include "ingest/table_setup.h"
#include "maintain/commit.h"
#include "operations/landing.h"
#include "operations/receipt.h"
#include "table/scan_cursor.h"

namespace calve::operations {
namespace {

using ingest::RecordChunk;
using ingest::TableOptions;

// A receipt lists each, in the table's metadata.
constexpr size_t letters_per_round_max = 20'000;

Result<std::optional<catalog::Table>> load_if_any(catalog::Catalog& catalog, const catalog::TableName& name) {
  Result<catalog::Table> table = catalog.load(name);
  if (!table && table.error().kind == ErrorKind::not_found) return std::nullopt;
  return table;
}

// The table itself and, for a route, those that it has made: all that can hold a receipt for its letters.
Result<std::vector<catalog::Table>> receivers_of(catalog::Catalog& catalog, const catalog::TableName& name) {
  std::vector tables{CALVE_TRY(catalog.load(name))};
  for (const catalog::TableName& routed : CALVE_TRY(ingest::read_ledger(*tables[0].metadata)).tables) {
    if (auto table = CALVE_TRY(load_if_any(catalog, routed))) tables.push_back(*std::move(table));
  }
  return tables;
}

Result<std::set<LetterId>> those_with_rows(const catalog::Table& table, const std::set<LetterId>& letters) {
  std::set<LetterId> found;
  std::vector<iceberg::Field> fields = columns_named(*table.metadata, {std::string(shape::kafka_column)});
  if (letters.empty() || fields.empty()) return found;
  table::Predicate filter;
  const std::vector<iceberg::Field>& parts = fields[0].type.fields;
  if (const auto offset = std::ranges::find(parts, "offset", &iceberg::Field::name); offset != parts.end()) {
    std::vector<iceberg::Value> offsets;
    add_all(offsets, letters | std::views::transform(&LetterId::offset) | std::ranges::to<std::set>());
    filter = table::Predicate::test(offset->id, table::Predicate::Op::in, std::move(offsets));
  }
  const auto cursor = CALVE_TRY(table::ScanCursor::open(table::Version::current(table), fields, filter));
  while (const auto read = CALVE_TRY(cursor->next())) {
    for (const LetterId& id : letter_ids(*read->batch)) {
      if (letters.contains(id)) found.insert(id);
    }
  }
  return found;
}

// Whether some letters may be of an earlier log, though the table that gets them has known only one: another
// table of the same name may have left them, or a route that has been moved.
bool may_be_of_another_log(const catalog::Table& letters, const iceberg::TableMetadata& origin) {
  const Result<table::Progress> progress = table::read_progress(*letters.metadata);
  const Result<table::Progress> reader = table::read_progress(origin);
  return !progress || !reader || reader->restart_sequence > 1 ||
         std::ranges::any_of(progress->sources | std::views::keys, [&](const std::string& source) {
           return source != table::dead_letters_source(origin.uuid);
         });
}

struct Round {
  void add(const LetterId& id, const kafka::Record& record) {
    chunk.append(id.partition, {&record, 1}, {});
    ids.push_back(id);
  }

  RecordChunk chunk;
  std::vector<LetterId> ids;
};

// Millions of letters in little memory. Those at one offset are told apart only by their hour.
class LetterSet {
 public:
  void insert(const LetterId& id) { offsets_[key_of(id)].add(static_cast<uint64_t>(id.offset)); }
  [[nodiscard]] bool contains(const LetterId& id) const {
    const auto found = offsets_.find(key_of(id));
    return found != offsets_.end() && found->second.contains(static_cast<uint64_t>(id.offset));
  }

 private:
  using Key = std::pair<kafka::Partition, int64_t>;
  static Key key_of(const LetterId& id) { return {id.partition, id.timestamp_ms / 3'600'000}; }

  std::map<Key, roaring::Roaring64Map> offsets_;
};

class Retrier {
 public:
  Retrier(const TableOptions& options, const LetterFilter& filter, ingest::Services services,
          size_t memory_bytes, upsert::IndexLimits index_limits)
      : options_(options),
        filter_(filter),
        services_(services),
        upkeep_{services.catalog, services.control, services.clock, services.random, memory_bytes},
        index_limits_(std::move(index_limits)) {}

  enum class Aim { retry, discard };

  Result<Retried> run(Aim aim) {
    CALVE_TRY(check_not_rolled_back());
    while (true) {
      // The letters are read after the receipts are settled, and each commit is void if another came between.
      settled_.clear();
      for (catalog::Table& table : CALVE_TRY(receivers_of(services_.catalog, options_.name))) {
        const catalog::TableName name = table.name;
        settled_[name] = CALVE_TRY(settle_receipt(std::move(table), upkeep_));
      }
      const catalog::Table origin = settled_.at(options_.name);
      CALVE_TRY(ingest::DeadLetterTable(options_.name, services_)
                    .drain(origin.metadata->uuid, CALVE_TRY(table::read_progress(*origin.metadata))));
      const Round round = CALVE_TRY(gather(aim));
      if (round.ids.empty()) return std::move(retried_);
      if (!options_.route && CALVE_TRY(settle_undone(origin, round, aim))) continue;
      if (aim == Aim::discard || !options_.route) {
        CALVE_TRY(aim == Aim::discard ? discard(origin, round) : land(options_, round));
        continue;
      }
      for (auto& [name, share] : CALVE_TRY(divide(origin, round))) {
        share.chunk.finish();
        if (settled_.contains(name) && CALVE_TRY(settle_undone(settled_.at(name), share, aim))) continue;
        CALVE_TRY(land(options_for(name), share));
      }
    }
  }

 private:
  // Its commits would be refused too, but with no remedy.
  Result<> check_not_rolled_back() {
    const auto table = CALVE_TRY(services_.catalog.load(options_.name)).metadata;
    if (table::check_history(*table, CALVE_TRY(table::read_progress(*table)))) return {};
    return ingest::check_table(options_, table.get(), {});
  }

  // A table that has left the route gets its letters too, but must not pass for one that has come back. So
  // only workers change what a table says of its route.
  [[nodiscard]] TableOptions options_for(const catalog::TableName& name) const {
    TableOptions options = options_.route->options_for(name, options_.topics);
    const std::string maker(ingest::route_property);
    if (settled_.contains(name) && settled_.at(name).metadata->properties.contains(maker)) {
      options.is_routed = false;
      options.properties.erase(maker);
    }
    return options;
  }

  Result<Round> gather(Aim aim) {
    Round round;
    std::set<LetterId> taken;  // A record that was read twice has two letters, and makes one row.
    if (const auto letters =
            CALVE_TRY(load_if_any(services_.catalog, ingest::dead_letter_table(options_.name)))) {
      has_foreign_letters_ = may_be_of_another_log(*letters, *settled_.at(options_.name).metadata);
      CALVE_TRY(for_each_letter(*letters, [&](const Letter& letter) {
        if (!filter_.admits(letter) || failed_.contains(letter.id) || !taken.insert(letter.id).second)
          return true;
        if (aim == Aim::retry && letter.code == to_string(decode::RejectCode::unmaskable)) {
          note_failure(letter.id, {0, decode::RejectCode::unmaskable,
                                   "its value was not kept, so it can only be discarded"});
        } else {
          round.add(letter.id, letter.record);
        }
        return round.ids.size() < letters_per_round_max &&
               round.chunk.filled_bytes() < upkeep_.memory_bytes / 4;
      }));
    }
    round.chunk.finish();
    return round;
  }

  // Going back, by any means, leaves the letters of records that are read again. True if the round has any
  // that must not land in `table`: those with a row are removed, and those that are yet to be read stay. So
  // do those beyond a route's floor, which the table would read for itself if it left the route.
  Result<bool> settle_undone(const catalog::Table& table, const Round& round, Aim aim) {
    const table::Progress own = CALVE_TRY(table::read_progress(*table.metadata));
    // A routed table's own offsets may be behind the records that it has been offered.
    const table::Progress reader = CALVE_TRY(table::read_progress(*settled_.at(options_.name).metadata));
    const ingest::Ledger ledger = CALVE_TRY(ingest::read_ledger(*settled_.at(options_.name).metadata));
    const int64_t staying_before = retried_.awaited + retried_.held;
    std::set<LetterId> passed;
    for (const LetterId& id : round.ids) {
      const std::string source = ingest::source_of(id.partition.topic);
      const table::PartitionProgress place = reader.at(source, id.partition.index);
      const table::PartitionProgress own_place = own.at(source, id.partition.index);
      if (id.offset < 0) continue;
      if (id.offset < std::max(place.position.next, own_place.position.next) || id.is_pushed()) {
        passed.insert(id);
      } else if (aim == Aim::retry && id.offset < std::max(place.undone_end, own_place.undone_end)) {
        failed_.insert(id);
        ++retried_.awaited;
      } else if (aim == Aim::retry && ledger.find(id.partition, id.offset) != nullptr) {
        failed_.insert(id);
        ++retried_.held;
      }
    }
    Receipt receipt{options_.name, CALVE_TRY(those_with_rows(table, passed))};
    if (receipt.letters.empty()) return retried_.awaited + retried_.held > staying_before;
    // A rollback takes a table's letters off its counts, but not a route's.
    if (options_.route) receipt.outcomes.duplicates = std::ssize(receipt.letters);
    table::Commit commit;
    CALVE_TRY(add_receipt(receipt, table, commit));
    if (CALVE_TRY(maintain::PatientCommitter(table, std::move(commit), upkeep_).run()))
      retried_.outdated += std::ssize(receipt.letters);
    return true;
  }

  void note_failures(const Round& round, std::span<const decode::Reject> rejects) {
    for (const decode::Reject& reject : rejects) note_failure(round.ids[reject.record], reject);
  }

  void note_failure(const LetterId& id, const decode::Reject& reject) {
    failed_.insert(id);
    Retried::Failure& failure = retried_.failures[reject.code];
    if (failure.count++ == 0) failure.first_reason = reject.reason;
  }

  Result<std::map<catalog::TableName, Round>> divide(catalog::Table ledger, const Round& round) {
    ingest::LedgerKeeper keeper(options_.route, services_, ingest::LedgerKeeper::Decisions::ignore);
    std::map<catalog::TableName, Round> shares;
    std::vector<kafka::Header> headers;
    for (size_t begin = 0; begin < round.ids.size();) {
      const ingest::Classified classified =
          CALVE_TRY(keeper.classifier_for(ledger))->classify(round.chunk, begin);
      if (classified.needs_fitting) {
        ledger = CALVE_TRY(keeper.fit(ledger, round.chunk, begin));
        continue;
      }
      note_failures(round, classified.rejects);
      for (const int32_t choice : classified.choices) {
        if (choice != ingest::Classified::no_table) {
          shares[classified.tables[choice]].add(round.ids[begin], round.chunk.record(begin, headers));
        } else {
          failed_.insert(round.ids[begin]);
        }
        ++begin;
      }
    }
    return shares;
  }

  // A table that is new to this round lands nothing in it, since its receipt was not settled before the
  // letters were read.
  Result<> land(const TableOptions& options, const Round& round) {
    const auto claimed = CALVE_TRY(services_.control.claimed_uuid(format_as(options.name)));
    const auto* known = settled_.contains(options.name) ? settled_.at(options.name).metadata.get() : nullptr;
    if (known == nullptr && services_.catalog.load(options.name)) return {};
    CALVE_TRY(in_context(format_as(options.name), ingest::check_table(options, known, claimed)));
    if (known == nullptr)
      return ingest::create_table(services_.catalog, options).transform([](const auto&) {});
    CALVE_TRY(ingest::check_has_workers_rules(*known, options));
    const catalog::Table& settled = settled_.at(options.name);
    Landing landing(options, services_, index_limits_, has_foreign_letters_);
    CALVE_TRY(landing.write(settled, round.chunk));
    Receipt receipt{options_.name, {round.ids.begin(), round.ids.end()}, landing.outcomes()};
    note_failures(round, landing.rejects());
    for (const decode::Reject& reject : landing.rejects()) receipt.letters.erase(round.ids[reject.record]);
    if (receipt.letters.empty()) return {};

    table::Commit commit{.table_uuid = settled.metadata->uuid,
                         .migration = table::last_migration(*settled.metadata)};
    CALVE_TRY(add_receipt(receipt, settled, commit));
    if (CALVE_TRY(landing.commit(settled, std::move(commit), upkeep_))) {
      retried_.rows[options.name] += receipt.outcomes.rows;
      retried_.outcomes += receipt.outcomes;
    }
    return {};
  }

  Result<> discard(const catalog::Table& origin, const Round& round) {
    const Receipt receipt{
        options_.name, {round.ids.begin(), round.ids.end()}, {.discarded = std::ssize(round.ids)}};
    table::Commit commit;
    CALVE_TRY(add_receipt(receipt, origin, commit));
    if (CALVE_TRY(maintain::PatientCommitter(origin, std::move(commit), upkeep_).run()))
      retried_.outcomes += receipt.outcomes;
    return {};
  }

  const TableOptions& options_;
  const LetterFilter& filter_;
  ingest::Services services_;
  maintain::Environment upkeep_;
  upsert::IndexLimits index_limits_;
  std::map<catalog::TableName, catalog::Table> settled_;
  bool has_foreign_letters_ = false;
  LetterSet failed_;
  Retried retried_;
};

}  // namespace

Result<> list_letters(catalog::Catalog& catalog, const catalog::TableName& name, const LetterFilter& filter,
                      const std::function<bool(const Letter&)>& visit) {
  std::set<LetterId> landed;
  for (const catalog::Table& table : CALVE_TRY(receivers_of(catalog, name))) {
    auto receipt = CALVE_TRY(read_receipt(*table.metadata));
    if (receipt && receipt->origin == name) landed.merge(receipt->letters);
  }
  const auto letters = CALVE_TRY(load_if_any(catalog, ingest::dead_letter_table(name)));
  if (!letters) return {};
  return for_each_letter(*letters, [&](const Letter& letter) {
    return !filter.admits(letter) || landed.contains(letter.id) || visit(letter);
  });
}

Result<Retried> retry_letters(const TableOptions& options, const LetterFilter& filter,
                              ingest::Services services, size_t memory_bytes,
                              const upsert::IndexLimits& index_limits) {
  return Retrier(options, filter, services, memory_bytes, index_limits).run(Retrier::Aim::retry);
}

Result<int64_t> discard_letters(const TableOptions& options, const LetterFilter& filter,
                                ingest::Services services, size_t memory_bytes) {
  return CALVE_TRY(Retrier(options, filter, services, memory_bytes, {}).run(Retrier::Aim::discard))
      .outcomes.discarded;
}

}  // namespace calve::operations
