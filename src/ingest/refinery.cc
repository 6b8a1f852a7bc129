#include "ingest/refinery.h"

#include <arrow/api.h>

#include "base/text.h"
#include "table/conform.h"

namespace calve::ingest {

Refinery::Refinery(const TableOptions& options, const iceberg::TableMetadata& table,
                   const std::vector<iceberg::Field>& source, const decode::ColumnNotes& notes,
                   sql::Copies copies)
    : copies_(std::move(copies)),
      target_(table.schema().fields),
      checks_(refine::Checks::bind(options.refining, target_, notes, copies_)) {
  const refine::Options& refining = options.refining;
  if (refining.transform)
    transform_ = refine::Transform::bind({refining, options.keying, source, notes, target_, copies_});

  const bool is_declared = options.shaping.decoding.mode == decode::SchemaMode::declared;
  const auto describe = [](const std::set<std::string>& absent, const std::vector<iceberg::Field>& fields,
                           std::string_view lacking) {
    const std::string nearest = iceberg::Schema{.fields = fields}.nearest_name(*absent.begin());
    return fmt::format(
        "names '{}', which {}; did you mean '{}'? If it is yet to come, declare its type under 'columns'",
        excerpt(*absent.begin()), lacking, printable(nearest));
  };
  if (checks_ && !checks_->absent().empty())
    warning_ = "an expectation " + describe(checks_->absent(), target_, "no row has had");
  if (!transform_ || !*transform_ || (*transform_)->absent().empty()) return;
  warning_ = "the transform " + describe((*transform_)->absent(), source,
                                         is_declared ? "the declared schema lacks" : "no record has had");
  // A table that it joins may be yet to get its columns.
  if (is_declared && refining.transform->tables.empty())
    transform_ = std::unexpected(refining.transform->source.locate({ErrorKind::invalid, warning_}));
}

Result<> Refinery::status() const {
  if (!transform_) return std::unexpected(transform_.error());
  return checks_.transform([](const auto&) {});
}

Result<std::optional<std::vector<iceberg::Field>>> Refinery::apply(refine::RecordRows& rows) const {
  if (rows.rows->num_rows() == 0) {
    rows.rows = CALVE_TRY(table::conform(*rows.rows, target_));
    return std::nullopt;
  }
  if (!transform_) return std::unexpected(transform_.error());
  if (*transform_) {
    if (auto needed = CALVE_TRY((*transform_)->apply(rows))) return needed;
  }
  if (!checks_) return std::unexpected(checks_.error());
  CALVE_TRY(checks_->apply(rows));
  return std::nullopt;
}

}  // namespace calve::ingest
