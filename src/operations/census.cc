#include "operations/census.h"

#include <arrow/api.h>

#include "base/text.h"
#include "ingest/continuity.h"
#include "ingest/dead_letters.h"
#include "ingest/departure.h"
#include "operations/receipt.h"
#include "shape/columns.h"
#include "table/parquet_reader.h"
#include "table/scan_cursor.h"

namespace calve::operations {
namespace {

constexpr size_t described_runs_max = 5;
constexpr size_t described_partitions_max = 3;
constexpr int censuses_max = 20;

std::vector<iceberg::Field> origin_fields(const catalog::Table& table) {
  return columns_named(*table.metadata, {std::string(shape::kafka_column)});
}

bool is_ahead(const table::Progress& progress, const LetterId& id) {
  return id.offset >= progress.position(ingest::source_of(id.partition.topic), id.partition.index).next;
}

Result<> count_rows(catalog::Catalog& catalog, Census& census) {
  // A retry of a route's letters gives a table rows beyond its own offsets.
  table::Progress reached = census.progress;
  if (const auto departure = CALVE_TRY(ingest::Departure::if_it_left(census.table, catalog)))
    ingest::rise_to_floor(departure->floor, reached.sources);
  return scan_rows(census.table, origin_fields(census.table), [&](const Batch& rows) {
    for (const LetterId& id : letter_ids(*rows)) {
      if (id.is_pushed()) {
        ++census.pushed_rows;
      } else if (id.offset < 0 || !reached.sources.contains(ingest::source_of(id.partition.topic))) {
        ++census.foreign_rows;
      } else {
        ++census.kafka_rows;
        if (!census.rows.add(id.partition, id.offset)) census.repeated.add(id.partition, id.offset);
        if (is_ahead(reached, id)) census.ahead.add(id.partition, id.offset);
      }
    }
    return true;
  });
}

// `letters` is no older than the census's table, and has lost none to a retry since.
Result<> count_letters(const catalog::Table& letters, Census& census) {
  CALVE_TRY(ingest::check_is_dead_letter_table(letters));
  const std::optional<Receipt> receipt = CALVE_TRY(read_receipt(*census.table.metadata));
  const auto count = [&](const Batch& rows) {
    for (const LetterId& id : letter_ids(*rows)) {
      if (receipt && receipt->letters.contains(id)) continue;
      if (id.is_pushed()) {
        ++census.pushed_letters;
      } else if (is_ahead(census.progress, id) || !census.letters.add(id.partition, id.offset)) {
        ++census.surplus_letters;
      }
    }
    return true;
  };
  const table::Progress own = CALVE_TRY(table::read_or_recover_progress(letters));
  const int64_t drained = own.position(table::dead_letters_source(census.table.metadata->uuid), 0).next;
  if (drained >= census.progress.rebuild_sequence) {
    census.removed_letters = own.removals;
    CALVE_TRY(scan_rows(letters, origin_fields(letters), count));
  }
  for (const table::DeadLetterFile& file : census.progress.dead_letters) {
    if (file.sequence <= drained) continue;
    const iceberg::DataFile description{
        .location = file.location, .record_count = file.record_count, .size_bytes = file.size_bytes};
    std::atomic<int64_t> bytes_read = 0;
    const auto reader = CALVE_TRY(table::ParquetReader::open(
        *letters.store, description, origin_fields(letters), {}, std::nullopt, bytes_read));
    while (const auto slice = CALVE_TRY(reader->next())) count(slice->batch);
  }
  return {};
}

}  // namespace

bool OffsetSet::contains(const kafka::Partition& partition, int64_t offset) const {
  const auto found = offsets_.find(partition);
  return found != offsets_.end() && found->second.contains(static_cast<uint64_t>(offset));
}

std::optional<int64_t> OffsetSet::first_in(const kafka::Partition& partition) const {
  const auto found = offsets_.find(partition);
  if (found == offsets_.end()) return std::nullopt;
  return static_cast<int64_t>(found->second.minimum());
}

int64_t OffsetSet::size() const {
  uint64_t count = 0;
  for (const auto& offsets : offsets_ | std::views::values) count += offsets.cardinality();
  return static_cast<int64_t>(count);
}

OffsetSet OffsetSet::shared_with(const OffsetSet& other) const {
  OffsetSet shared;
  for (const auto& [partition, offsets] : offsets_) {
    if (!other.offsets_.contains(partition)) continue;
    if (auto both = offsets & other.offsets_.at(partition); !both.isEmpty())
      shared.offsets_[partition] = std::move(both);
  }
  return shared;
}

std::string OffsetSet::describe() const {
  std::vector<std::string> parts;
  for (const auto& [partition, offsets] : offsets_ | std::views::take(described_partitions_max)) {
    std::vector<std::string> runs;
    auto offset = offsets.begin();
    while (offset != offsets.end() && runs.size() < described_runs_max) {
      const uint64_t first = *offset;
      uint64_t last = first;
      for (++offset; offset != offsets.end() && *offset == last + 1; ++offset) ++last;
      runs.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
    }
    if (offset != offsets.end()) runs.emplace_back("…");
    parts.push_back(fmt::format("offset{} {} of {}", offsets.cardinality() == 1 ? "" : "s",
                                fmt::join(runs, ", "), printable(format_as(partition))));
  }
  if (offsets_.size() > described_partitions_max) parts.emplace_back("…");
  return fmt::to_string(fmt::join(parts, "; "));
}

Result<OffsetSet> rows_ahead_of(const table::Progress& progress, const table::Version& version) {
  OffsetSet ahead;
  const std::vector<iceberg::Field> fields = origin_fields(version.table);
  if (fields.empty()) return ahead;
  const auto cursor = CALVE_TRY(table::ScanCursor::open(version, fields));
  while (const auto read = CALVE_TRY(cursor->next())) {
    for (const LetterId& id : letter_ids(*read->batch)) {
      const auto source = progress.sources.find(ingest::source_of(id.partition.topic));
      const bool is_listed =
          source != progress.sources.end() && source->second.partitions.contains(id.partition.index);
      if (is_listed && is_ahead(progress, id)) ahead.add(id.partition, id.offset);
    }
  }
  return ahead;
}

Result<Census> Census::take(catalog::Catalog& catalog, const catalog::TableName& name) {
  for (int attempts = 0; attempts < censuses_max; ++attempts) {
    Census census{CALVE_TRY(catalog.load(name))};
    census.progress = CALVE_TRY(table::read_progress(*census.table.metadata));
    if (origin_fields(census.table).empty()) {
      return fail(ErrorKind::invalid,
                  "it has no column _kafka, so its rows do not say which records they are");
    }
    const Result<catalog::Table> letters = catalog.load(ingest::dead_letter_table(name));
    if (!letters && letters.error().kind != ErrorKind::not_found) return std::unexpected(letters.error());
    const table::Progress since = CALVE_TRY(table::read_progress(*CALVE_TRY(catalog.load(name)).metadata));
    if (since.position(retries_source, 0) != census.progress.position(retries_source, 0) ||
        since.rebuild_sequence != census.progress.rebuild_sequence)
      continue;
    CALVE_TRY(count_rows(catalog, census));
    if (letters) CALVE_TRY(count_letters(*letters, census));
    return census;
  }
  return fail(ErrorKind::conflict, "its dead letters are being retried; try again once that is over");
}

}  // namespace calve::operations
