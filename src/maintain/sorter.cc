#include "maintain/sorter.h"

#include <algorithm>
#include <bit>

#include <arrow/api.h>
#include <arrow/array/concatenate.h>

#include "maintain/chore.h"
#include "table/arrow_result.h"

namespace calve::maintain {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;

constexpr size_t merged_runs_max = 64;
// Well below the 2 GiB that one array of strings can hold.
constexpr size_t run_bytes_max = size_t{1} << 30;

const arrow::BinaryArray& keys_of(const arrow::RecordBatch& batch) {
  return static_cast<const arrow::BinaryArray&>(*batch.columns().back());
}

// Frees each column's pieces as it goes, so the rows are never held twice.
Result<Batch> join(table::Batches batches) {
  if (batches.size() == 1) return batches[0];
  const auto schema = batches[0]->schema();
  std::vector<arrow::ArrayVector> pieces(schema->num_fields());
  for (const Batch& batch : std::exchange(batches, {})) {
    for (int index = 0; index < batch->num_columns(); ++index) pieces[index].push_back(batch->column(index));
  }
  arrow::ArrayVector columns;
  for (arrow::ArrayVector& column : pieces) {
    columns.push_back(CALVE_TRY(table::from_arrow(arrow::Concatenate(std::exchange(column, {})))));
  }
  const int64_t rows = columns[0]->length();
  return arrow::RecordBatch::Make(schema, rows, std::move(columns));
}

// Rows with equal keys stay in their order.
std::vector<int64_t> order_of(const arrow::BinaryArray& keys) {
  // The start of a key settles most comparisons without a look at the array.
  struct Entry {
    std::array<uint64_t, 2> start;
    int64_t row;
  };
  std::vector<Entry> entries(keys.length());
  for (int64_t row = 0; row < keys.length(); ++row) {
    std::array<uint64_t, 2> words{};
    keys.GetView(row).copy(reinterpret_cast<char*>(words.data()), sizeof words);
    entries[row] = {{std::byteswap(words[0]), std::byteswap(words[1])}, row};
  }
  std::ranges::sort(entries, [&](const Entry& left, const Entry& right) {
    if (left.start != right.start) return left.start < right.start;
    return std::pair(keys.GetView(left.row), left.row) < std::pair(keys.GetView(right.row), right.row);
  });
  return entries | std::views::transform(&Entry::row) | std::ranges::to<std::vector>();
}

Result<> sort_in_memory(table::Batches batches, int64_t chunk_rows, const Sorter::Sink& sink) {
  if (batches.empty()) return {};
  const Batch rows = CALVE_TRY(join(std::move(batches)));
  const std::vector<int64_t> order = order_of(keys_of(*rows));
  for (const auto chunk : std::views::chunk(std::span(order), chunk_rows)) {
    CALVE_TRY(sink(CALVE_TRY(table::take_rows(*rows, chunk))));
  }
  return {};
}

// The next rows of one run.
class Window {
 public:
  explicit Window(SpillFile run) : run_(std::move(run)) {}

  Result<> fill(int64_t rows) {
    while (!has_ended_ && rows_ < rows) {
      Batch batch = CALVE_TRY(run_.read());
      has_ended_ = batch == nullptr;
      if (has_ended_) break;
      rows_ += batch->num_rows();
      batches_.push_back(std::move(batch));
    }
    return {};
  }

  // No row that is still on disk comes before this key. Nothing if there is no such row.
  [[nodiscard]] std::optional<std::string_view> horizon() const {
    if (has_ended_) return std::nullopt;
    return keys_of(*batches_.back()).GetView(batches_.back()->num_rows() - 1);
  }

  void take_through(const std::optional<std::string>& key, table::Batches& into) {
    for (; !batches_.empty(); batches_.pop_front()) {
      Batch& batch = batches_.front();
      const auto rows = std::views::iota(int64_t{0}, batch->num_rows());
      const auto is_taken = [&](int64_t row) { return !key || keys_of(*batch).GetView(row) <= *key; };
      const int64_t count = std::ranges::partition_point(rows, is_taken) - rows.begin();
      rows_ -= count;
      if (count == 0) return;
      if (count < batch->num_rows()) {
        into.push_back(std::exchange(batch, batch->Slice(count))->Slice(0, count));
        return;
      }
      into.push_back(std::move(batch));
    }
  }

 private:
  SpillFile run_;
  std::deque<Batch> batches_;
  int64_t rows_ = 0;
  bool has_ended_ = false;
};

}  // namespace

// A merge holds up to two chunks of each run and a copy of them, and leaves half the memory to its sink.
int64_t Sorter::chunk_rows() const {
  constexpr size_t rows_min = 16;
  return static_cast<int64_t>(
      std::max(memory_bytes_ / (6 * merged_runs_max) * total_rows_ / total_bytes_, rows_min));
}

Result<> Sorter::add(const Batch& batch) {
  if (batch->num_rows() == 0) return {};
  if (!schema_) {
    schema_ = CALVE_TRY(table::from_arrow(
        batch->schema()->AddField(batch->num_columns(), arrow::field("", arrow::binary()))));
  }
  arrow::ArrayVector columns = batch->columns();
  columns.push_back(CALVE_TRY(keys_.of(*batch)));
  const size_t bytes = table::memory_bytes_of(*held_.emplace_back(
                           arrow::RecordBatch::Make(schema_, batch->num_rows(), std::move(columns)))) +
                       (4 * sizeof(int64_t) * batch->num_rows());
  held_bytes_ += bytes;
  total_bytes_ += bytes;
  total_rows_ += batch->num_rows();
  return held_bytes_ < std::min(memory_bytes_ * 2 / 3, run_bytes_max) ? Result<>() : spill();
}

Result<> Sorter::spill() {
  if (held_.empty()) return {};
  held_bytes_ = 0;
  SpillFile& run = runs_.emplace_back(CALVE_TRY(SpillFile::create(schema_)));
  return sort_in_memory(std::exchange(held_, {}), chunk_rows(),
                        [&](const Batch& rows) { return run.write(*rows); });
}

// Each step takes from every run the rows that nothing on disk can precede, and sorts those. That moves rows
// a column at a time, where a heap would move them one by one.
Result<> Sorter::merge(size_t count, const Sink& sink) {
  std::vector<Window> windows;
  for (; windows.size() < count; runs_.pop_front()) windows.emplace_back(std::move(runs_.front()));
  while (true) {
    CALVE_TRY(check_running(stop_));
    std::optional<std::string> horizon;
    for (Window& window : windows) {
      CALVE_TRY(window.fill(chunk_rows()));
      if (const auto own = window.horizon(); own && (!horizon || *own < *horizon)) horizon = *own;
    }
    table::Batches ready;
    for (Window& window : windows) window.take_through(horizon, ready);
    CALVE_TRY(sort_in_memory(std::move(ready), chunk_rows() * 8, sink));
    if (!horizon) return {};
  }
}

Result<> Sorter::finish(const Sink& sink) {
  if (total_rows_ == 0) return {};
  const Sink without_key = [&](const Batch& rows) -> Result<> {
    return sink(CALVE_TRY(table::from_arrow(rows->RemoveColumn(rows->num_columns() - 1))));
  };
  if (runs_.empty()) return sort_in_memory(std::exchange(held_, {}), chunk_rows() * 8, without_key);
  CALVE_TRY(spill());
  while (runs_.size() > merged_runs_max) {
    SpillFile longer = CALVE_TRY(SpillFile::create(schema_));
    CALVE_TRY(merge(std::min(merged_runs_max, runs_.size() - merged_runs_max + 1),
                    [&](const Batch& rows) -> Result<> {
                      for (int64_t first = 0; first < rows->num_rows(); first += chunk_rows()) {
                        CALVE_TRY(longer.write(*rows->Slice(first, chunk_rows())));
                      }
                      return {};
                    }));
    runs_.push_back(std::move(longer));
  }
  return merge(runs_.size(), without_key);
}

}  // namespace calve::maintain
