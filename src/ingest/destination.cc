#include "ingest/destination.h"

#include "base/log.h"
#include "ingest/departure.h"
#include "ingest/offset_plan.h"
#include "ingest/quality_tally.h"
#include "ingest/source_columns.h"
#include "ingest/table_setup.h"

namespace calve::ingest {

Destination::Destination(std::shared_ptr<const TableOptions> options, const Limits& limits,
                         Environment environment)
    : options_(std::move(options)),
      environment_(environment),
      dead_letters_(options_->name, environment),
      fitter_(*options_, environment) {
  if (is_masked_route(*options_)) letter_masker_.emplace(options_->route->usual, environment);
  if (options_->route) ledger_.emplace(options_->route, environment);
  if (options_->keying.has_index()) {
    keyed_writer_ =
        std::make_shared<upsert::KeyedWriter>(options_->keying, upsert::Purpose::stream, limits.index,
                                              upsert::Environment{environment.catalog, environment.clock,
                                                                  environment.random, &environment.control});
  }
}

Result<catalog::Table> Destination::load_or_create() {
  // The claim is written after the table and read before it, so a table being created never looks dropped.
  const std::string name = format_as(options_->name);
  const std::optional<std::string> claimed = CALVE_TRY(environment_.control.claimed_uuid(name));
  Result<catalog::Table> table = environment_.catalog.load(options_->name);
  if (!table && table.error().kind == ErrorKind::not_found) {
    CALVE_TRY(check_table(*options_, nullptr, claimed));
    // A mistyped topic must not leave an empty table behind.
    CALVE_TRY(require(CALVE_TRY(environment_.cluster.describe(options_->topics)), options_->topics));
    table = create_table(environment_.catalog, *options_);
  }
  if (!table) return table;
  CALVE_TRY(check_table(*options_, table->metadata.get(), claimed));
  CALVE_TRY(table::check_is_no_copy(*table, environment_.catalog));
  if (claimed != table->metadata->uuid) CALVE_TRY(environment_.control.claim(name, table->metadata->uuid));
  return table;
}

Result<Destination::Opened> Destination::open() {
  while (true) {
    catalog::Table table = CALVE_TRY(load_or_create());
    uuid_ = table.metadata->uuid;
    const table::Progress progress =
        CALVE_TRY(table::read_progress(*table.metadata, environment_.clock.now()));
    if (const auto departure = CALVE_TRY(Departure::of(table, *options_, environment_.catalog))) {
      table::Commit commit{.table_uuid = uuid_,
                           .restart = table::Restart{progress.sequence, progress.sources}};
      rise_to_floor(departure->floor, commit.restart->sources);
      departure->settle_in(commit);
      CALVE_TRY(table::Committer(environment_.catalog, options_->name, std::move(commit), environment_.clock,
                                 environment_.random)
                    .run());
      continue;
    }
    const Instant surveyed_at = environment_.clock.now();
    const TopicMap topics =
        CALVE_TRY(require(CALVE_TRY(environment_.cluster.survey(options_->topics)), options_->topics));
    CALVE_TRY(check_identities(*options_, progress, topics));
    if (const Result<> within = check_bounds(*options_, progress, topics); !within) {
      // Another worker may have read those offsets just before they went.
      const catalog::Table again = CALVE_TRY(environment_.catalog.load(options_->name));
      if (CALVE_TRY(table::read_progress(*again.metadata)).sequence != progress.sequence) continue;
      return std::unexpected(within.error());
    }
    table = CALVE_TRY(set_up(environment_.catalog, std::move(table), *options_));

    TopicMap unread = topics;
    std::erase_if(unread,
                  [&](const auto& topic) { return progress.sources.contains(source_of(topic.first)); });
    if (unread.empty()) {
      opened_at_ = progress;
      migration_ = table::last_migration(*table.metadata);
      TableView view = CALVE_TRY(view_of(table));
      // Setting up may have brought a newer version, which has not been checked.
      if (view.progress.restart_sequence == progress.restart_sequence) {
        return Opened{std::move(view), surveyed_at, topics};
      }
      continue;
    }
    table::Commit commit{.table_uuid = uuid_};
    commit.restart = {progress.sequence};
    // A routed table takes whatever its route hands it, so it is the route that chooses a start.
    for (const auto& [name, topic] : unread)
      commit.restart->sources[source_of(name)].identity = identity_of(topic);
    if (!options_->is_routed)
      commit.restart->sources = CALVE_TRY(starting_sources(environment_.cluster, unread, options_->start));
    CALVE_TRY(table::Committer(environment_.catalog, options_->name, std::move(commit), environment_.clock,
                               environment_.random)
                  .run());
  }
}

Result<TableView> Destination::refresh() {
  const catalog::Table table = CALVE_TRY(table::load_same_table(environment_.catalog, options_->name, uuid_));
  CALVE_TRY(dead_letters_.drain(uuid_, CALVE_TRY(table::read_progress(*table.metadata))));
  return view_of(table);
}

Result<TableView> Destination::fit(const RecordChunk& chunk, size_t begin) {
  const catalog::Table table = CALVE_TRY(table::load_same_table(environment_.catalog, options_->name, uuid_));
  if (ledger_) return view_of(CALVE_TRY(ledger_->fit(table, chunk, begin)));
  return view_of(CALVE_TRY(fitter_.fit(table, chunk, begin)));
}

// One table that is gone or damaged must not stop the route.
Result<std::vector<shape::Shape>> Destination::shapes_of_routed_tables() {
  const catalog::Table own = CALVE_TRY(table::load_same_table(environment_.catalog, options_->name, uuid_));
  std::vector<shape::Shape> shapes;
  for (const catalog::TableName& name : CALVE_TRY(read_ledger(*own.metadata)).tables) {
    Result<shape::Shape> shape = environment_.catalog.load(name).and_then([&](const catalog::Table& table) {
      return shape_of_records(*table.metadata, options_->route->options_for(name, options_->topics));
    });
    if (!shape && shape.error().is_transient()) return std::unexpected(shape.error());
    if (shape) {
      shapes.push_back(*std::move(shape));
    } else if (shape.error().kind != ErrorKind::not_found) {
      log::warning("{}: masks may miss a renamed field in dead letters, as {} cannot be read: {}",
                   options_->name, name, shape.error().message);
    }
  }
  return shapes;
}

// A route reads too little of a record to mask it, and its reasons may quote any of it.
Result<DeadLetters> Destination::mask_unroutable(const DeadLetters& letters) {
  RecordChunk records = letters.records();
  records.finish();
  const MaskedChunk masked =
      CALVE_TRY(letter_masker_->mask(records, [this] { return shapes_of_routed_tables(); }));
  DeadLetters safe;
  for (size_t index = 0; index < records.size(); ++index) {
    const auto withheld = std::ranges::lower_bound(masked.withheld, index, {}, &decode::Reject::record);
    const bool is_withheld = withheld != masked.withheld.end() && withheld->record == index;
    safe.add(*masked.records,
             is_withheld ? *withheld : decode::Reject{index, letters.rejects()[index].code, withheld_reason});
  }
  return safe;
}

Result<std::vector<table::DeadLetterFile>> Destination::write_letters(const DeadLetters& letters) {
  if (!letter_masker_) return dead_letters_.write(letters);
  return dead_letters_.write(CALVE_TRY(mask_unroutable(letters)));
}

Result<table::Commit> Destination::prepare(const Batch& batch, const Marks& marks) {
  // A fetcher follows a re-created topic without a word. If the topic is still the same one now,
  // after the records were read, they are its records.
  const TopicMap topics =
      CALVE_TRY(require(CALVE_TRY(environment_.cluster.describe(options_->topics)), options_->topics));
  CALVE_TRY(check_identities(*options_, opened_at_, topics));

  table::Commit commit{.table_uuid = uuid_,
                       .restart_sequence = opened_at_.restart_sequence,
                       .dead_letters_drained = dead_letters_.drained(),
                       .marks = marks,
                       .migration = migration_};
  if (options_->refining.watches_quality) tally_quality(batch, *options_, environment_.clock, commit);
  if (!batch.dead_letters.empty()) commit.dead_letters = CALVE_TRY(write_letters(batch.dead_letters));
  commit.files.added = batch.files;
  for (const auto& [partition, advance] : batch.advances) commit.advances.push_back(advance);
  if (ledger_) LedgerKeeper::record(batch, commit);
  for (const std::string& topic : options_->topics) {
    commit.identities[source_of(topic)] = opened_at_.sources.at(source_of(topic)).identity;
  }
  return commit;
}

Result<Destination::Outcome> Destination::commit(const Batch& batch, const Marks& marks) {
  if (!try_commit_) {
    table::Commit commit = CALVE_TRY(prepare(batch, marks));
    if (keyed_writer_ && keyed_writer_->has_staged()) {
      try_commit_ = [this, commit = std::move(commit)] { return keyed_writer_->commit(commit); };
    } else {
      try_commit_ = [committer = table::Committer(environment_.catalog, options_->name, std::move(commit),
                                                  environment_.clock, environment_.random)] mutable {
        return committer.run();
      };
    }
  }
  const table::Committed committed = CALVE_TRY(try_commit_());
  TableView view = CALVE_TRY(view_of(committed.table));
  try_commit_ = nullptr;
  return Outcome{committed.outcome, std::move(view), committed.exposure, committed.has_lost_a_race};
}

Result<TableView> Destination::view_of(const catalog::Table& table) {
  table::Progress progress = CALVE_TRY(table::read_progress(*table.metadata));
  CALVE_TRY(table::check_history(*table.metadata, progress));
  CALVE_TRY(check_sink_is_gone(*options_, *table.metadata, progress));
  if (table::last_migration(*table.metadata) != migration_)
    return fail(ErrorKind::needs_decision, "the table has been migrated");
  auto layout = CALVE_TRY(fitter_.layout_for(table));
  const auto classifier = ledger_ ? CALVE_TRY(ledger_->classifier_for(table)) : nullptr;
  const bool undrained = progress.last_letters_sequence() > dead_letters_.drained();
  TableView view{uuid_, std::move(progress), std::move(layout), classifier, undrained};
  if (auto quality = refine::read_quality(*table.metadata).value_or(std::nullopt);
      quality && options_->refining.watches_quality) {
    quality->advance_to(environment_.clock.now());
    view.alerts = quality->alerts();
  }
  return view;
}

}  // namespace calve::ingest
