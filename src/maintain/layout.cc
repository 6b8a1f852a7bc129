#include "maintain/layout.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "maintain/policy.h"
#include "table/sorting.h"

namespace calve::maintain {
namespace {

Result<iceberg::TableChange> plan_partitioning(const iceberg::TableMetadata& table, const Options& options) {
  if (!options.partition_by) return iceberg::TableChange{};
  std::vector<iceberg::PartitionTerm> terms;
  for (const iceberg::PartitionTerm& term : *options.partition_by) {
    const std::optional<std::string> column = table.schema().resolve(term.column);
    if (!column) return iceberg::TableChange{};
    terms.push_back({*column, term.transform});
  }
  return iceberg::evolve(table, table.schema().fields, terms);
}

}  // namespace

Result<LayoutChange> plan_layout(const iceberg::TableMetadata& table, const Options& options) {
  iceberg::Properties properties = options.properties;
  if (options.settings && stored_settings(table) != *options.settings) {
    properties.emplace(settings_property, to_json(*options.settings));
  }

  LayoutChange layout;
  const auto include = [&](iceberg::TableChange part, const std::string& subject) {
    if (part.updates.empty()) return;
    std::ranges::move(part.requirements, std::back_inserter(layout.change.requirements));
    std::ranges::move(part.updates, std::back_inserter(layout.change.updates));
    layout.subject += (layout.subject.empty() ? "" : " and ") + subject;
  };
  include(CALVE_TRY(plan_partitioning(table, options)), "the partitioning of new files");
  include(CALVE_TRY(table::plan_sorting(table, options.sort_by)), "the sort order");
  for (iceberg::Update& update : CALVE_TRY(iceberg::plan_properties(table, std::move(properties)))) {
    const auto* set = std::get_if<iceberg::SetProperties>(&update);
    const std::string subject =
        set == nullptr
            ? "the format version"
            : fmt::format("the table properties {}", fmt::join(set->updates | std::views::keys, ", "));
    include({{iceberg::AssertTableUuid{table.uuid}}, {std::move(update)}}, subject);
  }
  return layout;
}

Result<> check_layout_columns(const iceberg::TableMetadata& table, const Options& options) {
  for (const auto& term : options.sort_by.value_or(std::vector<iceberg::SortTerm>{})) {
    CALVE_TRY(require_column(table.schema(), "sort_by", term.value.column));
  }
  // Ingestion has its own word on partitioning that waits for a column.
  if (options.freshness) return {};
  for (const auto& term : options.partition_by.value_or(std::vector<iceberg::PartitionTerm>{})) {
    CALVE_TRY(require_column(table.schema(), "partition_by", term.column));
  }
  return {};
}

Result<std::string> require_column(const iceberg::Schema& schema, std::string_view key,
                                   const std::string& name) {
  if (auto found = schema.resolve(name)) return *std::move(found);
  return fail(ErrorKind::invalid,
              "{} names the column '{}', which the table does not have; did you mean '{}'?", key,
              printable(name), printable(schema.nearest_name(name)));
}

}  // namespace calve::maintain
