#include "refine/checks.h"

#include <arrow/api.h>

#include "base/ranges.h"
#include "table/columns.h"

namespace calve::refine {
namespace {

// By row, with what went wrong if the SQL itself failed.
Result<std::map<int64_t, std::string>> find_failing(const sql::RowQuery& query, std::span<const Stray> strays,
                                                    const arrow::RecordBatch& rows) {
  std::map<int64_t, std::string> failing;
  for (int64_t first = 0; first < rows.num_rows();) {
    const sql::RowQuery::Output output =
        CALVE_TRY(first == 0 ? query.run(rows) : query.run(*rows.Slice(first)));
    for (const int64_t origin : output.origins) failing[first + origin];
    for (const auto& [origin, message] : output.failures) failing[first + origin] = ": " + message;
    first += output.consumed;
  }
  for (const Stray& stray : strays) {
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      if (const auto field = stray.field_in(rows, row)) {
        failing[row] =
            fmt::format(": its '{}' is of another type than its column, or spelt otherwise", *field);
      }
    }
  }
  return failing;
}

}  // namespace

Result<Checks> Checks::bind(const Options& options, const std::vector<iceberg::Field>& fields,
                            const decode::ColumnNotes& notes, const sql::Copies& copies) {
  Checks checks;
  checks.expectations_ = options.expectations;
  for (const Expectation& expectation : options.expectations) {
    checks.queries_.push_back(
        CALVE_TRY(sql::RowQuery::bind(options.sandbox, *expectation.failing, fields, copies)));
    checks.strays_.push_back(find_strays(*expectation.failing, fields, notes));
  }
  return checks;
}

Result<> Checks::apply(RecordRows& rows) const {
  if (queries_.empty()) return {};
  const std::vector<int64_t> stored = rows.stored_rows();
  const auto checked = CALVE_TRY(table::select_rows(rows.rows, stored));
  std::vector<decode::Reject> rejects;
  for (size_t index = 0; index < queries_.size(); ++index) {
    const Expectation& expectation = expectations_[index];
    std::optional<size_t> last;
    for (const auto& [row, detail] : CALVE_TRY(find_failing(*queries_[index], strays_[index], *checked))) {
      const size_t record = rows.records[stored[row]];
      if (std::exchange(last, record) == record) continue;
      rows.breaches.push_back({record, index});
      if (expectation.on_failure == OnFailure::warn) continue;
      rejects.push_back({record,
                         expectation.on_failure == OnFailure::stop ? decode::RejectCode::expectation_stop
                                                                   : decode::RejectCode::expectation_failed,
                         fmt::format("it fails the expectation '{}'{}", expectation.name, detail)});
    }
  }
  std::ranges::stable_sort(rows.breaches, {}, &Breach::record);
  return rows.reject(std::move(rejects));
}

std::set<std::string> Checks::absent() const {
  std::set<std::string> names;
  for (const auto& query : queries_) add_all(names, query->absent());
  return names;
}

}  // namespace calve::refine
