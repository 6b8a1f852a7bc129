#pragma once

#include <functional>
#include <map>

#include "table/scan_reader.h"
#include "upsert/drafts.h"

namespace calve::upsert {

// Makes the rows that drafts describe. Nearly all are changes as they came; the rest take some values from
// other rows, which it reads from the table's files a few megabytes at a time. For one use.
class Assembler {
 public:
  // `labels` are the indexes of the rows' drafts.
  using Sink = std::function<Result<>(std::shared_ptr<arrow::RecordBatch> rows, std::vector<int64_t> labels)>;

  // `target` has the schema of the group's rows. The arguments must outlive this.
  Assembler(const catalog::Table& target, const KeyIndex& index, const Options& options,
            const Placeholders& placeholders, ChangeGroup group, const Resolution& resolution);

  // Whether it will read rows that are staged, whose files must then be closed first.
  [[nodiscard]] bool reads_staged_rows() const;
  // For the drafts of this kind, in no order.
  Result<> run(IndexedFile::Kind kind, const Sink& sink);
  // Those for which no row had a value.
  [[nodiscard]] int64_t placeholders_left() const { return placeholders_left_; }

 private:
  // A draft that is more than one change.
  struct Composite {
    int64_t draft;
    std::vector<Image> images;       // Newest first, and none of them merged.
    std::vector<RowAddress> stored;  // What it needs read, in order.
  };
  struct Cell {
    const arrow::RecordBatch* batch;
    int64_t row;
    auto operator<=>(const Cell&) const = default;
  };
  struct Fetched {
    int uses_left = 0;
    std::shared_ptr<arrow::RecordBatch> batch;
    int64_t row = 0;
  };

  [[nodiscard]] Composite compose(int64_t draft) const;
  Result<> emit_plain(IndexedFile::Kind kind, const Sink& sink) const;
  Result<> fetch(const std::function<Result<>(RowAddress through)>& on_progress);
  Result<> emit(std::span<const Composite> composites, const Sink& sink);
  [[nodiscard]] Cell cell_of(Image image) const;
  Cell choose(const Composite& composite, int column);

  const catalog::Table& target_;
  const KeyIndex& index_;
  const Options& options_;
  const Placeholders& placeholders_;
  ChangeGroup group_;
  const Resolution& resolution_;
  std::vector<Composite> composites_;  // By the last row that each needs.
  std::map<RowAddress, Fetched> fetched_;
  int64_t placeholders_left_ = 0;
};

}  // namespace calve::upsert
