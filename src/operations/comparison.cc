#include "operations/comparison.h"

#include <unordered_map>

#include <arrow/api.h>

#include "catalog/draft_catalog.h"
#include "ingest/fitter.h"
#include "operations/migrated_columns.h"
#include "operations/row_hashes.h"
#include "table/columns.h"
#include "table/conform.h"
#include "upsert/precedence.h"

namespace calve::operations {
namespace {

using Act = upsert::Change::Act;

constexpr int64_t balance_slots_max = 4'000'000;
constexpr size_t followed_keys_max = 1'000'000;
constexpr size_t compared_chunk_bytes = 2_MiB;

// For each stretch of offsets, the hashes of the table's rows less those of the records' rows. Order does not
// matter to a sum, so neither side is sorted or kept.
class Balance {
 public:
  explicit Balance(const ingest::OffsetRanges& ranges) {
    int64_t total = 0;
    for (const auto& [begin, end] : ranges | std::views::values) total += end - begin;
    width_ = total / balance_slots_max + 1;
    for (const auto& [partition, range] : ranges) {
      const auto slots = static_cast<size_t>((range.end - range.begin + width_ - 1) / width_);
      stretches_[partition] = {range, std::vector<uint64_t>(slots), std::vector<bool>(slots)};
    }
  }

  [[nodiscard]] bool is_exact() const { return width_ == 1; }

  // Nothing: what the table should have there cannot be told.
  void add(const kafka::Partition& partition, int64_t offset, std::optional<uint64_t> hash) {
    const auto found = stretches_.find(partition);
    if (found == stretches_.end()) return;
    auto& [range, sums, is_unknown] = found->second;
    if (offset < range.begin || offset >= range.end) return;
    const auto slot = static_cast<size_t>((offset - range.begin) / width_);
    sums[slot] += hash.value_or(0);
    if (!hash) is_unknown[slot] = true;
  }

  [[nodiscard]] OffsetSet unbalanced() const {
    OffsetSet offsets;
    for (const auto& [partition, stretch] : stretches_) {
      for (int64_t offset = stretch.range.begin; offset < stretch.range.end; ++offset) {
        const auto slot = static_cast<size_t>((offset - stretch.range.begin) / width_);
        if (stretch.sums[slot] != 0 && !stretch.is_unknown[slot]) offsets.add(partition, offset);
      }
    }
    return offsets;
  }

 private:
  struct Stretch {
    ingest::OffsetRange range;
    std::vector<uint64_t> sums;
    std::vector<bool> is_unknown;
  };
  std::map<kafka::Partition, Stretch> stretches_;
  int64_t width_ = 1;
};

// Follows a mirror's keys through the log.
class KeyTrails {
 public:
  explicit KeyTrails(upsert::Mode mode) : mode_(mode) {}

  void add(const upsert::Note& change, const kafka::Partition& partition, int64_t offset, Act act,
           bool has_row, OffsetSet& outdated) {
    const bool is_put = act == Act::put;
    const size_t hash = std::hash<std::string_view>{}(change.key);
    if (hash % keys_per_sample_ != 0) return;
    const kafka::Partition* where = &*partitions_.insert(partition).first;
    Trail& trail = trails_.try_emplace(hash, where).first->second;
    if (has_row && trail.row_partition != nullptr) outdated.add(*trail.row_partition, trail.row_offset);
    if (has_row) std::tie(trail.row_partition, trail.row_offset) = std::pair(where, offset);
    trail.has_one_partition &= trail.partition == where;
    // Debezium's null value is as late as the delete that it follows.
    const bool is_late = comes_late(change.order, trail.order) || comes_late(change.order, truncation_) ||
                         (act == Act::tombstone && trail.has_late_delete);
    trail.has_late_delete = is_late && act == Act::erase && mode_ == upsert::Mode::debezium;
    if (is_late) return;
    if (is_put || !change.order.empty()) trail.order = change.order;
    trail.last_offset = offset;
    trail.is_shown = has_row || (!is_put && trail.row_partition == nullptr);
    keep_within_limit();
  }

  // A soft delete that no row shows still holds back the changes that come late.
  void note_order(const upsert::Note& change, const kafka::Partition& partition) {
    const size_t hash = std::hash<std::string_view>{}(change.key);
    if (hash % keys_per_sample_ != 0 || change.order.empty()) return;
    const kafka::Partition* where = &*partitions_.insert(partition).first;
    Trail& trail = trails_.try_emplace(hash, where).first->second;
    trail.has_one_partition &= trail.partition == where;
    if (!comes_late(change.order, trail.order)) trail.order = change.order;
    keep_within_limit();
  }

  // Its last change so far may have been a dead letter when a delete came, which then found no row to keep.
  void excuse(std::string_view key) {
    if (const auto found = trails_.find(std::hash<std::string_view>{}(key)); found != trails_.end())
      found->second.is_shown = true;
  }

  // One that is sent again spares the changes that followed it the first time.
  void truncate(const kafka::Partition& partition, std::string_view order) {
    std::erase_if(trails_, [&](const auto& entry) { return !comes_late(order, entry.second.order); });
    if (!comes_late(order, truncation_)) truncation_ = order;
    truncated_in_ = &*partitions_.insert(partition).first;
  }

  // Changes in different partitions have no order here, neither among themselves nor to a truncate.
  void report(Comparison& comparison) const {
    for (const Trail& trail : trails_ | std::views::values) {
      if (truncated_in_ != nullptr && truncated_in_ != trail.partition) continue;
      if (trail.has_one_partition && !trail.is_shown)
        comparison.absent.add(*trail.partition, trail.last_offset);
    }
    comparison.keys_per_sample = static_cast<int64_t>(keys_per_sample_);
  }

 private:
  struct Trail {
    const kafka::Partition* partition;
    int64_t last_offset = 0;
    const kafka::Partition* row_partition = nullptr;
    int64_t row_offset = 0;
    bool has_one_partition = true;
    bool is_shown = true;
    bool has_late_delete = false;  // As its last change.
    std::string order{};           // Of the change that wins so far.
  };

  void keep_within_limit() {
    if (trails_.size() <= followed_keys_max) return;
    keys_per_sample_ *= 2;
    std::erase_if(trails_, [&](const auto& entry) { return entry.first % keys_per_sample_ != 0; });
  }

  [[nodiscard]] bool comes_late(std::string_view order, std::string_view earlier) const {
    return upsert::is_stale({.order = order}, {.order = earlier}, mode_, upsert::Purpose::stream);
  }

  upsert::Mode mode_;
  std::string truncation_;  // The order of the latest.
  const kafka::Partition* truncated_in_ = nullptr;
  std::set<kafka::Partition> partitions_;
  std::unordered_map<size_t, Trail> trails_;
  size_t keys_per_sample_ = 1;
};

// The table may have begun after the start of the log, and no earlier than its counts allow.
ingest::OffsetRanges ranges_to_compare(const Census& census, const ingest::TopicMap& topics) {
  ingest::OffsetRanges ranges;
  for (const auto& [name, topic] : topics) {
    for (const auto& [index, own] : census.progress.sources.at(ingest::source_of(name)).partitions) {
      if (index >= std::ssize(topic.partitions)) continue;
      const kafka::Partition partition{name, index};
      const int64_t end = std::min(own.position.next, topic.partitions[index].end);
      const int64_t first =
          std::min({own.position.next - own.outcomes.total(), census.rows.first_in(partition).value_or(end),
                    census.letters.first_in(partition).value_or(end)});
      if (const int64_t begin = std::max(first, topic.partitions[index].start); begin < end)
        ranges[partition] = {begin, end};
    }
  }
  return ranges;
}

// `_cdc.op`, or null if the rows have none.
std::shared_ptr<arrow::Array> change_operations(const arrow::RecordBatch& rows) {
  const auto cdc =
      std::dynamic_pointer_cast<arrow::StructArray>(rows.GetColumnByName(std::string(shape::cdc_column)));
  return cdc ? cdc->GetFieldByName("op") : nullptr;
}

class Comparer {
 public:
  Comparer(const Census& census, const ingest::TableOptions& options, const ingest::OffsetRanges& ranges,
           const std::set<std::string>& migrated)
      : census_(census),
        options_(options),
        fields_(census.table.metadata->schema().fields),
        balance_(ranges),
        trails_(options.keying.mode) {
    std::erase_if(fields_, [&](const iceberg::Field& field) {
      const auto is_of = [&](const std::string& name) {
        return field.name == name || field.name.starts_with(name + "__");
      };
      const bool is_migrated = std::ranges::any_of(migrated, is_of);
      if (is_migrated && !field.name.starts_with("_schema_"))
        comparison_.migrated_columns.push_back(field.name);
      // Rows have their type's name only from when a second type has come.
      return is_migrated || field.name == shape::ingested_at_column ||
             field.name == shape::schema_name_column ||
             (field.name == shape::raw_column && !options.keeps_raw);
    });
  }

  Result<> take_table() {
    return scan_rows(census_.table, fields_, [&](const Batch& rows) {
      const std::vector<uint64_t> hashes = row_hashes(*rows);
      const auto ops = options_.keying.has_soft_deletes ? change_operations(*rows) : nullptr;
      for (const auto& [row, id] : std::views::enumerate(letter_ids(*rows))) {
        // A soft-deleted row may have the offset of its last change before that, as after a truncate.
        const std::string_view op = ops != nullptr ? table::bytes_at(*ops, row) : "";
        balance_.add(id.partition, id.offset,
                     op == "t" || op == "d" ? std::nullopt : std::optional(hashes[row]));
      }
      return true;
    });
  }

  Result<> take_records(const ingest::RecordChunk& chunk, const ingest::DecodedRows& decoded) {
    const std::vector<uint64_t> hashes = row_hashes(*CALVE_TRY(table::conform(*decoded.rows, fields_)));
    const std::vector<size_t>& records = decoded.keyed ? decoded.keyed->records : decoded.records;
    for (size_t row = 0; row < records.size(); ++row) {
      const kafka::Partition& partition = chunk.partition_of(records[row]);
      const int64_t offset = chunk.offset(records[row]);
      const upsert::Change change =
          decoded.keyed ? decoded.keyed->changes.entries[row] : upsert::Change{Act::put};
      const bool has_row = change.is_record && census_.rows.contains(partition, offset);
      // A row takes the values that its change left out from the one before, as does a soft delete.
      const bool is_whole = change.act == Act::put && !change.lacks_values;
      if (has_row) balance_.add(partition, offset, is_whole ? std::optional(0 - hashes[row]) : std::nullopt);
      if (!options_.keying.is_mirror()) {
        note_if_absent(partition, offset);
      } else if (change.act == Act::truncate) {
        trails_.truncate(partition, decoded.keyed->changes.orders[row]);
      } else if (change.act != Act::none && !census_.letters.contains(partition, offset) &&
                 !decoded.keyed->changes.keys[row].empty()) {
        // A soft delete keeps the row, and a null value after it changes nothing.
        const upsert::Changes& changes = decoded.keyed->changes;
        if (options_.keying.has_soft_deletes && change.act != Act::put && !has_row) {
          trails_.note_order({changes.keys[row], changes.orders[row]}, partition);
          if (has_late_retries_) trails_.excuse(changes.keys[row]);
          continue;
        }
        trails_.add({changes.keys[row], changes.orders[row]}, partition, offset, change.act, has_row,
                    comparison_.outdated);
      }
    }
    for (const decode::Reject& reject : decoded.rejects) {
      if (!options_.keying.is_mirror())
        note_if_absent(chunk.partition_of(reject.record), chunk.offset(reject.record));
    }
    return {};
  }

  Comparison finish(int64_t records) {
    trails_.report(comparison_);
    comparison_.records = records;
    comparison_.differing = balance_.unbalanced().shared_with(census_.rows);
    comparison_.is_exact = balance_.is_exact();
    return std::move(comparison_);
  }

 private:
  void note_if_absent(const kafka::Partition& partition, int64_t offset) {
    if (!census_.rows.contains(partition, offset) && !census_.letters.contains(partition, offset))
      comparison_.absent.add(partition, offset);
  }

  const Census& census_;
  const ingest::TableOptions& options_;
  const bool has_late_retries_ = census_.progress.at(table::retries_source, 0).outcomes.superseded > 0;
  std::vector<iceberg::Field> fields_;
  Balance balance_;
  KeyTrails trails_;
  Comparison comparison_;
};

// The rest of the topic is for the route's other tables, and may not suit this one.
ingest::RecordChunk only_with_rows(const ingest::RecordChunk& chunk, const Census& census) {
  ingest::RecordChunk own;
  std::vector<kafka::Header> headers;
  for (size_t index = 0; index < chunk.size(); ++index) {
    const kafka::Record record = chunk.record(index, headers);
    if (census.rows.contains(chunk.partition_of(index), record.offset))
      own.append(chunk.partition_of(index), {&record, 1}, {});
  }
  own.finish();
  return own;
}

}  // namespace

Result<Comparison> Comparison::make(const Census& census, const ingest::TableOptions& options,
                                    const ingest::TopicMap& topics, ingest::Environment environment) {
  const ingest::OffsetRanges ranges = ranges_to_compare(census, topics);
  if (ranges.empty()) return Comparison{};
  Comparer comparer(census, options, ranges, CALVE_TRY(read_migrated_columns(*census.table.metadata)));
  catalog::DraftCatalog draft(environment.catalog, environment.clock, census.table);
  catalog::Table table = census.table;
  ingest::Fitter fitter(
      options, {draft, environment.control, environment.registry, environment.clock, environment.random});
  int64_t records = 0;
  // Kafka first, before its retention takes any more.
  CALVE_TRY(ingest::read_ranges(environment.cluster, ranges, compared_chunk_bytes, environment.clock,
                                [&](ingest::RecordChunk chunk) -> Result<bool> {
                                  if (options.is_routed) chunk = only_with_rows(chunk, census);
                                  records += static_cast<int64_t>(chunk.size());
                                  for (const ingest::Fitter::Part& part :
                                       CALVE_TRY(fitter.decode(table, chunk)))
                                    CALVE_TRY(comparer.take_records(chunk, part.decoded));
                                  return true;
                                }));
  CALVE_TRY(comparer.take_table());
  return comparer.finish(records);
}

}  // namespace calve::operations
