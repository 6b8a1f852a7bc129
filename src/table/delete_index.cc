#include "table/delete_index.h"

#include <algorithm>

#include "table/columns.h"

namespace calve::table {
namespace {

using iceberg::DataFile;

bool may_name(const DataFile& deletes, const std::string& location) {
  if (deletes.metrics.empty()) return true;
  const iceberg::ColumnMetrics& paths = deletes.metrics.front();
  return (!paths.lower_bound || *paths.lower_bound <= location) &&
         (!paths.upper_bound || location <= *paths.upper_bound);
}

}  // namespace

std::optional<std::string_view> sole_target(const DataFile& deletes) {
  if (deletes.referenced_data_file) return deletes.referenced_data_file;
  const auto paths = std::ranges::find(deletes.metrics, deleted_file_path_id, &iceberg::ColumnMetrics::id);
  if (paths == deletes.metrics.end() || paths->lower_bound != paths->upper_bound) return std::nullopt;
  return paths->lower_bound;
}

std::string partition_key(const DataFile& file) {
  std::string key;
  append_to_key(key, int64_t{file.spec_id});
  for (const auto& value : file.partition) append_to_key(key, value);
  return key;
}

void DeleteIndex::add(DataFile file, int64_t data_sequence_number, const iceberg::PartitionSpec& spec) {
  // From here on the only metrics that a delete file can have are the bounds of its paths.
  std::erase_if(file.metrics, [](const auto& metrics) { return metrics.id != deleted_file_path_id; });
  file.metrics.shrink_to_fit();
  const auto shared = std::make_shared<const DataFile>(std::move(file));

  if (shared->content == iceberg::FileContent::position_deletes) {
    const auto target = sole_target(*shared);
    (target ? by_data_location_[std::string(*target)] : by_partition_[partition_key(*shared)])
        .emplace(data_sequence_number, shared);
    return;
  }
  const bool is_unpartitioned = std::ranges::all_of(spec.fields, [](const auto& field) {
    return field.transform.kind == iceberg::Transform::Kind::always_null;
  });
  // An equality delete spares the rows of its own commit.
  (is_unpartitioned ? global_ : by_partition_[partition_key(*shared)])
      .emplace(std::max<int64_t>(data_sequence_number, 0) - 1, shared);
}

DeleteIndex::DeleteFiles DeleteIndex::find(const DataFile& data, int64_t data_sequence_number) const {
  DeleteFiles found;
  if (global_.empty() && by_partition_.empty() && by_data_location_.empty()) return found;
  const auto gather = [&](const Candidates& candidates) {
    for (auto at = candidates.lower_bound(data_sequence_number); at != candidates.end(); ++at) {
      if (may_name(*at->second, data.location)) found.push_back(at->second);
    }
  };
  gather(global_);
  if (const auto at = by_partition_.find(partition_key(data)); at != by_partition_.end()) gather(at->second);
  if (const auto at = by_data_location_.find(data.location); at != by_data_location_.end()) {
    gather(at->second);
  }
  // A deletion vector has absorbed the position delete files before it.
  if (std::ranges::any_of(found, &DataFile::is_deletion_vector)) {
    std::erase_if(found,
                  [](const auto& file) { return is_by_position(*file) && !file->is_deletion_vector(); });
  }
  return found;
}

}  // namespace calve::table
