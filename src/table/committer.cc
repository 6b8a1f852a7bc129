#include "table/committer.h"

#include <algorithm>

#include "base/ranges.h"
#include "base/time_text.h"
#include "base/units.h"
#include "table/commit_metrics.h"
#include "table/new_file.h"

namespace calve::table {
namespace {

// Every snapshot's summary is rewritten with every later commit, so large records go in a file.
constexpr size_t inline_progress_bytes_max = 1_KiB;
constexpr int attempts_max = 8;
constexpr int rounds_max = 4;

// Properties cannot be asserted, but those that guard a commit never change without main moving.
void add_to_main(const iceberg::TableMetadata& base, iceberg::Snapshot snapshot,
                 iceberg::TableChange& change) {
  const std::string main(iceberg::main_branch);
  const auto head = base.refs.find(main);
  const bool has_head = head != base.refs.end();
  iceberg::SnapshotRef ref = has_head ? head->second : iceberg::SnapshotRef{};
  change.requirements.emplace_back(iceberg::AssertTableUuid{base.uuid});
  change.requirements.emplace_back(
      iceberg::AssertRefSnapshotId{main, has_head ? std::optional(ref.snapshot_id) : std::nullopt});
  ref.snapshot_id = snapshot.id;
  change.updates.emplace_back(iceberg::AddSnapshot{std::move(snapshot)});
  change.updates.emplace_back(iceberg::SetSnapshotRef{main, ref});
}

// A sequence number is given out once, so it is proof if it went to another snapshot. If it is still free, a
// conflict may have been with the first of two copies of the request, which is yet to land.
bool never_lands(const iceberg::TableMetadata& table, const Progress& attempt, const Error& refusal) {
  const auto has_taken_it = [&](const auto& snapshot) {
    return snapshot->sequence_number == attempt.sequence && snapshot->id != attempt.snapshot_id;
  };
  return std::ranges::any_of(table.snapshots, has_taken_it) ||
         (table.last_sequence_number < attempt.sequence && refusal.kind != ErrorKind::conflict);
}

// A restart gives offsets to a table that has lost the property. All else is as its history has it.
Result<Progress> progress_to_restart(const catalog::Table& table) {
  Result<Progress> last = read_last_progress(table);
  if (!last && last.error().is_transient()) return last;
  if (!last) return Progress{};
  std::erase_if(last->sources, [](const auto& source) {
    return source.first != pushed_source && source.first != retries_source;
  });
  return Progress{.sources = std::move(last->sources),
                  .dead_letters = std::move(last->dead_letters),
                  .rebuild_sequence = last->rebuild_sequence,
                  .removals = last->removals};
}

// Until it has passed, files that are written again would be too late again. Another machine's clock may
// have set it.
Result<> await_cutoff(const iceberg::TableMetadata& table, Clock& clock) {
  constexpr Duration wait_max = 10s;
  if (const Duration lead = orphan_cutoff(table) - clock.now(); lead <= wait_max) {
    if (lead > 0s) clock.sleep(lead);
    return {};
  }
  return fail(
      ErrorKind::unavailable,
      "it takes no files from before {}, which this machine's clock has not reached. Set the clock; or, "
      "if it is right, stop the workers and remove the table property {}",
      format_instant(orphan_cutoff(table)), orphan_cutoff_property);
}

}  // namespace

Instant orphan_cutoff(const iceberg::TableMetadata& table) {
  return from_epoch_millis(table.number_property(orphan_cutoff_property, 0));
}

std::optional<Progress> apply(Progress progress, const Commit& commit, int64_t sequence) {
  if (commit.restart && commit.restart->expected_sequence != progress.sequence) return std::nullopt;
  if (commit.restart_sequence.value_or(progress.restart_sequence) != progress.restart_sequence)
    return std::nullopt;
  progress.sequence = sequence;
  if (commit.restart) {
    for (const auto& [name, source] : commit.restart->sources) progress.sources[name] = source;
    progress.restart_sequence = progress.sequence;
    progress.complete_through.reset();
    if (commit.restart->is_rebuild) {
      progress.rebuild_sequence = sequence;
      progress.dead_letters.clear();
      progress.removals = {};
    }
  }
  progress.removals = commit.removals_before.value_or(progress.removals);
  progress.removals.expired += commit.removals.expired;
  progress.removals.erased += commit.removals.erased;
  for (const auto& [name, identity] : commit.identities) {
    if (progress.sources[name].identity != identity) return std::nullopt;
  }
  for (const Advance& advance : commit.advances) {
    CALVE_CHECK(advance.outcomes.total() <= advance.next.next - advance.expected);
    PartitionProgress& partition = progress.sources[advance.source].partitions[advance.partition];
    // Starting earlier would repeat records; starting later would lose some.
    if (partition.position.next != advance.expected) return std::nullopt;
    partition.position = advance.next;
    partition.outcomes += advance.outcomes;
  }
  if (commit.pushed) {
    PartitionProgress& partition = progress.sources[pushed_source].partitions[0];
    partition.position.next += commit.pushed->total();
    partition.outcomes += *commit.pushed;
  }

  std::erase_if(progress.dead_letters,
                [&](const auto& file) { return file.sequence <= commit.dead_letters_drained; });
  for (const DeadLetterFile& file : commit.dead_letters) {
    progress.dead_letters.emplace_back(file).sequence = progress.sequence;
  }
  for (const auto& mark : commit.marks) {
    if (mark->time > progress.complete_through && progress.covers(*mark)) {
      progress.complete_through = mark->time;
    }
  }
  return progress;
}

Committer::Committer(catalog::Catalog& catalog, catalog::TableName name, Commit commit, Clock& clock,
                     Random& random)
    : catalog_(catalog),
      name_(std::move(name)),
      commit_(std::move(commit)),
      clock_(clock),
      random_(random),
      snapshot_(std::exchange(commit_.files, {}), clock, random) {}

Result<Committed> Committer::run() {
  for (int attempts = 1;; ++attempts) {
    const Duration began = clock_.uptime();
    Result<Committed> result = attempt();
    const Duration took = clock_.uptime() - began;
    if (result) {
      result->exposure = took;
      result->has_lost_a_race = attempts > 1;
    }
    if (result && result->outcome == CommitOutcome::applied)
      count_commit(name_, commit_, snapshot_.changes());
    if (!result && result.error().is_transient()) count_retry(name_, result.error());
    if (result || result.error().kind != ErrorKind::conflict || attempts == attempts_max) return result;
    // Jitter keeps two writers from losing to each other in step. It stays within about one attempt's time,
    // so that whoever has lost most often does not also wait longest.
    clock_.sleep(Duration(random_.below(std::max<uint64_t>(uint64_t{1000} << attempts, took.count()))));
  }
}

Result<Committed> Committer::run_patiently() {
  for (int rounds = 1;; ++rounds) {
    Result<Committed> committed = run();
    if (committed || !committed.error().is_transient() || rounds == rounds_max) return committed;
  }
}

Result<Committed> Committer::attempt() {
  const catalog::Table base = CALVE_TRY(load_same_table(catalog_, name_, commit_.table_uuid));
  Progress progress = CALVE_TRY(read_or_recover_progress(base));
  if (!commit_.accepts_any_history) CALVE_TRY(check_history(*base.metadata, progress));
  if (progress.snapshot_id == snapshot_.snapshot_id() ||
      base.metadata->find_snapshot(snapshot_.snapshot_id()) != nullptr) {
    return Committed{CommitOutcome::applied, base};
  }

  if (commit_.restart && progress.sequence == 0) progress = CALVE_TRY(progress_to_restart(base));
  progress.complete_through = unless_in_future(progress.complete_through, clock_.now());
  std::optional<Progress> next = apply(std::move(progress), commit_, base.metadata->last_sequence_number + 1);
  const bool has_migrated = commit_.migration && commit_.migration != last_migration(*base.metadata);
  if (!next || has_migrated || (commit_.precondition && !CALVE_TRY(commit_.precondition(base)))) {
    return Committed{CommitOutcome::superseded, base};
  }
  catalog::Table shaped = base;
  if (!commit_.reshaping.updates.empty()) {
    Result<iceberg::TableMetadata> reshaped = iceberg::apply(*base.metadata, commit_.reshaping, clock_.now());
    if (!reshaped) return Committed{CommitOutcome::superseded, base};
    shaped.metadata = std::make_shared<const iceberg::TableMetadata>(*std::move(reshaped));
  }
  CALVE_TRY(await_cutoff(*base.metadata, clock_));
  if (is_too_late(*shaped.metadata)) return Committed{CommitOutcome::too_late, base};
  Result<catalog::Table> sent = send(shaped, *std::move(next));
  if (sent) return Committed{CommitOutcome::applied, *std::move(sent)};
  // If it is the table that has gone, say so.
  if (sent.error().kind == ErrorKind::not_found) {
    CALVE_TRY(load_same_table(catalog_, name_, commit_.table_uuid));
  }
  return std::unexpected(std::move(sent).error());
}

bool Committer::is_too_late(const iceberg::TableMetadata& table) const {
  const Instant cutoff = orphan_cutoff(table);
  const auto is_old = [&](const std::string& location) {
    return begun_at(location).value_or(cutoff) < cutoff;
  };
  const auto is_lost = [&](const iceberg::DataFile& file) {
    return table.find_spec(file.spec_id) == nullptr ||
           (!commit_.adds_promised_files && is_old(file.location));
  };
  return snapshot_.begun_at() < cutoff || std::ranges::any_of(snapshot_.changes().added, is_lost) ||
         std::ranges::any_of(commit_.dead_letters, is_old, &DeadLetterFile::location) ||
         std::ranges::any_of(commit_.promised_files, is_old);
}

Result<catalog::Table> Committer::send(const catalog::Table& base, Progress progress) {
  iceberg::Snapshot snapshot =
      CALVE_TRY(unless_overtaken(catalog_, base, snapshot_.build(*base.metadata, *base.store)));
  snapshot.summary.insert(commit_.summary.begin(), commit_.summary.end());
  progress.snapshot_id = snapshot.id;
  CALVE_CHECK(snapshot.sequence_number == progress.sequence);
  if (commit_.restart || commit_.pushed || !commit_.advances.empty()) progress.moved_at = snapshot.timestamp;

  iceberg::TableChange change = commit_.extras ? commit_.extras(progress.sequence) : iceberg::TableChange{};
  add_all(change.requirements, commit_.reshaping.requirements);
  change.updates.insert(change.updates.begin(), commit_.reshaping.updates.begin(),
                        commit_.reshaping.updates.end());
  if (commit_.tally)
    change.updates.emplace_back(iceberg::SetProperties{commit_.tally(*base.metadata, snapshot_.changes())});
  std::string record_file;
  // A table that Calve only maintains must not come to look as if Calve had fed it.
  if (!progress.sources.empty()) {
    std::string record = to_json(progress);
    if (record.size() <= inline_progress_bytes_max) {
      snapshot.summary.emplace(progress_key, record);
    } else {
      record_file =
          fmt::format("{}/metadata/calve-progress-{}.json", base.metadata->location, random_.uuid());
      CALVE_TRY(base.store->write(record_file, record));
      snapshot.summary.emplace(progress_file_key, record_file);
    }
    if (progress.complete_through) {
      snapshot.summary.emplace(complete_through_key, format_instant(*progress.complete_through));
    }
    change.updates.emplace_back(iceberg::SetProperties{{{std::string(progress_key), std::move(record)}}});
  }
  add_to_main(*base.metadata, std::move(snapshot), change);

  Result<catalog::Table> result = catalog_.commit(name_, change);
  if (result || result.error().kind == ErrorKind::unknown_outcome) return result;

  // A refusal can answer a proxy's repeat of a request that was applied, so the attempt's own files
  // go only if the table shows that it cannot have been.
  if (const auto now = catalog_.load(name_); now && never_lands(*now->metadata, progress, result.error())) {
    snapshot_.discard_attempt(*base.store);
    if (!record_file.empty()) std::ignore = base.store->remove(record_file);
  }
  return result;
}

Result<catalog::Table> load_same_table(catalog::Catalog& catalog, const catalog::TableName& name,
                                       const std::string& uuid) {
  Result<catalog::Table> table = catalog.load(name);
  if (!table && table.error().kind == ErrorKind::not_found) {
    return fail(ErrorKind::needs_decision, "the table was dropped");
  }
  if (table && table->metadata->uuid != uuid) {
    return fail(ErrorKind::needs_decision,
                "the table was dropped and created again: its UUID changed from {} to {}", uuid,
                table->metadata->uuid);
  }
  return table;
}

}  // namespace calve::table
