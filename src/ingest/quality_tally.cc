#include "ingest/quality_tally.h"

#include "shape/columns.h"

namespace calve::ingest {

void tally_quality(const Batch& batch, const TableOptions& options, const Clock& clock,
                   table::Commit& commit) {
  refine::Sample counted{.misfits =
                             std::ranges::count(batch.dead_letters.rejects(),
                                                decode::RejectCode::type_mismatch, &decode::Reject::code)};
  for (const table::Advance& advance : batch.advances | std::views::values)
    counted.records += advance.outcomes.total();
  refine::Counts failures;
  for (const auto& [index, count] : batch.breaches)
    failures[options.refining.expectations[index].name] += count;

  commit.tally = [counted, failures, &clock](const iceberg::TableMetadata& table,
                                             const iceberg::FileChanges& files) {
    // Counts that cannot be read must not keep rows out, nor be overwritten.
    const auto stored = refine::read_quality(table);
    if (!stored && stored.error().kind == ErrorKind::unsupported) return iceberg::Properties{};
    refine::Quality quality = stored.value_or(std::nullopt).value_or(refine::Quality{});
    const std::vector<std::string> siblings =
        shape::drift_columns(shape::shape_of(table).value_or(shape::Shape{}).value);
    refine::Sample sample = refine::sample_of(table.schema(), files.added, siblings);
    sample += counted;
    quality.advance_to(clock.now());
    quality.current += sample;
    quality.total += sample;
    for (const auto& [name, count] : failures) quality.failures[name] += count;
    return iceberg::Properties{{std::string(refine::quality_property), to_json(quality)}};
  };
}

}  // namespace calve::ingest
