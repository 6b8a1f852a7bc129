#include "upsert/keyed_writer.h"

#include <arrow/api.h>

#include "base/log.h"
#include "base/ranges.h"
#include "base/units.h"
#include "shape/columns.h"
#include "table/arrow_result.h"
#include "upsert/assembler.h"
#include "upsert/dedupe.h"
#include "upsert/deletes.h"
#include "upsert/precedence.h"
#include "upsert/resolver.h"

namespace calve::upsert {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;
using Kind = IndexedFile::Kind;

constexpr int attempts_max = 20;
// The wait keeps a core from other tables.
constexpr Duration turn_patience = 5s;
// Of rows that were read from files, beside those of the group.
constexpr size_t assembled_bytes_max = 8_MiB;

bool has_same_head(const catalog::Table& left, const catalog::Table& right) {
  return table::head_of(left) == table::head_of(right) &&
         left.metadata->format_version == right.metadata->format_version;
}

}  // namespace

KeyedWriter::KeyedWriter(Options options, Purpose purpose, const IndexLimits& limits, Environment environment)
    : options_(std::move(options)),
      purpose_(purpose),
      environment_(environment),
      placeholders_(options_.unavailable_value),
      index_(limits),
      follower_(index_, options_, purpose, environment.clock),
      tombstones_(index_, options_, environment),
      rows_(index_, environment) {}

KeyedWriter::~KeyedWriter() {
  if (!base_ || may_be_committed_ || attempt_) return;
  for (const iceberg::DataFile& file : rows_.files()) std::ignore = base_->store->remove(file.location);
  tombstones_.abandon();
}

Result<> KeyedWriter::warm_up(const catalog::Table& table) {
  // The second round takes in what has been committed during the first.
  for (int round = 0; round < 2; ++round) {
    CALVE_TRY(load_base(table).and_then([&] { return follow_base(); }));
    base_.reset();
  }
  return {};
}

Result<> KeyedWriter::begin(const catalog::Table& target) {
  CALVE_TRY(load_base(target));
  if (environment_.control != nullptr && base_progress_.sources.contains(table::pushed_source)) {
    // Building an index is slow, and needs no turn.
    CALVE_TRY(follow_base());
    turn_ = CALVE_TRY(environment_.control->take_turn(target.metadata->uuid, turn_patience,
                                                      environment_.clock, environment_.random));
    CALVE_TRY(load_base(target));
  }
  return follow_base();
}

Result<> KeyedWriter::clear(const catalog::Table& target) {
  CALVE_TRY(begin(target));
  has_truncated_ = true;
  for (IndexedFile* file : index_.files())
    KeyIndex::retire(*file, table::all_rows_of(file->description) - file->deleted);
  return {};
}

Result<> KeyedWriter::load_base(const catalog::Table& target) {
  base_ = CALVE_TRY(table::load_same_table(environment_.catalog, target.name, target.metadata->uuid));
  const int64_t last_restart = base_progress_.restart_sequence;
  base_progress_ = CALVE_TRY(table::read_progress(*base_->metadata));
  if (base_progress_.restart_sequence != last_restart) tombstones_.unload();
  return {};
}

Result<> KeyedWriter::follow_base() {
  CALVE_TRY(follower_.follow(*base_));
  return options_.is_mirror() ? tombstones_.follow(*base_) : Result<>();
}

Result<Verdicts> KeyedWriter::stage(const std::shared_ptr<const catalog::Table>& target, ChangeGroup group) {
  Verdicts verdicts;
  const auto stage_all = [&] -> Result<> {
    if (!base_) CALVE_TRY(begin(*target));
    CALVE_TRY(rows_.use(target, options_.is_mirror() && base_->metadata->is_version_3()));
    for (const auto& changes : group) verdicts.emplace_back(changes->entries.size());
    std::vector<Image> waiting;
    for (uint32_t source = 0; source < group.size(); ++source) {
      for (uint32_t row = 0; row < group[source]->entries.size(); ++row) {
        const Change::Act act = group[source]->entries[row].act;
        if (act == Change::Act::truncate) {
          CALVE_TRY(apply(*target, group, std::exchange(waiting, {}), verdicts));
          verdicts[source][row] = CALVE_TRY(truncate(*target, *group[source], row));
        } else if (act != Change::Act::none) {
          waiting.push_back({Image::Kind::change, source, row});
        }
      }
    }
    return apply(*target, group, waiting, verdicts);
  };
  const Result<> staged = stage_all();
  CALVE_TRY(base_ ? table::unless_overtaken(environment_.catalog, *base_, staged) : staged);
  return verdicts;
}

Result<> KeyedWriter::apply(const catalog::Table& target, ChangeGroup group, std::span<const Image> changes,
                            Verdicts& verdicts) {
  if (changes.empty()) return {};
  if (options_.is_mirror()) {
    const bool may_span_logs = base_progress_.restart_sequence > 1 || environment_.has_foreign_letters;
    Resolver resolver({options_, purpose_, index_, tombstones_.state(), may_span_logs}, group, verdicts);
    return write(target, group, CALVE_TRY(resolver.resolve(changes)));
  }
  const auto time_of = [&](Image change) {
    return time_in_order(group[change.source]->orders[change.position]);
  };
  CALVE_TRY(follower_.cover(changes | std::views::transform(time_of) | std::ranges::to<std::vector>()));
  return write(target, group,
               CALVE_TRY(drop_duplicates(index_, *options_.dedupe_window, group, changes, verdicts)));
}

Result<> KeyedWriter::write(const catalog::Table& target, ChangeGroup group, Resolution resolution) {
  // First, so that the new rows take over their slots.
  index_.retire(std::move(resolution.replaced));
  std::vector<Note> tombstones;
  for (Draft& draft : resolution.drafts) {
    if (draft.kind == Kind::tombstones) tombstones.push_back(draft.note);
    if (purpose_ == Purpose::stream) draft.note.place = {};  // A row's is in its file.
  }
  CALVE_TRY(tombstones_.add(tombstones));

  Assembler assembler(target, index_, options_, placeholders_, group, resolution);
  if (assembler.reads_staged_rows()) CALVE_TRY(rows_.close_files());
  const auto note_of = [&](int64_t label) -> const Note& { return resolution.drafts[label].note; };
  size_t bytes_max = assembled_bytes_max;
  for (const auto& changes : group) bytes_max += table::memory_bytes_of(*changes->rows);
  size_t bytes = 0;
  CALVE_TRY(assembler.run(Kind::rows, [&](const Batch& rows, std::vector<int64_t> labels) {
    rows_.add(*rows, std::move(labels), note_of);
    bytes += table::memory_bytes_of(*rows);
    return bytes < bytes_max ? Result<>() : (bytes = 0, rows_.flush());
  }));
  CALVE_TRY(rows_.flush());
  if (assembler.placeholders_left() > 0) {
    log::warning(
        "{}: {} stayed as '{}', since the row before had none to take over. With REPLICA IDENTITY FULL every "
        "update has them",
        target.name, format_count(assembler.placeholders_left(), "large value"), options_.unavailable_value);
  }
  if (!std::ranges::contains(resolution.drafts, Kind::parcels, &Draft::kind)) return {};
  return assembler.run(Kind::parcels, [&](const Batch& rows, const std::vector<int64_t>& labels) {
    return tombstones_.add_parcels(target, *rows,
                                   labels | std::views::transform(note_of) | std::ranges::to<std::vector>());
  });
}

// Partitions are not in step, so the table may have rows from after the truncate, and changes from before it
// may follow.
Result<Verdict> KeyedWriter::truncate(const catalog::Table& target, const Changes& changes, int64_t row) {
  const Note truncation{.order = changes.orders[row], .place = changes.places[row]};
  std::string& latest = tombstones_.state().truncation;
  if (is_stale(truncation, {.order = latest}, options_.mode, Purpose::stream)) return Verdict::superseded;
  latest = truncation.order;
  has_truncated_ = true;
  if (options_.has_soft_deletes) CALVE_TRY(rows_.close_files());

  for (IndexedFile* file : index_.files()) {
    if (file->kind != Kind::rows) continue;
    iceberg::Positions rows;
    CALVE_TRY(KeyIndex::for_each_row(*file, [&](size_t, RowAddress address, const Note& note) {
      const char op = decode::SourcePosition::parse(note.order).op;
      if (op != 'd' && op != 't' && !is_stale(truncation, note, options_.mode, purpose_))
        rows.add(address.position);
    }));
    KeyIndex::retire(*file, rows);
    if (options_.has_soft_deletes && !rows.isEmpty())
      CALVE_TRY(mark_deleted(target, *file, std::move(rows), changes, row));
  }
  return Verdict::deleted;
}

// Writes the rows again, as deleted by the change at `row`.
Result<> KeyedWriter::mark_deleted(const catalog::Table& target, const IndexedFile& file,
                                   iceberg::Positions rows, const Changes& changes, int64_t row) {
  table::ScanReader reader(table::Version::current(target), target.metadata->schema().fields);
  const table::FileTask task{.file = file.description,
                             .only_rows = std::make_shared<iceberg::Positions>(std::move(rows))};
  table::TaskRows stored = CALVE_TRY(reader.open(task));
  while (auto read = CALVE_TRY(stored.next())) {
    const int64_t count = read->batch->num_rows();
    const Batch repeated = CALVE_TRY(table::take_rows(*changes.rows, std::vector(count, row)));
    for (const std::string_view name :
         {shape::cdc_column, shape::deleted_at_column, shape::ingested_at_column}) {
      const int column = repeated->schema()->GetFieldIndex(std::string(name));
      read->batch = CALVE_TRY(table::from_arrow(
          read->batch->SetColumn(column, repeated->schema()->field(column), repeated->column(column))));
    }
    ByteStrings keys;
    std::vector<Note> notes(count, {.order = changes.orders[row], .place = changes.places[row]});
    const std::optional<int64_t> first_row_id = file.description.first_row_id;
    CALVE_TRY(file.notes.read(std::vector<uint32_t>(read->positions.begin(), read->positions.end()),
                              [&](size_t at, const Note& note) {
                                keys.open() += note.key;
                                keys.close();
                                notes[at].row_id = note.row_id < 0 && first_row_id
                                                       ? *first_row_id + read->positions[at]
                                                       : note.row_id;
                              }));
    for (const auto [at, note] : std::views::enumerate(notes)) note.key = keys[at];
    rows_.add(*read->batch, std::views::iota(int64_t{0}, count) | std::ranges::to<std::vector>(),
              [&](int64_t label) -> const Note& { return notes[label]; });
    CALVE_TRY(rows_.flush());
  }
  return {};
}

Result<> KeyedWriter::close() {
  if (!base_) return {};
  CALVE_TRY(rows_.close_files());
  return options_.is_mirror() ? tombstones_.close(base_progress_) : Result<>();
}

// Its changes were resolved against what is no longer the last word.
Result<bool> KeyedWriter::has_other_writer(const catalog::Table& now) const {
  if (options_.is_one_off) return false;  // They only append, as another engine might.
  const table::Progress progress = CALVE_TRY(table::read_progress(*now.metadata));
  return progress.sources != base_progress_.sources ||
         progress.restart_sequence != base_progress_.restart_sequence;
}

// False if the staged changes cannot be applied to this version.
Result<bool> KeyedWriter::prepare(const catalog::Table& now, table::Commit commit) {
  // A truncate leaves nothing in the index to find its rows by again, and files made before an upgrade have
  // no row ids.
  if (CALVE_TRY(has_other_writer(now)) || (has_truncated_ && !has_same_head(now, *base_)) ||
      (options_.is_mirror() && now.metadata->format_version != base_->metadata->format_version)) {
    return false;
  }
  if (options_.is_mirror()) {
    CALVE_TRY(follower_.follow(now));
    commit.files =
        CALVE_TRY(write_retirements(now, index_, follower_.inventory(), has_truncated_, environment_));
    tombstones_.add_to(commit);
  }
  attempt_.emplace(now, commit.files.added);
  add_all(commit.files.added, rows_.files());
  commit.precondition =
      [this, other = std::move(commit.precondition)](const catalog::Table& latest) -> Result<bool> {
    if (other && !CALVE_TRY(other(latest))) return false;
    return options_.is_mirror() ? has_same_head(latest, attempt_->base)
                                : !CALVE_TRY(has_other_writer(latest));
  };
  attempt_->committer.emplace(environment_.catalog, now.name, std::move(commit), environment_.clock,
                              environment_.random);
  return true;
}

Result<table::Committed> KeyedWriter::commit(const table::Commit& commit) {
  for (int attempts = 0; attempts < attempts_max; ++attempts) {
    if (!attempt_) {
      const catalog::Table now =
          CALVE_TRY(table::load_same_table(environment_.catalog, base_->name, commit.table_uuid));
      if (!CALVE_TRY(table::unless_overtaken(environment_.catalog, now, prepare(now, commit)))) {
        return table::Committed{table::CommitOutcome::superseded, now};
      }
    }
    table::Committed committed =
        CALVE_TRY(table::unless_overtaken(environment_.catalog, attempt_->base, attempt_->committer->run()));
    if (committed.outcome == table::CommitOutcome::applied) {
      on_committed();
      return committed;
    }
    if (attempt_->committer->abandon(*base_->store)) {
      for (const iceberg::DataFile& file : attempt_->delete_files)
        std::ignore = base_->store->remove(file.location);
    } else {
      may_be_committed_ = true;
    }
    const bool is_outdated = committed.outcome == table::CommitOutcome::superseded &&
                             !has_same_head(committed.table, attempt_->base);
    attempt_.reset();
    if (!is_outdated) return committed;
  }
  return fail(ErrorKind::conflict, "other writers keep changing the table");
}

void KeyedWriter::on_committed() {
  if (index_.rows_on_disk() > 0 && !std::exchange(has_spilled_, true)) {
    log::info("{}: its index of {} is partly on disk; a larger memory_limit would be faster", base_->name,
              format_count(static_cast<int64_t>(index_.live_rows()), "key"));
  }
  follower_.on_committed(attempt_->committer->snapshot_id());
  tombstones_.on_committed();
  rows_.forget_files();
  attempt_.reset();
  base_.reset();
  turn_.reset();
  has_truncated_ = may_be_committed_ = false;
}

}  // namespace calve::upsert
