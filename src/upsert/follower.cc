#include "upsert/follower.h"

#include <arrow/api.h>

#include "table/lineage.h"
#include "upsert/signature.h"

namespace calve::upsert {
namespace {

using iceberg::Positions;
using table::LiveFile;

constexpr const char* time_column = "_kafka.timestamp";
// Partitions are read in turns, and one may be far behind another.
constexpr Duration unneeded_after = 1min;

// `times` are sorted.
bool may_be_near(const iceberg::DataFile& file, std::span<const int64_t> times, Duration window) {
  if (file.metrics.empty() || file.metrics[0].null_count != 0) return true;
  const auto bound = [](const std::optional<std::string>& bytes) -> std::optional<iceberg::Int128> {
    const auto value = iceberg::from_bound(bytes.value_or(""), {iceberg::TypeId::timestamptz});
    return value ? std::optional(std::get<int64_t>(*value)) : std::nullopt;
  };
  const auto lowest = bound(file.metrics[0].lower_bound);
  const auto highest = bound(file.metrics[0].upper_bound);
  if (!lowest || !highest) return true;
  const auto first =
      std::ranges::partition_point(times, [&](int64_t time) { return time < *lowest - window.count(); });
  return first != times.end() && *first <= *highest + window.count();
}

}  // namespace

Result<> Follower::follow(const catalog::Table& table) {
  table_ = table;
  const iceberg::Field* times = options_.dedupe_window ? table.metadata->schema().find(time_column) : nullptr;
  if (times != nullptr) inventory_.keep_metrics_of({times->id});
  CALVE_TRY(inventory_.refresh(table));
  const bool has_news = inventory_.snapshot_id() != reflected_;
  reflected_.reset();

  std::set<const IndexedFile*> gone;
  for (IndexedFile* file : index_.files()) {
    if (file->is_staged || file->kind != IndexedFile::Kind::rows) continue;
    const std::string& location = file->description.location;
    const LiveFile entry = inventory_.find(location);
    const bool is_needed =
        !options_.dedupe_window ||
        clock_.uptime() - last_needed_.try_emplace(location, clock_.uptime()).first->second < unneeded_after;
    if (entry == nullptr || !is_needed ||
        (has_news && !KeyIndex::set_deleted(*file, CALVE_TRY(deleted_rows(entry))))) {
      gone.insert(file);
      continue;
    }
    file->description.first_row_id = entry->file.first_row_id;
    file->rank = entry->data_sequence_number;
  }
  index_.drop_files([&](const IndexedFile& file) { return gone.contains(&file); });
  const auto is_dropped = [&](const auto& entry) { return index_.file_at(entry.first) == nullptr; };
  std::erase_if(equality_deletes_, is_dropped);
  std::erase_if(last_needed_, is_dropped);

  if (!options_.dedupe_window) CALVE_TRY(load(inventory_.data_files()));
  CALVE_TRY(index_.tidy());
  reflected_ = inventory_.snapshot_id();
  return {};
}

Result<> Follower::cover(std::vector<int64_t> times) {
  std::ranges::sort(times);
  table::LiveFiles near;
  for (const LiveFile entry : inventory_.data_files()) {
    if (!may_be_near(entry->file, times, *options_.dedupe_window)) continue;
    near.push_back(entry);
    last_needed_[entry->file.location] = clock_.uptime();
  }
  return load(near);
}

Result<Positions> Follower::deleted_rows(LiveFile entry) {
  Positions rows = CALVE_TRY(inventory_.deleted_rows(entry));
  table::FileTask task{entry->file};
  std::vector<std::string> files;
  for (const LiveFile deletes : inventory_.deletes_of(entry)) {
    if (!table::is_by_equality(deletes->file)) continue;
    CALVE_TRY(table::check_readable(deletes->file));
    task.deletes.push_back(std::make_shared<const iceberg::DataFile>(deletes->file));
    files.push_back(deletes->file.location);
  }
  if (files.empty()) return rows;

  std::ranges::sort(files);
  EqualityDeletes& known = equality_deletes_[entry->file.location];
  if (known.files != files) {
    Positions live;
    table::ScanReader scan(table::Version::current(table_), {});
    table::TaskRows read = CALVE_TRY(scan.open(task));
    while (const auto next = CALVE_TRY(read.next()))
      live.addMany(next->positions.size(), reinterpret_cast<const uint64_t*>(next->positions.data()));
    known = {std::move(files), table::all_rows_of(entry->file) - live};
  }
  return rows | known.rows;
}

Result<> Follower::load(std::span<const LiveFile> entries) {
  const auto is_new = [&](LiveFile entry) { return index_.file_at(entry->file.location) == nullptr; };
  if (std::ranges::none_of(entries, is_new)) return {};
  std::vector<iceberg::Field> fields =
      CALVE_TRY(RowKeys::columns_needed(table_.metadata->schema(), options_, purpose_ == Purpose::retry));
  const RowKeys keys = CALVE_TRY(RowKeys::of(fields, options_));
  if (options_.is_mirror() && table_.metadata->is_version_3()) fields.push_back(table::row_id_field());
  table::ScanReader scan(table::Version::current(table_), std::move(fields));
  has_staged_ = options_.is_mirror() && std::ranges::any_of(index_.files(), &IndexedFile::is_staged);

  for (const LiveFile entry : entries) {
    if (!is_new(entry)) continue;
    IndexedFile& file = index_.add_file(entry->file, IndexedFile::Kind::rows);
    const Result<> loaded = load(entry, file, scan, keys);
    if (!loaded) index_.drop_files([&](const IndexedFile& each) { return &each == &file; });
    CALVE_TRY(loaded);
  }
  return {};
}

Result<> Follower::load(LiveFile entry, IndexedFile& file, table::ScanReader& scan, const RowKeys& keys) {
  CALVE_TRY(table::check_readable(entry->file));
  file.rank = entry->data_sequence_number;
  file.deleted = CALVE_TRY(deleted_rows(entry));
  table::FileTask task{entry->file};
  task.file.first_row_id.reset();  // Only the ids that it stores need notes.
  table::TaskRows rows = CALVE_TRY(scan.open(task));
  while (const auto read = CALVE_TRY(rows.next())) {
    const int64_t count = read->batch->num_rows();
    const RowKeys::Reader reader = CALVE_TRY(keys.read(*read->batch));
    std::vector<bool> is_deleted(count);
    for (const int64_t row : table::indexes_within(file.deleted, read->positions[0], count))
      is_deleted[row] = true;

    ByteStrings parts;
    bool lacks_a_key = false;
    for (int64_t row = 0; row < count; ++row) {
      if (!is_deleted[row] && !reader.append_key(row, parts.open())) {
        parts.discard();
        lacks_a_key = true;
      }
      parts.close();
      if (is_deleted[row] || !reader.append_order(row, parts.open())) parts.discard();
      parts.close();
      if (const auto place = purpose_ == Purpose::retry ? reader.place(row) : std::nullopt)
        place->append_to(parts.open());
      parts.close();
    }
    if (lacks_a_key) CALVE_TRY(check_key_was_not_replaced(*table_.metadata, options_));
    const auto ids = std::static_pointer_cast<arrow::Int64Array>(
        options_.is_mirror() && table_.metadata->is_version_3() ? read->batch->columns().back() : nullptr);
    std::vector<Note> notes(count);
    for (const auto [row, note] : std::views::enumerate(notes)) {
      note = {parts[3 * row], parts[3 * row + 1], parts[3 * row + 2],
              ids && ids->IsValid(row) ? ids->Value(row) : -1, reader.inherits_order(row)};
    }
    CALVE_TRY(index_.add_rows(file, notes));
    if (has_staged_) CALVE_TRY(retire_replaced(file, notes));
  }
  return {};
}

// `notes` are those of the file's latest rows. Every staged change has left a live row or tombstone with its
// key.
Result<> Follower::retire_replaced(IndexedFile& file, std::span<const Note> notes) {
  const auto keys = notes | std::views::transform(&Note::key) | std::ranges::to<std::vector>();
  const size_t first = file.is_live.size() - notes.size();
  std::vector<RowAddress> replaced;
  const auto note_replaced = [&](size_t key, RowAddress, const Note&) {
    replaced.push_back({file.number, static_cast<uint32_t>(first + key)});
  };
  CALVE_TRY(index_.find(keys, note_replaced, KeyIndex::Among::staged));
  index_.retire(std::move(replaced));
  return {};
}

void Follower::on_committed(iceberg::SnapshotId snapshot) {
  for (IndexedFile* file : index_.files()) {
    file->is_staged = false;
    file->deleted |= std::exchange(file->retired, {});
  }
  // Rows are only added to a table that removes duplicates, so its commits go on top of any others.
  reflected_ = options_.dedupe_window ? std::nullopt : std::optional(snapshot);
}

}  // namespace calve::upsert
