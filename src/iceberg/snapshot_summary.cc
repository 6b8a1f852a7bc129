#include "iceberg/snapshot_summary.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"

namespace calve::iceberg {
namespace {

// Wide enough that no sum of what files claim can overflow.
using Sum = Int128;

struct Tally {
  Sum data_files = 0;
  Sum records = 0;
  Sum bytes = 0;
  Sum delete_files = 0;
  Sum position_delete_files = 0;
  Sum deletion_vectors = 0;
  Sum position_deletes = 0;
  Sum equality_delete_files = 0;
  Sum equality_deletes = 0;
};

struct Measure {
  Sum Tally::* count;
  const char* added_key;
  const char* removed_key;
  const char* total_key;  // Null if there is none.
};

constexpr std::array<Measure, 9> measures = {{
    {&Tally::data_files, "added-data-files", "deleted-data-files", "total-data-files"},
    {&Tally::records, "added-records", "deleted-records", "total-records"},
    {&Tally::bytes, "added-files-size", "removed-files-size", "total-files-size"},
    {&Tally::delete_files, "added-delete-files", "removed-delete-files", "total-delete-files"},
    {&Tally::position_delete_files, "added-position-delete-files", "removed-position-delete-files", nullptr},
    {&Tally::deletion_vectors, "added-dvs", "removed-dvs", nullptr},
    {&Tally::position_deletes, "added-position-deletes", "removed-position-deletes",
     "total-position-deletes"},
    {&Tally::equality_delete_files, "added-equality-delete-files", "removed-equality-delete-files", nullptr},
    {&Tally::equality_deletes, "added-equality-deletes", "removed-equality-deletes",
     "total-equality-deletes"},
}};

Tally tally(std::span<const DataFile> files) {
  Tally sums;
  for (const DataFile& file : files) {
    sums.bytes += file.content_bytes.value_or(file.size_bytes);
    if (file.content == FileContent::data) {
      ++sums.data_files;
      sums.records += file.record_count;
    } else if (file.content == FileContent::position_deletes) {
      ++(file.is_deletion_vector() ? sums.deletion_vectors : sums.position_delete_files);
      sums.position_deletes += file.record_count;
    } else {
      ++sums.equality_delete_files;
      sums.equality_deletes += file.record_count;
    }
  }
  sums.delete_files = sums.position_delete_files + sums.deletion_vectors + sums.equality_delete_files;
  return sums;
}

const char* operation(const Tally& added, const Tally& removed, bool is_rewrite) {
  if (is_rewrite) return "replace";
  if (added.delete_files == 0 && removed.data_files == 0 && removed.delete_files == 0) return "append";
  // Taking away a delete file brings rows back, which is more than a delete does.
  const bool only_deletes = added.data_files == 0 && (removed.delete_files == 0 || removed.data_files > 0);
  return only_deletes ? "delete" : "overwrite";
}

size_t count_partitions(std::span<const DataFile> added, std::span<const DataFile> removed) {
  const auto precedes = [](const DataFile* left, const DataFile* right) {
    if (left->spec_id != right->spec_id) return left->spec_id < right->spec_id;
    return std::ranges::lexicographical_compare(
        left->partition, right->partition, [](const Value& a, const Value& b) { return compare(a, b) < 0; });
  };
  std::set<const DataFile*, decltype(precedes)> partitions;
  for (const auto files : {added, removed}) {
    for (const DataFile& file : files) partitions.insert(&file);
  }
  return partitions.size();
}

std::optional<int64_t> total_before(const Snapshot* parent, std::string_view key) {
  if (parent == nullptr) return 0;
  const auto total = parent->summary.find(key);
  return total == parent->summary.end() ? std::nullopt : parse_number<int64_t>(total->second);
}

}  // namespace

Properties summarize(const Snapshot* parent, std::span<const DataFile> added,
                     std::span<const DataFile> removed, bool is_rewrite) {
  const Tally plus = tally(added);
  const Tally minus = tally(removed);
  Properties summary{{"operation", operation(plus, minus, is_rewrite)},
                     {"changed-partition-count", std::to_string(count_partitions(added, removed))}};
  for (const Measure& measure : measures) {
    if (plus.*measure.count > 0) summary[measure.added_key] = fmt::to_string(plus.*measure.count);
    if (minus.*measure.count > 0) summary[measure.removed_key] = fmt::to_string(minus.*measure.count);
    const auto before = measure.total_key == nullptr ? std::nullopt : total_before(parent, measure.total_key);
    if (!before) continue;
    const Sum total = *before + plus.*measure.count - minus.*measure.count;
    if (total >= 0) summary[measure.total_key] = fmt::to_string(total);
  }
  return summary;
}

}  // namespace calve::iceberg
