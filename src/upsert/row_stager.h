#pragma once

#include <optional>

#include "table/data_writer.h"
#include "upsert/key_index.h"

namespace calve::upsert {

// Writes the rows of one commit, and tells the index where each has gone. Not thread-safe.
class RowStager {
 public:
  // `index` must outlive it.
  RowStager(KeyIndex& index, Environment environment) : index_(index), environment_(environment) {}

  // For the rows that follow. They have the table's schema and, with `keeps_row_ids`, get those of their
  // notes.
  Result<> use(std::shared_ptr<const catalog::Table> target, bool keeps_row_ids);
  // Each row's label is the index of its note, which must last until the next flush().
  void add(const arrow::RecordBatch& rows, std::vector<int64_t> labels,
           const std::function<const Note&(int64_t label)>& note_of);
  Result<> flush();
  // Makes the rows so far durable, and readable.
  Result<> close_files();

  // Those that are closed.
  [[nodiscard]] const std::vector<iceberg::DataFile>& files() const { return files_; }
  void forget_files() { files_.clear(); }
  [[nodiscard]] size_t memory_bytes() const;

 private:
  Result<> index_rows(const iceberg::DataFile& file, std::span<const int64_t> labels);

  KeyIndex& index_;
  Environment environment_;
  std::shared_ptr<const catalog::Table> target_;
  bool keeps_row_ids_ = false;
  std::optional<table::DataWriter> writer_;
  table::Batches waiting_;
  std::vector<const Note*> waiting_notes_;
  std::vector<iceberg::DataFile> files_;
};

}  // namespace calve::upsert
