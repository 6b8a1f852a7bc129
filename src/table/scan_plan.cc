#include "table/scan_plan.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "iceberg/manifest.h"
#include "table/columns.h"
#include "table/delete_index.h"
#include "table/partition_filter.h"

namespace calve::table {
namespace {

using iceberg::DataFile;
using iceberg::FieldId;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;
using iceberg::ManifestFile;
using iceberg::Value;

struct FilterColumn {
  const iceberg::Type* type;
  bool is_in_struct;
};
using FilterColumns = std::map<FieldId, FilterColumn>;

Result<FilterColumns> bind_columns(const Predicate& filter, const iceberg::Schema& schema) {
  Result<FilterColumns> columns;
  filter.for_each_test([&](const Predicate& test) {
    if (!columns) return;
    const auto path = find_column(schema.fields, test.column);
    const iceberg::Type* type = path ? &field_at(schema.fields, *path).type : nullptr;
    const auto suits = [&](const Value& value) {
      return !iceberg::is_null(value) && iceberg::fits(value, *type);
    };
    if (type == nullptr || type->is_nested()) {
      columns = fail(ErrorKind::invalid, "a filter cannot test field {}, which is no primitive column",
                     test.column);
    } else if (!std::ranges::all_of(test.values, suits) ||
               (test.op >= Predicate::Op::less && test.values.size() != 1)) {
      columns = fail(ErrorKind::invalid, "a filter's values do not suit {}, which has the type {}",
                     schema.full_name(test.column), to_string(*type));
    } else {
      columns->emplace(test.column, FilterColumn{type, path->size() > 1});
    }
  });
  return columns;
}

ValueRange range_in(const DataFile& file, FieldId id, const FilterColumn& column) {
  const auto metrics = std::ranges::lower_bound(file.metrics, id, {}, &iceberg::ColumnMetrics::id);
  if (metrics == file.metrics.end() || metrics->id != id) return {};
  const auto decode = [&](const std::optional<std::string>& bound) {
    return bound ? iceberg::from_bound(*bound, *column.type).value_or(Value{}) : Value{};
  };
  const bool floats = is_floating(*column.type);
  const auto left_out = iceberg::Int128{metrics->null_count.value_or(0)} + metrics->nan_count.value_or(0);
  // Java counts floats as it writes them, and so misses the nulls that a null struct implies.
  return {.may_have_null = metrics->null_count != 0 || (floats && column.is_in_struct),
          .may_have_nan = floats && metrics->nan_count != 0,
          .may_have_other = !metrics->value_count || *metrics->value_count != left_out,
          .lower_bound = decode(metrics->lower_bound),
          .upper_bound = decode(metrics->upper_bound)};
}

class Planner {
 public:
  Planner(const Version& version, const Predicate& filter, FilterColumns columns)
      : version_(version), filter_(filter), columns_(std::move(columns)) {}

  Result<ScanPlan> plan(const std::set<std::string>& manifests_left_out) && {
    auto manifests = CALVE_TRY(iceberg::read_manifest_list(*version_.table.store, *version_.snapshot));
    std::ranges::stable_partition(manifests,
                                  [](const auto& each) { return each.content == ManifestContent::deletes; });
    for (const ManifestFile& manifest : manifests) {
      if (manifest.may_have_live_files() && !manifests_left_out.contains(manifest.location))
        CALVE_TRY(add_manifest(manifest));
    }
    std::ranges::stable_sort(plan_.tasks, {}, &FileTask::data_sequence_number);
    return std::move(plan_);
  }

 private:
  Result<> add_manifest(const ManifestFile& manifest) {
    const iceberg::TableMetadata& metadata = *version_.table.metadata;
    const iceberg::PartitionSpec* spec = metadata.find_spec(manifest.spec_id);
    if (spec == nullptr) {
      return fail(ErrorKind::corrupt, "{} uses partition spec {}, which the table does not have",
                  manifest.location, manifest.spec_id);
    }
    const PartitionFilter& partitions =
        partition_filters_.try_emplace(spec->id, metadata, *version_.schema, *spec, filter_).first->second;
    const bool holds_data = manifest.content == ManifestContent::data;
    if (!partitions.may_match(manifest)) {
      ++plan_.manifests_skipped;
      if (holds_data) {
        plan_.files_skipped += manifest.added_files.value_or(0) + manifest.existing_files.value_or(0);
      }
      return {};
    }
    return iceberg::read_manifest(*version_.table.store, metadata, manifest,
                                  [&](ManifestEntry& entry) -> Result<> {
                                    if (!entry.is_live()) return {};
                                    if (holds_data != (entry.file.content == iceberg::FileContent::data) ||
                                        entry.file.record_count < 0) {
                                      return fail(ErrorKind::corrupt, "{} describes {} wrongly",
                                                  manifest.location, entry.file.location);
                                    }
                                    if (holds_data) return add_data_file(entry, partitions);
                                    // An equality delete removes rows whatever their other columns hold, so
                                    // its metrics rule nothing out.
                                    if (partitions.may_match(entry.file)) {
                                      deletes_.add(std::move(entry.file), entry.data_sequence_number, *spec);
                                    }
                                    return {};
                                  });
  }

  Result<> add_data_file(ManifestEntry& entry, const PartitionFilter& partitions) {
    DataFile& file = entry.file;
    if (file.record_count == 0 || !partitions.may_match(file) ||
        !may_match(filter_, [&](FieldId id) { return range_in(file, id, columns_.at(id)); })) {
      ++plan_.files_skipped;
      return {};
    }
    auto deletes = deletes_.find(file, entry.data_sequence_number);
    CALVE_TRY(check_readable(file));
    for (const auto& delete_file : deletes) CALVE_TRY(check_readable(*delete_file));
    std::erase_if(file.metrics, [&](const auto& metrics) { return !columns_.contains(metrics.id); });
    file.metrics.shrink_to_fit();
    plan_.tasks.push_back({std::move(file), entry.data_sequence_number, std::move(deletes)});
    return {};
  }

  const Version& version_;
  const Predicate& filter_;
  FilterColumns columns_;
  std::map<int32_t, PartitionFilter> partition_filters_;  // By spec id.
  DeleteIndex deletes_;
  ScanPlan plan_;
};

}  // namespace

Result<> check_readable(const DataFile& file) {
  if (fold_case(file.format) != "parquet" && !file.is_deletion_vector()) {
    return fail(
        ErrorKind::unsupported,
        "{} is in the format {}, and Calve reads only Parquet; rewrite it with the engine that wrote it",
        file.location, excerpt(file.format));
  }
  if (file.key_metadata && !file.key_metadata->empty()) {
    return fail(ErrorKind::unsupported, "{} is encrypted, and Calve cannot read encrypted files",
                file.location);
  }
  return {};
}

Result<ScanPlan> plan_scan(const Version& version, const Predicate& filter,
                           const std::set<std::string>& manifests_left_out) {
  const std::string context = format_as(version.table.name);
  auto columns = CALVE_TRY(in_context(context, bind_columns(filter, *version.schema)));
  if (version.snapshot == nullptr) return ScanPlan{};
  return in_context(context, Planner(version, filter, std::move(columns)).plan(manifests_left_out));
}

}  // namespace calve::table
