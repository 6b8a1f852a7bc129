#include "ingest/batch_writer.h"

#include <arrow/record_batch.h>

namespace calve::ingest {

BatchWriter::BatchWriter(Scheduler& scheduler, Environment environment, const Limits& limits,
                         std::shared_ptr<Lane> keyed_lane)
    : environment_(environment),
      limits_(limits),
      is_keyed_(keyed_lane != nullptr),
      is_held_(is_keyed_),
      jobs_(scheduler) {
  if (is_keyed_) idle_lanes_.push_back(std::move(keyed_lane));
}

void BatchWriter::release() {
  is_held_ = false;
  dispatch();
}

void BatchWriter::add(std::shared_ptr<const catalog::Table> target, RowGroup::Part part,
                      size_t memory_bytes) {
  CALVE_CHECK(!is_closed_);
  if (part.rows->num_rows() == 0) return;
  if (filling_.target != target) spill();
  filling_.target = std::move(target);
  filling_.parts.push_back(std::move(part));
  filling_.memory_bytes += memory_bytes;
  row_bytes_ += memory_bytes;
  if (filling_.memory_bytes >= limits_.row_group_bytes()) spill();
}

void BatchWriter::spill() {
  if (!filling_.parts.empty()) full_.push_back(std::exchange(filling_, {}));
  dispatch();
}

void BatchWriter::close() {
  is_closed_ = true;
  spill();
}

void BatchWriter::dispatch() {
  if (failure_ || is_held_) return;
  for (; !full_.empty() && busy_lanes_ < (is_keyed_ ? 1 : limits_.parallelism); full_.pop_front()) {
    if (idle_lanes_.empty()) idle_lanes_.push_back(make_append_lane(environment_));
    write(std::move(idle_lanes_.back()), std::move(full_.front()));
    idle_lanes_.pop_back();
  }
  if (!is_closed_ || !full_.empty()) return;
  for (auto& lane : std::exchange(idle_lanes_, {})) finish(std::move(lane));
}

void BatchWriter::write(std::shared_ptr<Lane> lane, RowGroup group) {
  ++busy_lanes_;
  const size_t row_bytes = group.memory_bytes;
  const size_t file_bytes_before = lane->memory_bytes();
  auto work = [lane, group = std::move(group)] { return lane->write(group); };
  // A keyed lane may first have to read a whole table's keys, which must not hold up the decoding for other
  // tables.
  jobs_.run(is_keyed_ ? Pool::io : Pool::compute, std::move(work),
            [=, this, lane = std::move(lane)](const Result<>& written) {
              --busy_lanes_;
              row_bytes_ -= row_bytes;
              if (!written) {
                failure_ = written.error();
                return;
              }
              file_bytes_ += lane->memory_bytes() - file_bytes_before;
              idle_lanes_.push_back(lane);
              dispatch();
            });
}

void BatchWriter::finish(std::shared_ptr<Lane> lane) {
  ++busy_lanes_;
  auto work = [lane] { return lane->close(); };
  jobs_.run(Pool::io, std::move(work), [this, lane = std::move(lane)](const Result<>& closed) {
    --busy_lanes_;
    if (!closed) failure_ = closed.error();
    closed_lanes_.push_back(lane);
  });
}

bool BatchWriter::hand_over(Batch& batch) {
  if (failure_ || !is_closed_ || is_held_ || busy_lanes_ > 0) return false;
  for (const auto& lane : closed_lanes_) lane->hand_over(batch);
  return true;
}

}  // namespace calve::ingest
