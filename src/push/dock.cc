#include "push/dock.h"

#include "base/log.h"
#include "base/text.h"
#include "ingest/continuity.h"
#include "ingest/mask_notes.h"
#include "ingest/quality_tally.h"
#include "ingest/table_setup.h"
#include "ingest/telemetry.h"
#include "table/commit_metrics.h"
#include "table/inventory.h"
#include "table/own_table.h"
#include "table/rewind.h"

namespace calve::push {
namespace {

constexpr Duration marker_life = 1h;
// Longer than any commit is tried for, unless its process is frozen. The rest allows for clocks that differ.
constexpr Duration marker_trust = marker_life / 2;
constexpr int marker_looks_max = 20;

Result<catalog::Table> load_or_create(const ingest::TableOptions& options, ingest::Services services) {
  const auto claimed = CALVE_TRY(services.control.claimed_uuid(format_as(options.name)));
  Result<catalog::Table> table = services.catalog.load(options.name);
  if (!table && table.error().kind != ErrorKind::not_found) return table;
  // What stops a table from reading its topic must not be papered over from here.
  if (!options.topics.empty())
    CALVE_TRY(ingest::check_table(options, table ? table->metadata.get() : nullptr, claimed));
  return table ? table : ingest::create_table(services.catalog, options);
}

}  // namespace

std::unexpected<Error> key_reused(const std::string& key) {
  return fail(
      ErrorKind::already_exists,
      "the idempotency key '{}' has been used for other content; give each new request a key of its own",
      printable(excerpt(key)));
}

Result<std::unique_ptr<Dock>> Dock::open(ingest::TableOptions options, ingest::Services services,
                                         upsert::IndexLimits index_limits) {
  catalog::Table table = CALVE_TRY(load_or_create(options, services));
  CALVE_TRY(table::check_is_no_copy(table, services.catalog));
  table = CALVE_TRY(ingest::set_up(services.catalog, std::move(table), options));
  if (options.topics.empty() && table::is_own_table(*table.metadata) &&
      !CALVE_TRY(table::read_progress(*table.metadata)).follows_a_source())
    CALVE_TRY(services.control.note_pushed(format_as(options.name)));
  table::start_counting(options.name);
  return std::make_unique<Dock>(std::move(options), services, std::move(index_limits), std::move(table));
}

Dock::Dock(ingest::TableOptions options, ingest::Services services, upsert::IndexLimits index_limits,
           catalog::Table table)
    : options_(std::move(options)),
      services_(services),
      index_limits_(std::move(index_limits)),
      table_(std::move(table)),
      keys_(services.catalog, services.clock, services.random),
      dead_letters_(options_.name, services) {}

Result<catalog::Table> Dock::begin(Duration patience) {
  abandon();
  const std::string uuid = table_.metadata->uuid;
  if (options_.keying.has_index()) {
    CALVE_TRY(ask_for_turns());
    if (!writer_) {
      auto writer = std::make_unique<upsert::KeyedWriter>(
          options_.keying, upsert::Purpose::stream, index_limits_,
          upsert::Environment{services_.catalog, services_.clock, services_.random});
      CALVE_TRY(table::unless_overtaken(services_.catalog, table_, writer->warm_up(table_)));
      writer_ = std::move(writer);
    }
    turn_ = CALVE_TRY(services_.control.take_turn(uuid, patience, services_.clock, services_.random));
  }
  table_ = CALVE_TRY(table::load_same_table(services_.catalog, options_.name, uuid));
  const table::Progress progress = CALVE_TRY(table::read_progress(*table_.metadata));
  if (const Result<> agrees = table::check_history(*table_.metadata, progress); !agrees) {
    return fail(ErrorKind::needs_decision, "{}. {}", agrees.error().message,
                table::way_on_without_topic(table_, progress, options_.command_flags));
  }
  return table_;
}

// A topic's reader takes turns only once the table has this source, and would void every long commit till
// then.
Result<> Dock::ask_for_turns() {
  const table::Progress progress = CALVE_TRY(table::read_progress(*table_.metadata));
  if (!progress.follows_a_source() || progress.sources.contains(table::pushed_source) ||
      options_.keying.is_one_off)
    return {};
  table::Committer committer(services_.catalog, options_.name,
                             {.table_uuid = table_.metadata->uuid, .pushed = table::Outcomes{}},
                             services_.clock, services_.random);
  Result<table::Committed> committed = committer.run_patiently();
  // It has no rows, so its outcome does not matter to the caller.
  if (!committed && committed.error().is_transient()) committed.error().kind = ErrorKind::unavailable;
  table_ = CALVE_TRY(committed).table;
  return {};
}

void Dock::abandon() {
  if (writer_ && writer_->has_staged()) writer_.reset();
  turn_.reset();
}

Result<std::optional<Answer>> Dock::recall(const Idempotency& idempotency) {
  if (idempotency.key.empty()) return std::nullopt;
  const std::optional<KeyEntry> entry = CALVE_TRY(keys_.find(table_, hash_key(idempotency.key)));
  if (!entry) return std::nullopt;
  if (entry->fingerprint != idempotency.fingerprint) return key_reused(idempotency.key);
  return parse_answer(entry->answer);
}

// Whoever drops it dates the table, which tells a machine whose own clock has stood still.
Result<> Dock::Marker::check_is_remembered(const catalog::Table& table, Instant now) const {
  if (now < made_at + marker_trust && table.metadata->next_timestamp(now) < table_dated_at + marker_trust)
    return {};
  return fail(ErrorKind::unknown_outcome,
              "the commit was held up for so long that the table no longer shows whether it has landed");
}

Result<table::Commit> Dock::prepare(Shipment shipment, const Marker& marker) {
  table::Commit commit{.table_uuid = table_.metadata->uuid,
                       .pushed = shipment.outcomes,
                       .dead_letters_drained = dead_letters_.drained(),
                       .migration = table::last_migration(*table_.metadata)};
  ingest::Batch& batch = shipment.batch;
  batch.advances[{}].outcomes = shipment.outcomes;
  if (options_.refining.watches_quality) ingest::tally_quality(batch, options_, services_.clock, commit);
  if (!batch.dead_letters.empty()) commit.dead_letters = CALVE_TRY(dead_letters_.write(batch.dead_letters));
  commit.files.added = std::move(batch.files);

  // The ledger asks this after it has looked for the marker.
  commit.precondition = [this, marker](const catalog::Table& base) -> Result<bool> {
    if (!marker.check_is_remembered(base, services_.clock.now())) return false;
    if (options_.check_still_suit) CALVE_TRY(options_.check_still_suit(*base.metadata));
    return true;
  };
  const Instant now = services_.clock.now();
  std::vector<KeyEntry> entries{{marker.hash, marker.made_at + marker_life}};
  for (const auto& [idempotency, answer] : shipment.receipts) {
    if (idempotency.key.empty()) continue;
    entries.push_back({hash_key(idempotency.key), now + options_.idempotency_window, idempotency.fingerprint,
                       to_json(answer)});
  }
  if (entries.size() > 1) CALVE_TRY(keys_.check_has_room(*table_.metadata));
  CALVE_TRY(keys_.add_to(commit, table_, std::move(entries)));
  if (auto notes = ingest::mask_notes_after_replacing(*table_.metadata, options_); !notes.empty()) {
    commit.extras = [notes = std::move(notes), others = std::move(commit.extras)](int64_t sequence) {
      iceberg::TableChange change = others ? others(sequence) : iceberg::TableChange{};
      change.updates.emplace_back(iceberg::SetProperties{notes});
      return change;
    };
  }
  return commit;
}

Result<table::Commit> Dock::in_place_of_all(table::Commit commit) {
  table_ = CALVE_TRY(table::load_same_table(services_.catalog, options_.name, commit.table_uuid));
  table::Inventory present;
  CALVE_TRY(table::unless_overtaken(services_.catalog, table_, present.refresh(table_)));
  commit.files.removed = present.all_files();
  commit.precondition = [head = table::head_of(table_),
                         other = commit.precondition](const catalog::Table& now) {
    return table::head_of(now) == head ? other(now) : false;
  };
  return commit;
}

Result<table::Committed> Dock::persist(const std::function<Result<table::Committed>()>& attempt,
                                       Duration patience) {
  const Duration deadline = services_.clock.uptime() + patience;
  bool is_in_doubt = false;
  for (Duration pause = 20ms;; pause = std::min<Duration>(pause * 2, 1s)) {
    Result<table::Committed> committed = attempt();
    if (committed) return committed;
    is_in_doubt |= committed.error().kind == ErrorKind::unknown_outcome;
    if (!committed.error().is_transient() || services_.clock.uptime() >= deadline) {
      if (is_in_doubt) committed.error().kind = ErrorKind::unknown_outcome;
      return committed;
    }
    services_.clock.sleep(pause);
  }
}

// A void commit may be void because an earlier attempt at it has landed.
Result<bool> Dock::has_landed(catalog::Table table, const Marker& marker) {
  for (int looks = 1;; ++looks) {
    const auto found = keys_.find(table, marker.hash);
    if (found && !*found) CALVE_TRY(marker.check_is_remembered(table, services_.clock.now()));
    if (found) return found->has_value();
    if (looks == marker_looks_max) return fail(ErrorKind::unknown_outcome, "{}", found.error().message);
    table = table::load_same_table(services_.catalog, options_.name, table.metadata->uuid).value_or(table);
  }
}

Result<bool> Dock::commit(Shipment shipment, Duration patience) {
  const Instant now = services_.clock.now();
  const Marker marker{hash_key("\n" + services_.random.uuid()), now, table_.metadata->next_timestamp(now)};
  const bool is_keyed = writer_ && writer_->has_staged();
  const bool replaces_all = shipment.replaces_all;
  const auto breaches = shipment.batch.breaches;
  const table::Commit commit = CALVE_TRY(prepare(std::move(shipment), marker));
  std::optional<table::Committer> committer;
  const auto attempt = [&]() -> Result<table::Committed> {
    if (is_keyed) return writer_->commit(commit);
    if (!committer) {
      committer.emplace(services_.catalog, options_.name,
                        replaces_all ? CALVE_TRY(in_place_of_all(commit)) : commit, services_.clock,
                        services_.random);
    }
    table::Committed committed = CALVE_TRY(committer->run());
    // The added files are as good on top of a compaction, or of other rows.
    if (replaces_all && committed.outcome == table::CommitOutcome::superseded &&
        table::head_of(committed.table) != table::head_of(table_)) {
      committer.reset();
      return fail(ErrorKind::conflict, "other writers keep changing the table");
    }
    return committed;
  };
  const Result<table::Committed> committed = persist(attempt, patience);
  abandon();
  table_ = CALVE_TRY(committed).table;
  if (committed->outcome != table::CommitOutcome::applied && !CALVE_TRY(has_landed(table_, marker))) {
    if (!replaces_all && committer && committer->abandon(*table_.store)) keys_.tidy(table_);
    return false;
  }
  ingest::count_breaches(options_, breaches);
  keys_.tidy(table_);
  drain();
  return true;
}

// The letters are safe either way, and a later commit or a worker drains them.
void Dock::drain() {
  const Result<> drained =
      table::read_progress(*table_.metadata).and_then([&](const table::Progress& progress) {
        return dead_letters_.drain(table_.metadata->uuid, progress);
      });
  if (!drained) {
    log::warning("{}: its dead letters are yet to reach their table: {}", options_.name,
                 drained.error().message);
  }
}

}  // namespace calve::push
