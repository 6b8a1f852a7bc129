#include "upsert/tombstone_keeper.h"

#include <deque>

#include <arrow/api.h>
#include <fmt/ranges.h>

#include "base/log.h"
#include "base/ranges.h"
#include "base/text.h"
#include "base/units.h"
#include "decode/column.h"
#include "table/arrow_schema.h"
#include "table/parquet_reader.h"
#include "table/parquet_writer.h"
#include "table/tombstone_history.h"

namespace calve::upsert {
namespace {

using iceberg::FieldId;
using iceberg::TypeId;
using table::TombstoneFile;
using Kind = IndexedFile::Kind;

constexpr size_t files_to_merge = 8;
// The property is written with every commit, so more go in a file.
constexpr size_t inline_former_max = 16;
// A merge holds up its commit.
constexpr int64_t merged_rows_max = 1'000'000;
constexpr Duration clock_lead_max = std::chrono::minutes(1);
constexpr int64_t rows_per_batch = 8192;
constexpr size_t row_group_bytes = 4_MiB;

std::vector<iceberg::Field> note_fields() {
  return {{FieldId{2147483500}, "_tombstone_key", {TypeId::binary}, true},
          {FieldId{2147483501}, "_tombstone_order", {TypeId::binary}, true},
          {FieldId{2147483502}, "_tombstone_place", {TypeId::binary}, true},
          {FieldId{2147483503}, "_tombstone_inherits_order", {TypeId::boolean}, true}};
}

class NoteColumns {
 public:
  void add(const Note& note) {
    columns_->set_struct(count_);
    columns_->child(0).set_bytes(count_, note.key);
    columns_->child(1).set_bytes(count_, note.order);
    columns_->child(2).set_bytes(count_, note.place);
    columns_->child(3).set(count_++, note.inherits_order);
  }
  [[nodiscard]] int64_t count() const { return count_; }
  // Leaves this empty.
  arrow::ArrayDataVector take() {
    const auto finished = columns_->finish(std::exchange(count_, 0));
    columns_.emplace(*root_);
    return finished->child_data;
  }

 private:
  std::shared_ptr<arrow::Field> root_ =
      arrow::field("", arrow::struct_(table::to_arrow(note_fields())->fields()));
  std::optional<decode::Column> columns_{*root_};
  int64_t count_ = 0;
};

// They point into the batch.
std::vector<Note> notes_in(const arrow::ArrayVector& columns) {
  std::vector<Note> notes(columns[0]->length());
  for (const auto [row, note] : std::views::enumerate(notes)) {
    note = {.key = table::bytes_at(*columns[0], row),
            .order = table::bytes_at(*columns[1], row),
            .place = table::bytes_at(*columns[2], row),
            .inherits_order = static_cast<const arrow::BooleanArray&>(*columns[3]).Value(row)};
  }
  return notes;
}

// Leaves `file` with no records if none is left.
Result<> drop_from(const catalog::Table& table, TombstoneFile& file,
                   const std::function<bool(std::string_view)>& goes, Environment environment) {
  std::vector<iceberg::Field> fields;
  if (file.holds_rows) fields = table.metadata->schema().fields;
  const int key_column = static_cast<int>(fields.size());
  add_all(fields, note_fields());
  iceberg::DataFile description{
      .location = file.location, .record_count = file.record_count, .size_bytes = file.size_bytes};
  std::atomic<int64_t> bytes_read = 0;
  const auto reader =
      CALVE_TRY(table::ParquetReader::open(*table.store, description, fields, {}, std::nullopt, bytes_read));
  table::Batches kept;
  int64_t kept_count = 0;
  while (const auto slice = CALVE_TRY(reader->next())) {
    const auto keys = slice->batch->column(key_column);
    std::vector<int64_t> rows;
    for (int64_t row = 0; row < keys->length(); ++row) {
      if (!goes(table::bytes_at(*keys, row))) rows.push_back(row);
    }
    kept_count += std::ssize(rows);
    if (!rows.empty()) kept.push_back(CALVE_TRY(table::select_rows(slice->batch, rows)));
  }
  if (std::exchange(file.record_count, kept_count) == kept_count || kept_count == 0) return {};

  file.location = fmt::format("{}/{}.parquet", table::tombstone_folder(*table.metadata),
                              environment.random.uuid(environment.clock.now()));
  const auto settings = CALVE_TRY(table::WriteSettings::of(*table.metadata, {}, fields));
  table::ParquetWriter writer(settings, CALVE_TRY(table.store->create(file.location)));
  CALVE_TRY(writer.write_row_group(kept));
  iceberg::DataFile written;
  CALVE_TRY(writer.close(written));
  file.size_bytes = written.size_bytes;
  return {};
}

bool is_ordered_by_text(const iceberg::Schema& schema, const Options& options) {
  const auto first = options.order_by.empty() ? std::nullopt : schema.resolve(options.order_by[0]);
  return first && schema.find(*first)->type.id == TypeId::string;
}

// A column that has taken another's name may have another type or unit.
std::string describe_order(const iceberg::Schema& schema, const Options& options) {
  std::string order = fold_case(fmt::to_string(fmt::join(options.order_by, ",")));
  for (const std::string& name : options.order_by) {
    const std::optional<std::string> spelling = schema.resolve(name);
    if (!spelling) break;
    order += fmt::format("#{}", schema.find(*spelling)->id.value);
  }
  return order;
}

}  // namespace

Result<table::Tombstones> drop_tombstones(const catalog::Table& table,
                                          const std::function<bool(std::string_view key)>& goes,
                                          Environment environment) {
  table::Tombstones tombstones = CALVE_TRY(table::read_tombstones(*table.metadata));
  for (TombstoneFile& file : tombstones.files) CALVE_TRY(drop_from(table, file, goes, environment));
  std::erase_if(tombstones.files, [](const TombstoneFile& file) { return file.record_count == 0; });
  std::erase_if(tombstones.void_deletes, [&](const auto& entry) { return goes(entry.second); });
  return tombstones;
}

Result<> TombstoneKeeper::follow(const catalog::Table& table) {
  table_ = table;
  state_ = stored_ = CALVE_TRY(table::read_tombstones(*table.metadata));
  // Values of other columns say nothing about the order now.
  const std::string order = describe_order(table.metadata->schema(), options_);
  for (TombstoneFile& file : state_.files) file.has_orders &= table::is_same_order(state_.ordered_by, order);
  state_.ordered_by = order;
  index_.drop_files([&](const IndexedFile& file) {
    return file.kind != Kind::rows &&
           !std::ranges::contains(state_.files, file.description.location, &TombstoneFile::location);
  });

  for (const auto [rank, file] : std::views::enumerate(std::vector(state_.files))) {
    const Result<> loaded = table::unless_overtaken(environment_.catalog, table, load(file, rank));
    if (loaded) continue;
    if (loaded.error().kind == ErrorKind::corrupt) {
      return fail(ErrorKind::corrupt,
                  "{}. Restore it or, to let late changes bring back the keys in it, delete it",
                  loaded.error().message);
    }
    if (loaded.error().kind != ErrorKind::not_found) return loaded;
    log::warning("{}: late changes may bring back {} deleted keys, as their file is gone: {}", table.name,
                 file.record_count, file.location);
    note_forgotten(file.newest);
    forget([&](const TombstoneFile& other) { return other == file; });
  }
  return {};
}

void TombstoneKeeper::unload() {
  index_.drop_files([](const IndexedFile& file) { return file.kind != Kind::rows; });
}

Result<> TombstoneKeeper::load(const TombstoneFile& stored, int64_t rank) {
  if (IndexedFile* known = index_.file_at(stored.location)) {
    known->rank = rank;
    return {};
  }
  const iceberg::DataFile description{
      .location = stored.location, .record_count = stored.record_count, .size_bytes = stored.size_bytes};
  std::atomic<int64_t> bytes_read = 0;
  const auto reader = CALVE_TRY(
      table::ParquetReader::open(*table_.store, description, note_fields(), {}, std::nullopt, bytes_read));
  IndexedFile& file = index_.add_file(description, stored.holds_rows ? Kind::parcels : Kind::tombstones);
  file.rank = rank;
  const bool begins_with_text = is_ordered_by_text(table_.metadata->schema(), options_);
  while (const auto slice = CALVE_TRY(reader->next())) {
    std::vector<Note> notes = notes_in(slice->batch->columns());
    std::deque<std::string> orders;
    for (Note& note : notes) {
      if (!stored.has_orders) note.order = "";
      if (begins_with_text) note.order = orders.emplace_back(with_time_in_utc(note.order));
    }
    CALVE_TRY(index_.add_rows(file, notes));
  }
  return {};
}

IndexedFile& TombstoneKeeper::begin_file(Kind kind, int64_t rank) {
  const std::string name = environment_.random.uuid(environment_.clock.now());
  IndexedFile& file = index_.add_file(
      {.location = fmt::format("{}/{}.parquet", table::tombstone_folder(*table_.metadata), name)}, kind);
  file.rank = rank;
  return file;
}

// Within one commit a key's earlier entries are retired, so those files need no order among themselves.
Result<> TombstoneKeeper::add(std::span<const Note> tombstones) {
  if (tombstones.empty()) return {};
  if (open_ == nullptr) open_ = &begin_file(Kind::tombstones, std::numeric_limits<int64_t>::max());
  open_->is_staged = true;
  return index_.add_rows(*open_, tombstones);
}

Result<> TombstoneKeeper::add_parcels(const catalog::Table& target, const arrow::RecordBatch& rows,
                                      std::span<const Note> notes) {
  std::vector<iceberg::Field> fields = target.metadata->schema().fields;
  add_all(fields, note_fields());
  const auto settings = CALVE_TRY(table::WriteSettings::of(*target.metadata, {}, fields));
  NoteColumns note_columns;
  for (const Note& note : notes) note_columns.add(note);
  arrow::ArrayDataVector columns = rows.column_data();
  add_all(columns, note_columns.take());

  IndexedFile& file = begin_file(Kind::parcels, std::numeric_limits<int64_t>::max());
  iceberg::DataFile& description = file.description;
  table::ParquetWriter writer(settings,
                              CALVE_TRY(target.store->create(new_files_.emplace_back(description.location))));
  CALVE_TRY(writer.write_row_group(
      {arrow::RecordBatch::Make(settings.arrow_schema, rows.num_rows(), std::move(columns))}));
  CALVE_TRY(writer.close(description));
  state_.files.push_back({.location = description.location,
                          .record_count = description.record_count,
                          .size_bytes = description.size_bytes,
                          .newest = next_time(),
                          .holds_rows = true});
  return index_.add_rows(file, notes);
}

// No row of such a file is ever read by its position, so the index's positions need not be the file's.
Result<TombstoneFile> TombstoneKeeper::write(std::span<const IndexedFile* const> sources, IndexedFile& file) {
  const auto settings = CALVE_TRY(table::WriteSettings::of(*table_.metadata, {}, note_fields()));
  table::ParquetWriter writer(
      settings, CALVE_TRY(table_.store->create(new_files_.emplace_back(file.description.location))));
  NoteColumns columns;
  Result<> written;
  const auto flush = [&] {
    const int64_t count = columns.count();
    const auto batch = arrow::RecordBatch::Make(settings.arrow_schema, count, columns.take());
    if (written && count > 0) written = writer.append({batch}, row_group_bytes);
    if (written && sources[0] != &file) written = index_.add_rows(file, notes_in(batch->columns()));
  };
  for (const IndexedFile* source : sources) {
    CALVE_TRY(KeyIndex::for_each_row(*source, [&](size_t, RowAddress, const Note& note) {
      columns.add(note);
      if (columns.count() == rows_per_batch) flush();
    }));
  }
  flush();
  CALVE_TRY(written);
  iceberg::DataFile description;
  CALVE_TRY(writer.close(description));
  return TombstoneFile{file.description.location, description.record_count, description.size_bytes,
                       next_time()};
}

Result<> TombstoneKeeper::close(const table::Progress& progress) {
  if (IndexedFile* file = std::exchange(open_, nullptr); file != nullptr && file->live_count > 0) {
    state_.files.push_back(CALVE_TRY(write({&file, 1}, *file)));
  }
  // What a rollback has left must meet the records that are read again, however old it is by now.
  const int64_t held_through = progress.is_reading_again() ? progress.restart_sequence : -1;
  const Instant now = environment_.clock.now();
  const auto is_spent = [&](const TombstoneFile& file) {
    return index_.file_at(file.location)->live_count == 0;
  };
  const auto is_old = [&](const TombstoneFile& file) {
    return !std::ranges::contains(new_files_, file.location) && file.since > held_through &&
           file.newest + options_.horizon < now;
  };
  for (const TombstoneFile& file : state_.files) {
    if (is_old(file) && !is_spent(file) && !file.holds_rows) note_forgotten(CALVE_TRY(last_delete_in(file)));
  }
  forget([&](const TombstoneFile& file) { return is_spent(file) || is_old(file); });
  CALVE_TRY(merge_latest(held_through));
  if (environment_.is_draft) state_.former.clear();
  return state_.former.size() > inline_former_max ? tidy_former() : Result<>();
}

Result<> TombstoneKeeper::tidy_former() {
  const auto history = CALVE_TRY(table::TombstoneHistory::read(environment_.catalog, table_));
  add_all(unneeded_files_, history.unneeded());
  if (!state_.former_list.empty()) unneeded_files_.push_back(std::exchange(state_.former_list, {}));
  state_.restorable_from = history.present().restorable_from;
  state_.former = history.needed();
  if (state_.former.size() <= inline_former_max / 2) return {};
  state_.former_list =
      new_files_.emplace_back(fmt::format("{}/{}.former", table::tombstone_folder(*table_.metadata),
                                          environment_.random.uuid(environment_.clock.now())));
  return table_.store->write(state_.former_list, to_json(std::exchange(state_.former, {})));
}

// A rollback puts files in order by this, whatever the clocks of their writers said.
Instant TombstoneKeeper::next_time() const {
  const Instant now = environment_.clock.now();
  return state_.files.empty() ? now : std::max(now, state_.files.back().newest + 1us);
}

// Leaves alone the file of this commit, which must stay staged, and those that a merge would let expire.
Result<> TombstoneKeeper::merge_latest(int64_t held_through) {
  std::vector<TombstoneFile> run;
  int64_t rows = 0;
  for (const TombstoneFile& file : state_.files | std::views::reverse) {
    if (file.holds_rows || std::ranges::contains(new_files_, file.location)) continue;
    if (file.since <= held_through) break;
    if (!run.empty() && file.level != run.back().level) {
      if (run.size() >= files_to_merge) break;
      run.clear();
      rows = 0;
    }
    rows += file.record_count;
    if (rows > merged_rows_max) break;
    run.push_back(file);
  }
  if (run.size() < files_to_merge) return {};

  std::vector<const IndexedFile*> sources;
  sources.reserve(run.size());
  for (const TombstoneFile& file : run | std::views::reverse)
    sources.push_back(index_.file_at(file.location));
  TombstoneFile merged = CALVE_TRY(write(sources, begin_file(Kind::tombstones, sources.back()->rank)));
  merged.newest = run.front().newest;
  merged.level = run.front().level + 1;
  state_.files.insert(std::ranges::find(state_.files, run.front()), std::move(merged));
  forget([&](const TombstoneFile& file) { return std::ranges::contains(run, file); });
  return {};
}

void TombstoneKeeper::forget(const std::function<bool(const TombstoneFile&)>& goes) {
  std::erase_if(state_.files, [&](const TombstoneFile& file) {
    if (!goes(file)) return false;
    // One that has been committed becomes a former file.
    if (environment_.is_draft || std::ranges::contains(new_files_, file.location))
      unneeded_files_.push_back(file.location);
    return true;
  });
}

// Dead letters are held against this by their Kafka timestamps, which may be ahead of the workers' clocks.
// One that is far in the future must not hold back every retry.
Result<Instant> TombstoneKeeper::last_delete_in(const TombstoneFile& file) const {
  Instant last = file.newest;
  CALVE_TRY(KeyIndex::for_each_row(*index_.file_at(file.location), [&](size_t, RowAddress, const Note& note) {
    if (const auto place = Place::parse(note.place))
      last = std::max(last, from_epoch_micros(place->timestamp_us));
  }));
  return std::min(last, std::max(file.newest, environment_.clock.now() + clock_lead_max));
}

void TombstoneKeeper::note_forgotten(Instant through) {
  state_.forgotten_through = std::max(state_.forgotten_through.value_or(through), through);
}

void TombstoneKeeper::add_to(table::Commit& commit) const {
  if (state_ == stored_) return;
  add_all(commit.promised_files, new_files_);
  commit.extras = [before = stored_, after = state_, others = std::move(commit.extras)](int64_t sequence) {
    iceberg::TableChange change = others ? others(sequence) : iceberg::TableChange{};
    change.updates.emplace_back(table::replace_tombstones(before, after, sequence));
    return change;
  };
}

// No query reads these files, so they need no grace period. One that stays is an orphan.
void TombstoneKeeper::on_committed() {
  new_files_.clear();
  if (!unneeded_files_.empty()) std::ignore = table_.store->remove_all(std::exchange(unneeded_files_, {}));
}

void TombstoneKeeper::abandon() {
  for (const std::string& location : std::exchange(new_files_, {}))
    std::ignore = table_.store->remove(location);
}

}  // namespace calve::upsert
