#include "ingest/news.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/log.h"
#include "ingest/route_options.h"

namespace calve::ingest {

void log_commit(const TableOptions& options, const Batch& batch) {
  table::Outcomes outcomes;
  for (const auto& [partition, advance] : batch.advances) outcomes += advance.outcomes;
  log::debug("{}: committed {} rows", options.name, outcomes.rows);
  for (const auto& [index, count] : batch.breaches) {
    const refine::Expectation& expectation = options.refining.expectations[index];
    if (expectation.on_failure == refine::OnFailure::warn) {
      log::warning("{}: {} failed the expectation '{}'", options.name, format_count(count, "record"),
                   expectation.name);
    }
  }
  if (batch.dead_letters.empty()) return;
  log::warning("{}: {} went to {}; the first: {}", options.name,
               format_count(outcomes.dead_letters, "bad record"), dead_letter_table(options.name),
               is_masked_route(options) ? withheld_reason : batch.dead_letters.rejects().front().reason);
}

void log_new_alerts(const TableOptions& options, std::span<const refine::Alert> before,
                    std::span<const refine::Alert> after) {
  const auto subject_of = [](const refine::Alert& alert) { return std::pair(alert.kind, alert.column); };
  for (const refine::Alert& alert : after) {
    if (!std::ranges::contains(before, subject_of(alert), subject_of))
      log::warning("{}: drift: {}", options.name, alert.message);
  }
}

void log_new_columns(const TableOptions& options, const RowLayout& before, const RowLayout& after) {
  const iceberg::TableMetadata& table = after.metadata();
  const int32_t first = before.metadata().last_column_id.value + 1;
  const int32_t count = table.last_column_id.value + 1 - first;
  constexpr int32_t named_max = 5;
  std::vector<std::string> names;
  names.reserve(named_max);
  for (int32_t id = first; id < first + std::min(count, named_max); ++id) {
    names.push_back(table.schema().full_name(iceberg::FieldId(id)));
  }
  if (count <= 0) return;
  log::info("{}: new column{} {}{}", options.name, count == 1 ? "" : "s", fmt::join(names, ", "),
            count > named_max ? fmt::format(" and {} more", count - named_max) : "");
}

}  // namespace calve::ingest
