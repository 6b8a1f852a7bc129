#include "upsert/row_stager.h"

#include <arrow/api.h>

#include "decode/column.h"
#include "table/arrow_schema.h"
#include "table/lineage.h"

namespace calve::upsert {

Result<> RowStager::use(std::shared_ptr<const catalog::Table> target, bool keeps_row_ids) {
  if (target != target_ || keeps_row_ids != keeps_row_ids_) CALVE_TRY(close_files());
  target_ = std::move(target);
  keeps_row_ids_ = keeps_row_ids;
  return {};
}

void RowStager::add(const arrow::RecordBatch& rows, std::vector<int64_t> labels,
                    const std::function<const Note&(int64_t label)>& note_of) {
  const size_t first = waiting_notes_.size();
  for (int64_t& label : labels) {
    waiting_notes_.push_back(&note_of(label));
    label = std::ssize(waiting_notes_) - 1;
  }
  if (!keeps_row_ids_) {
    waiting_.push_back(table::with_labels(rows, std::move(labels)));
    return;
  }
  const auto field = table::to_arrow(table::row_id_field());
  decode::Column ids(*field);
  for (const auto [row, note] : std::views::enumerate(std::span(waiting_notes_).subspan(first))) {
    if (note->row_id >= 0) ids.set(row, note->row_id);
  }
  const auto with_ids =
      rows.AddColumn(rows.num_columns(), field, arrow::MakeArray(ids.finish(rows.num_rows())));
  waiting_.push_back(table::with_labels(**with_ids, std::move(labels)));
}

Result<> RowStager::flush() {
  if (waiting_.empty()) return {};
  if (!writer_) {
    table::DataWriter::Extras extras{.witness = std::bind_front(&RowStager::index_rows, this)};
    if (keeps_row_ids_) extras.fields.push_back(table::row_id_field());
    writer_.emplace(*target_, target_->metadata->default_spec_id, environment_.clock, environment_.random,
                    std::move(extras));
  }
  const Result<> written = writer_->write(std::exchange(waiting_, {}));
  waiting_notes_.clear();
  return written;
}

Result<> RowStager::index_rows(const iceberg::DataFile& file, std::span<const int64_t> labels) {
  IndexedFile* indexed = index_.file_at(file.location);
  if (indexed == nullptr) {
    indexed = &index_.add_file(file, IndexedFile::Kind::rows);
    indexed->is_staged = true;
    indexed->rank = std::numeric_limits<int64_t>::max();
  }
  std::vector<Note> notes;
  notes.reserve(labels.size());
  for (const int64_t label : labels) notes.push_back(*waiting_notes_[label]);
  return index_.add_rows(*indexed, notes);
}

Result<> RowStager::close_files() {
  CALVE_TRY(flush());
  if (!writer_) return {};
  for (iceberg::DataFile& file : CALVE_TRY(writer_->close())) {
    iceberg::DataFile& description = index_.file_at(file.location)->description;
    description.record_count = file.record_count;
    description.size_bytes = file.size_bytes;
    files_.push_back(std::move(file));
  }
  writer_.reset();
  return {};
}

size_t RowStager::memory_bytes() const {
  constexpr size_t bytes_per_column = sizeof(iceberg::ColumnMetrics) + 32;
  size_t bytes = writer_ ? writer_->memory_bytes() : 0;
  for (const iceberg::DataFile& file : files_) bytes += file.metrics.size() * bytes_per_column;
  return bytes;
}

}  // namespace calve::upsert
