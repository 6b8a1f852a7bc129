#include "push/cargo.h"

#include <arrow/record_batch.h>

#include "base/ranges.h"
#include "base/text.h"

namespace calve::push {
namespace {

constexpr size_t reason_bytes_max = 500;

}  // namespace

Cargo::Cargo(ingest::Services services, upsert::KeyedWriter* writer, size_t row_group_bytes)
    : writer_(writer), lane_(ingest::make_append_lane(services)), row_group_bytes_(row_group_bytes) {}

Result<> Cargo::add(std::shared_ptr<Parcel> parcel, size_t begin,
                    std::shared_ptr<const catalog::Table> target, ingest::DecodedRows decoded) {
  table::Outcomes outcomes{.dead_letters = std::ssize(decoded.rejects),
                           .null_values = std::ssize(decoded.null_values),
                           .filtered = std::ssize(decoded.filtered)};
  outcomes.rows = static_cast<int64_t>(decoded.end - begin) - outcomes.total();
  count(*parcel, outcomes);
  Sender sender{std::move(parcel), std::move(decoded.masked)};
  for (const decode::Reject& bad : decoded.rejects) reject(sender, bad);
  for (const refine::Breach& breach : decoded.breaches) ++batch_.breaches[breach.expectation];
  if (decoded.rows->num_rows() == 0) return {};

  if (waiting_.target != target) CALVE_TRY(flush());
  waiting_.target = std::move(target);
  waiting_.parts.push_back({std::move(decoded.rows), std::move(decoded.keyed)});
  waiting_.memory_bytes += decoded.memory_bytes;
  if (writer_ == nullptr) return {};
  waiting_.memory_bytes += sender.parcel->records.memory_bytes();
  senders_.push_back(std::move(sender));
  return {};
}

Result<> Cargo::flush() {
  const ingest::RowGroup group = std::exchange(waiting_, {});
  if (group.parts.empty()) return {};
  return writer_ != nullptr ? stage(group, std::exchange(senders_, {})) : lane_->write(group);
}

Result<> Cargo::stage(const ingest::RowGroup& group, std::span<const Sender> senders) {
  std::vector<std::shared_ptr<const upsert::Changes>> changes;
  changes.reserve(group.parts.size());
  for (const ingest::RowGroup::Part& part : group.parts)
    changes.emplace_back(part.keyed, &part.keyed->changes);
  const upsert::Verdicts verdicts = CALVE_TRY(writer_->stage(group.target, changes));
  for (const auto& [part, of_part, sender] : std::views::zip(group.parts, verdicts, senders)) {
    table::Outcomes correction;
    for (const auto [verdict, record] : std::views::zip(of_part, part.keyed->records)) {
      ingest::recount(correction, verdict);
      if (const auto bad = ingest::reject_for(verdict, record)) reject(sender, *bad);
    }
    count(*sender.parcel, correction);
  }
  return {};
}

void Cargo::count(Parcel& parcel, const table::Outcomes& outcomes) {
  parcel.answer.outcomes += outcomes;
  outcomes_ += outcomes;
}

void Cargo::reject(const Sender& sender, const decode::Reject& reject) {
  Parcel& parcel = *sender.parcel;
  batch_.dead_letters.add(sender.masked ? *sender.masked : parcel.records, reject);
  if (parcel.answer.rejections.size() == Answer::rejections_max) return;
  parcel.answer.rejections.push_back({static_cast<int64_t>(reject.record), parcel.lines[reject.record],
                                      std::string(to_string(reject.code)),
                                      excerpt(printable(reject.reason), reason_bytes_max)});
}

Result<> Cargo::close(ingest::Batch& batch, table::Outcomes& outcomes) {
  CALVE_TRY(flush());
  CALVE_TRY(writer_ != nullptr ? writer_->close() : lane_->close());
  lane_->hand_over(batch);
  for (const auto& [expectation, count] : batch_.breaches) batch.breaches[expectation] += count;
  for (const auto [record, bad] : std::views::enumerate(batch_.dead_letters.rejects())) {
    batch.dead_letters.add(batch_.dead_letters.records(),
                           {static_cast<size_t>(record), bad.code, bad.reason});
  }
  outcomes += outcomes_;
  return {};
}

}  // namespace calve::push
