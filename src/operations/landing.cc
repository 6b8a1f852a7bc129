#include "operations/landing.h"

#include "base/ranges.h"
#include "ingest/table_setup.h"
#include "maintain/commit.h"

namespace calve::operations {

Landing::Landing(const ingest::TableOptions& options, ingest::Services services,
                 const upsert::IndexLimits& index_limits, bool has_foreign_letters)
    : options_(options), services_(services) {
  if (!options.keying.has_index()) return;
  keyed_writer_.emplace(options.keying, upsert::Purpose::retry, index_limits,
                        upsert::Environment{.catalog = services.catalog,
                                            .clock = services.clock,
                                            .random = services.random,
                                            .control = &services.control,
                                            .has_foreign_letters = has_foreign_letters});
}

Result<std::vector<Landing::Part>> Landing::decode(catalog::Table& table,
                                                   const ingest::RecordChunk& records) {
  table = CALVE_TRY(ingest::set_up(services_.catalog, table, options_));
  std::vector<Part> parts =
      CALVE_TRY(ingest::Fitter(options_, services_, upsert::Purpose::retry).decode(table, records));
  for (const Part& part : parts) {
    add_all(rejects_, part.decoded.rejects);
    outcomes_.null_values += std::ssize(part.decoded.null_values);
    outcomes_.filtered += std::ssize(part.decoded.filtered);
  }
  outcomes_.rows = static_cast<int64_t>(records.size() - rejects_.size()) - outcomes_.total();
  return parts;
}

Result<> Landing::write(catalog::Table table, const ingest::RecordChunk& records) {
  const std::vector<Part> parts = CALVE_TRY(decode(table, records));
  if (outcomes_.rows == 0) return {};
  if (keyed_writer_) return stage(table, parts);
  const auto lane = ingest::make_append_lane(services_);
  for (const auto& [target, decoded] : parts) {
    if (decoded.rows->num_rows() > 0) CALVE_TRY(lane->write({target, {{decoded.rows}}}));
  }
  CALVE_TRY(lane->close());
  lane->hand_over(batch_);
  return {};
}

Result<> Landing::stage(const catalog::Table& table, std::span<const Part> parts) {
  // A worker's commit between the first stage() and this one's would make it void, so the slow part comes
  // before.
  CALVE_TRY(keyed_writer_->warm_up(table));
  for (const auto& [target, decoded] : parts) {
    const std::shared_ptr<const upsert::Changes> changes(decoded.keyed, &decoded.keyed->changes);
    const upsert::Verdicts verdicts = CALVE_TRY(keyed_writer_->stage(target, {&changes, 1}));
    for (const auto [verdict, record] : std::views::zip(verdicts[0], decoded.keyed->records)) {
      ingest::recount(outcomes_, verdict);
      if (auto reject = ingest::reject_for(verdict, record)) rejects_.push_back(*std::move(reject));
    }
  }
  outcomes_.dead_letters = 0;
  return keyed_writer_->close();
}

Result<bool> Landing::commit(const catalog::Table& table, table::Commit commit,
                             maintain::Environment environment) {
  if (keyed_writer_ && keyed_writer_->has_staged())
    return CALVE_TRY(keyed_writer_->commit(commit)).outcome == table::CommitOutcome::applied;
  commit.files.added = std::move(batch_.files);
  return maintain::PatientCommitter(table, std::move(commit), environment).run();
}

}  // namespace calve::operations
