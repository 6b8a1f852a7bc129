#include <algorithm>
#include <mutex>

#include "base/ranges.h"
#include "base/threads.h"
#include "files/byte_stream.h"
#include "files/table.h"

namespace calve::files {
namespace {

// What one thread has seen.
class Tally {
 public:
  explicit Tally(const Table& table) : table_(table) { widen(table.header.cells()); }

  Result<> add(const Block& block) {
    repeated_headers += CALVE_TRY(table_.read_rows(block, [this](const Row& row) { return add(row); }));
    return {};
  }

  void merge(const Tally& other) {
    widen(other.columns.size());
    for (size_t column = 0; column < other.columns.size(); ++column)
      columns[column].merge(other.columns[column]);
    rows += other.rows;
    repeated_headers += other.repeated_headers;
    last_place = std::max(last_place, other.last_place);
    total_place = std::max(total_place, other.total_place);
  }

  std::vector<Evidence> columns;
  int64_t rows = 0;
  int64_t repeated_headers = 0;
  int64_t last_place = 0;
  int64_t total_place = -1;  // Of the last row that calls itself a total.

 private:
  Result<> add(const Row& row) {
    if (row.cells.size() > columns.size()) widen(row.cells.size());
    const Options& options = *table_.options;
    for (size_t column = 0; column < row.cells.size(); ++column) {
      const Cell& cell = row.cells[column];
      if (cell.kind == Cell::Kind::uncomputed) [[unlikely]] {
        return fail(ErrorKind::invalid,
                    "{}: its formula was saved without a result; open the workbook in a spreadsheet program "
                    "and save it",
                    table_.grid->traits().locate(row.place, column));
      }
      if (columns[column].is_settled()) continue;
      const std::string_view value = cell.trimmed();
      if (!is_null_text(value, options)) columns[column].observe(value, cell.kind, row.place);
    }
    ++rows;
    last_place = row.place;
    if (equals_ignoring_case(row.cells[0].text.substr(0, 5), "total")) total_place = row.place;
    return {};
  }

  void widen(size_t size) {
    while (columns.size() < size)
      columns.emplace_back(known_type(table_.header.name(columns.size())), *table_.options);
  }

  [[nodiscard]] const iceberg::Type* known_type(const std::string& name) const {
    static const iceberg::Type text{iceberg::TypeId::string};
    const Options& options = *table_.options;
    if (const auto known = options.known_types.find(name); known != options.known_types.end())
      return &known->second;
    const auto is_meant = [&](const std::string& given) {
      return given == "*" || column_name(given) == name;
    };
    return std::ranges::any_of(options.text_columns, is_meant) ? &text : nullptr;
  }

  const Table& table_;
};

// Hands out a table's blocks in order, until one fails. Thread-safe.
class BlockDealer {
 public:
  explicit BlockDealer(BlockStream& blocks) : blocks_(blocks) {}

  void work(Tally& tally, const std::function<void(double)>& on_progress) {
    std::unique_lock lock(mutex_);
    while (outcome_) {
      const size_t number = dealt_++;
      const auto block = blocks_.next();
      if (!block) record_failure(number, block.error());
      if (!block || !*block) return;
      lock.unlock();
      const Result<> added = tally.add(**block);
      if (on_progress) on_progress((*block)->progress);
      lock.lock();
      if (!added) record_failure(number, added.error());
    }
  }

  // Once all work has ended.
  [[nodiscard]] const Result<>& outcome() const { return outcome_; }

 private:
  void record_failure(size_t number, const Error& error) {
    if (!outcome_ && failed_ < number) return;
    failed_ = number;
    outcome_ = std::unexpected(error);
  }

  BlockStream& blocks_;
  std::mutex mutex_;
  size_t dealt_ = 0;
  size_t failed_ = 0;
  Result<> outcome_;
};

}  // namespace

Result<Findings> scan(const Table& table, const std::function<void(double)>& on_progress) {
  const Options& options = *table.options;
  const Grid::Traits& traits = table.grid->traits();
  const auto blocks = CALVE_TRY(table.open(table.header.cells()));
  // Each thread may hold a block with the largest record in it.
  const size_t threads =
      std::min({options.threads, options.memory_bytes / (piece_bytes + options.record_bytes_max),
                static_cast<size_t>(traits.bytes) / 64_KiB});
  std::vector<Tally> tallies(std::max<size_t>(threads, 1), Tally(table));
  BlockDealer dealer(*blocks);
  {
    std::vector<std::jthread> helpers;
    for (size_t i = 1; i < tallies.size(); ++i)
      helpers.push_back(try_thread([&, i] { dealer.work(tallies[i], {}); }));
    dealer.work(tallies[0], on_progress);
  }
  CALVE_TRY(dealer.outcome());
  Tally& all = tallies[0];
  for (const Tally& other : std::span(tallies).subspan(1)) all.merge(other);

  Findings findings{std::move(all.columns), all.rows, table.notes};
  add_all(findings.notes, blocks->notes());
  add_all(findings.notes, table.header.notes());
  if (all.repeated_headers > 0) {
    findings.notes.push_back(
        fmt::format("passed over {} of the header", format_count(all.repeated_headers, "repeat")));
  }
  if (all.total_place == all.last_place) {
    findings.notes.push_back(fmt::format("{} {} looks like a total, and is loaded like any other",
                                         traits.place_word(), all.last_place));
  }
  return findings;
}

}  // namespace calve::files
