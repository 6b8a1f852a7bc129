#include "ingest/lane.h"

#include <arrow/record_batch.h>

#include "base/ranges.h"
#include "table/data_writer.h"

namespace calve::ingest {
namespace {

using upsert::Verdict;

class AppendLane final : public Lane {
 public:
  explicit AppendLane(Services services) : services_(services) {}
  // No commit can name files that were never taken, and on a full disk they must not pile up.
  ~AppendLane() override {
    for (const iceberg::DataFile& file : files_) std::ignore = target_->store->remove(file.location);
  }

  Result<> write(const RowGroup& group) override {
    if (target_ != group.target) {
      CALVE_TRY(close());
      target_ = group.target;
      writer_.emplace(*target_, target_->metadata->default_spec_id, services_.clock, services_.random);
    }
    return writer_->write(group.parts | std::views::transform(&RowGroup::Part::rows) |
                          std::ranges::to<std::vector>());
  }

  Result<> close() override {
    if (!writer_) return {};
    for (iceberg::DataFile& file : CALVE_TRY(writer_->close())) files_.push_back(std::move(file));
    writer_.reset();
    return {};
  }

  void hand_over(Batch& batch) override {
    std::ranges::move(std::exchange(files_, {}), std::back_inserter(batch.files));
  }

  [[nodiscard]] size_t memory_bytes() const override {
    constexpr size_t bytes_per_column = sizeof(iceberg::ColumnMetrics) + 32;
    size_t bytes = writer_ ? writer_->memory_bytes() : 0;
    for (const iceberg::DataFile& file : files_) bytes += file.metrics.size() * bytes_per_column;
    return bytes;
  }

 private:
  Services services_;
  std::shared_ptr<const catalog::Table> target_;
  std::optional<table::DataWriter> writer_;
  std::vector<iceberg::DataFile> files_;
};

class KeyedLane final : public Lane {
 public:
  KeyedLane(std::shared_ptr<upsert::KeyedWriter> writer, std::shared_ptr<LateRejects> stops)
      : writer_(std::move(writer)), stops_(std::move(stops)) {}

  Result<> write(const RowGroup& group) override {
    std::vector<std::shared_ptr<const upsert::Changes>> changes;
    changes.reserve(group.parts.size());
    for (const RowGroup::Part& part : group.parts) changes.emplace_back(part.keyed, &part.keyed->changes);
    const upsert::Verdicts verdicts = CALVE_TRY(writer_->stage(group.target, changes));
    for (const auto& [part, of_part] : std::views::zip(group.parts, verdicts))
      CALVE_TRY(account(*part.keyed, of_part));
    staged_bytes_ = writer_->staged_bytes();
    return {};
  }

  Result<> close() override { return writer_->close(); }

  void hand_over(Batch& batch) override {
    for (const auto& [partition, correction] : corrections_)
      batch.advances.at(partition).outcomes += correction;
    for (auto [record, reject] : std::views::enumerate(dead_letters_.rejects())) {
      batch.dead_letters.add(dead_letters_.records(),
                             {static_cast<size_t>(record), reject.code, reject.reason});
    }
  }

  [[nodiscard]] size_t memory_bytes() const override { return staged_bytes_ + dead_letters_.memory_bytes(); }

 private:
  Result<> account(const KeyedRows& rows, std::span<const Verdict> verdicts) {
    auto run = rows.runs.begin();
    for (const auto [verdict, record] : std::views::zip(verdicts, rows.records)) {
      if (verdict == Verdict::none || verdict == Verdict::row) continue;
      while (run->end <= record) ++run;
      recount(corrections_[run->partition], verdict);
      const std::optional<decode::Reject> reject = reject_for(verdict, record);
      if (reject && stops_) {
        stops_->add(run->partition, rows.chunk->offset(record), *reject);
        return fail(ErrorKind::needs_decision, "the batch has a bad record");
      }
      if (reject) dead_letters_.add(*rows.chunk, *reject);
    }
    return {};
  }

  std::shared_ptr<upsert::KeyedWriter> writer_;
  std::shared_ptr<LateRejects> stops_;
  std::map<kafka::Partition, table::Outcomes> corrections_;
  DeadLetters dead_letters_;
  size_t staged_bytes_ = 0;
};

}  // namespace

std::shared_ptr<Lane> make_append_lane(Services services) { return std::make_shared<AppendLane>(services); }

std::shared_ptr<Lane> make_keyed_lane(std::shared_ptr<upsert::KeyedWriter> writer,
                                      std::shared_ptr<LateRejects> stops) {
  return std::make_shared<KeyedLane>(std::move(writer), std::move(stops));
}

void recount(table::Outcomes& outcomes, Verdict verdict) {
  if (verdict == Verdict::none || verdict == Verdict::row) return;
  --outcomes.rows;
  ++(verdict == Verdict::deleted      ? outcomes.deletes
     : verdict == Verdict::null_value ? outcomes.null_values
     : verdict == Verdict::superseded ? outcomes.superseded
     : verdict == Verdict::duplicate  ? outcomes.duplicates
                                      : outcomes.dead_letters);
}

std::optional<decode::Reject> reject_for(Verdict verdict, size_t record) {
  using enum decode::RejectCode;
  switch (verdict) {
    case Verdict::unavailable_value:
      return decode::Reject{
          record, unavailable_value,
          "the change leaves out a large value, and the table has no row to take that from. Have Debezium "
          "snapshot the row; with REPLICA IDENTITY FULL no update leaves one out"};
    case Verdict::doubtful_value:
      return decode::Reject{record, unavailable_value,
                            "it sets a large value, which a later update or change of key may have left out. "
                            "Have Debezium snapshot the row, under its present key, and then discard this. "
                            "With REPLICA IDENTITY FULL, only discard it"};
    case Verdict::too_old:
      return decode::Reject{record, too_old,
                            "its key has no live row, and may have been deleted longer ago than the table's "
                            "horizon; send it again, or discard it"};
    case Verdict::unordered:
      return decode::Reject{record, too_old,
                            "the table's offsets have been set, and its offset and timestamp disagree on "
                            "whether it is newer than the row; send it again, or discard it"};
    default: return std::nullopt;
  }
}

}  // namespace calve::ingest
