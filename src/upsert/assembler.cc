#include "upsert/assembler.h"

#include <arrow/api.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/api_vector.h>

#include "base/text.h"
#include "base/units.h"
#include "decode/source_field.h"
#include "shape/columns.h"
#include "table/arrow_result.h"

namespace calve::upsert {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;

constexpr size_t fetched_bytes_max = 4_MiB;

bool is_plain(const Draft& draft) {
  return draft.values.kind == Image::Kind::change && draft.values == draft.record && draft.has_own_order;
}

// The cells, each of one of the columns, as one array.
Result<std::shared_ptr<arrow::Array>> gather(const auto& cells, int column) {
  std::map<const arrow::RecordBatch*, std::vector<int64_t>> rows_by_batch;
  for (const auto& [batch, row] : cells) rows_by_batch[batch].push_back(row);
  const auto take = [](const arrow::Array& values, const std::vector<int64_t>& rows) {
    return table::from_arrow(
        arrow::compute::Take(values, arrow::Int64Array(std::ssize(rows), arrow::Buffer::Wrap(rows))));
  };
  arrow::ArrayVector pieces;
  std::map<const arrow::RecordBatch*, int64_t> next_place;
  for (int64_t place = 0; const auto& [batch, rows] : rows_by_batch) {
    pieces.push_back(CALVE_TRY(take(*batch->column(column), rows)));
    next_place[batch] = std::exchange(place, place + std::ssize(rows));
  }
  if (pieces.size() == 1) return pieces[0];
  std::vector<int64_t> places;
  places.reserve(cells.size());
  for (const auto& [batch, row] : cells) places.push_back(next_place[batch]++);
  return take(*CALVE_TRY(table::from_arrow(arrow::Concatenate(pieces))), places);
}

}  // namespace

Assembler::Assembler(const catalog::Table& target, const KeyIndex& index, const Options& options,
                     const Placeholders& placeholders, ChangeGroup group, const Resolution& resolution)
    : target_(target),
      index_(index),
      options_(options),
      placeholders_(placeholders),
      group_(group),
      resolution_(resolution) {
  for (const auto [number, draft] : std::views::enumerate(resolution.drafts)) {
    if (draft.kind != IndexedFile::Kind::tombstones && !is_plain(draft))
      composites_.push_back(compose(number));
  }
  std::ranges::stable_sort(composites_, {}, [](const Composite& each) {
    return each.stored.empty() ? RowAddress{} : each.stored.back();
  });
}

Assembler::Composite Assembler::compose(int64_t draft) const {
  Composite composite{draft};
  for (std::vector open{resolution_.drafts[draft].values}; !open.empty();) {
    const Image image = open.back();
    open.pop_back();
    if (image.kind == Image::Kind::merged) {
      open.insert(open.end(),
                  {resolution_.merges[image.source].older, resolution_.merges[image.source].newer});
      continue;
    }
    composite.images.push_back(image);
    if (image.kind == Image::Kind::stored) composite.stored.push_back(image.address());
  }
  if (const Image record = resolution_.drafts[draft].record; record.kind == Image::Kind::stored)
    composite.stored.push_back(record.address());
  std::ranges::sort(composite.stored);
  return composite;
}

bool Assembler::reads_staged_rows() const {
  return std::ranges::any_of(composites_, [&](const Composite& composite) {
    return std::ranges::any_of(composite.stored,
                               [&](RowAddress row) { return index_.file_of(row).is_staged; });
  });
}

Result<> Assembler::run(IndexedFile::Kind kind, const Sink& sink) {
  CALVE_TRY(emit_plain(kind, sink));
  std::vector<Composite> due;
  std::ranges::copy_if(composites_, std::back_inserter(due),
                       [&](const Composite& each) { return resolution_.drafts[each.draft].kind == kind; });
  for (const Composite& composite : due) {
    for (const RowAddress row : composite.stored) ++fetched_[row].uses_left;
  }
  std::span waiting(due);
  return fetch([&](RowAddress through) {
    const auto is_ready = [&](const Composite& each) {
      return each.stored.empty() || each.stored.back() <= through;
    };
    const size_t count = std::ranges::partition_point(waiting, is_ready) - waiting.begin();
    return emit(std::exchange(waiting, waiting.subspan(count)).first(count), sink);
  });
}

Result<> Assembler::emit_plain(IndexedFile::Kind kind, const Sink& sink) const {
  constexpr int64_t unwanted = -1;
  std::vector<std::vector<int64_t>> labels;
  labels.reserve(group_.size());
  for (const auto& changes : group_) labels.emplace_back(changes->rows->num_rows(), unwanted);
  for (const auto [number, draft] : std::views::enumerate(resolution_.drafts)) {
    if (draft.kind == kind && is_plain(draft)) labels[draft.values.source][draft.values.position] = number;
  }
  for (auto [changes, of_batch] : std::views::zip(group_, labels)) {
    std::vector<int64_t> rows;
    for (const auto [row, label] : std::views::enumerate(of_batch)) {
      if (label != unwanted) rows.push_back(row);
    }
    if (rows.empty()) continue;
    const bool is_whole = std::erase(of_batch, unwanted) == 0;
    CALVE_TRY(sink(is_whole ? changes->rows : CALVE_TRY(table::take_rows(*changes->rows, rows)),
                   std::move(of_batch)));
  }
  return {};
}

Result<> Assembler::fetch(const std::function<Result<>(RowAddress through)>& on_progress) {
  std::map<uint32_t, iceberg::Positions> wanted;
  for (const RowAddress row : fetched_ | std::views::keys) wanted[row.file].add(row.position);
  std::optional<table::ScanReader> reader;
  size_t bytes = 0;
  for (auto& [file, positions] : wanted) {
    if (!reader) reader.emplace(table::Version::current(target_), target_.metadata->schema().fields);
    const table::FileTask task{.file = index_.file_of({file}).description,
                               .only_rows = std::make_shared<iceberg::Positions>(std::move(positions))};
    table::TaskRows rows = CALVE_TRY(reader->open(task));
    while (const auto read = CALVE_TRY(rows.next())) {
      RowAddress address{file};
      for (const auto [row, position] : std::views::enumerate(read->positions)) {
        address.position = static_cast<uint32_t>(position);
        Fetched& fetched = fetched_.at(address);
        fetched = {fetched.uses_left, read->batch, row};
      }
      bytes += table::memory_bytes_of(*read->batch);
      if (bytes < fetched_bytes_max) continue;
      CALVE_TRY(on_progress(address));
      bytes = 0;
    }
  }
  return on_progress({UINT32_MAX, UINT32_MAX});
}

Assembler::Cell Assembler::cell_of(Image image) const {
  if (image.kind == Image::Kind::change) return {group_[image.source]->rows.get(), image.position};
  const Fetched& fetched = fetched_.at(image.address());
  return {fetched.batch.get(), fetched.row};
}

Assembler::Cell Assembler::choose(const Composite& composite, int column) {
  const Cell newest = cell_of(composite.images[0]);
  if (composite.images.size() == 1 || !placeholders_.is_at(*newest.batch->column(column), newest.row))
    return newest;
  for (const Image image : composite.images | std::views::drop(1)) {
    const Cell cell = cell_of(image);
    // A large value is not null, so it is elsewhere: in the column's former name, say.
    if (cell.batch->column(column)->IsNull(cell.row)) break;
    if (!placeholders_.is_at(*cell.batch->column(column), cell.row)) return cell;
  }
  ++placeholders_left_;
  return newest;
}

Result<> Assembler::emit(std::span<const Composite> composites, const Sink& sink) {
  if (composites.empty()) return {};
  const auto schema = group_[0]->rows->schema();
  const int64_t count = std::ssize(composites);
  arrow::ArrayVector columns;
  std::vector<Cell> cells(count);
  for (const auto [column, field] : std::views::enumerate(target_.metadata->schema().fields)) {
    const auto index = static_cast<int>(column);
    const bool is_added = shape::is_added_column(field);
    if (is_added && field.name == shape::cdc_column) {
      const auto order_of = [&](int64_t row) { return resolution_.drafts[composites[row].draft].note.order; };
      columns.push_back(arrow::MakeArray(build_cdc_column(*schema->field(index), count, order_of)));
      continue;
    }
    const bool is_order = std::ranges::any_of(options_.order_by, [&](const std::string& name) {
      return (fold_case(name) + '.').starts_with(fold_case(field.name) + '.') ||
             fold_case(name).append(decode::remainder_suffix) == fold_case(field.name);
    });
    std::ranges::transform(composites, cells.begin(), [&](const Composite& each) {
      if (is_added) return cell_of(resolution_.drafts[each.draft].record);
      if (options_.mode == Mode::debezium) return choose(each, index);
      return cell_of(is_order ? each.images.front() : each.images.back());
    });
    columns.push_back(CALVE_TRY(gather(cells, index)));
  }
  for (const Composite& composite : composites) {
    for (const RowAddress row : composite.stored) {
      if (--fetched_.at(row).uses_left == 0) fetched_.erase(row);
    }
  }
  return sink(arrow::RecordBatch::Make(schema, count, std::move(columns)),
              composites | std::views::transform(&Composite::draft) | std::ranges::to<std::vector>());
}

}  // namespace calve::upsert
