#include "ingest/pipeline.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "ingest/continuity.h"

namespace calve::ingest {
namespace {

// How many of these rising indexes lie in [begin, end).
int64_t count_within(const auto& indexes, size_t begin, size_t end, auto projection) {
  return std::ranges::lower_bound(indexes, end, {}, projection) -
         std::ranges::lower_bound(indexes, begin, {}, projection);
}

}  // namespace

Pipeline::Pipeline(const TableOptions& options, const Limits& limits, Scheduler& scheduler,
                   Environment environment, std::shared_ptr<upsert::KeyedWriter> keyed_writer,
                   std::shared_ptr<LateRejects> late_rejects)
    : options_(options),
      limits_(limits),
      scheduler_(scheduler),
      environment_(environment),
      keyed_writer_(std::move(keyed_writer)),
      late_rejects_(options.on_error == OnError::stop ? std::move(late_rejects) : nullptr),
      gauge_(options),
      jobs_(scheduler) {
  end_batch();
  open_.writer->release();
}

bool Pipeline::adopt(const TableView& view) {
  for (const std::string& topic : options_.topics) {
    for (const auto& [index, stored] : view.progress.sources.at(source_of(topic)).partitions) {
      Cursor& cursor = cursors_[{topic, index}];
      if (stored.position.next == cursor.committed) continue;
      if (cursor.read.next != cursor.committed) return false;
      cursor = {stored.position.next, stored.position.next, stored.position};
    }
  }
  layout_ = view.layout;
  advance();
  return true;
}

table::Position Pipeline::position(const kafka::Partition& partition) const {
  const auto found = cursors_.find(partition);
  return found == cursors_.end() ? table::Position{} : found->second.read;
}

bool Pipeline::has_uncommitted(const kafka::Partition& partition) const {
  const auto found = cursors_.find(partition);
  return found != cursors_.end() && found->second.read.next != found->second.committed;
}

void Pipeline::append(const kafka::Partition& partition, std::span<const kafka::Record> records) {
  Cursor& cursor = cursors_[partition];
  CALVE_CHECK(records.empty() || records.front().offset >= cursor.read.next);
  while (!records.empty()) {
    size_t count = 0;
    for (size_t bytes = filling_.filled_bytes(); count < records.size() && bytes < limits_.chunk_bytes;
         ++count) {
      bytes += records[count].key.size() + records[count].value.size();
    }
    const kafka::Record& last = records[count - 1];
    add(partition, cursor, records.first(count), {last.offset + 1, last.leader_epoch});
    records = records.subspan(count);
  }
}

void Pipeline::skip_to(const kafka::Partition& partition, table::Position end) {
  if (Cursor& cursor = cursors_[partition]; end.next > cursor.read.next) add(partition, cursor, {}, end);
}

void Pipeline::add(const kafka::Partition& partition, Cursor& cursor, std::span<const kafka::Record> records,
                   table::Position next) {
  if (halt()) return;
  if (!open_since_) open_since_ = environment_.clock.uptime();
  // A busy table's chunks are sized at once; a quiet table's stay small.
  if (full_chunk_records_ > 0)
    filling_.reserve(limits_.chunk_bytes * 9 / 8, std::exchange(full_chunk_records_, 0) * 9 / 8);
  if (filling_.runs().empty()) filling_since_ = environment_.clock.uptime();
  filling_.append(partition, records, next);
  cursor.read = next;
  if (filling_.filled_bytes() < limits_.chunk_bytes) return;
  full_chunk_records_ = filling_.size();
  end_chunk(false);
}

void Pipeline::end_chunk(bool ends_batch) {
  filling_.finish();
  pieces_.push_back({.records = {std::make_shared<RecordChunk>(std::exchange(filling_, {}))},
                     .ends_batch = ends_batch,
                     .fetched_at = filling_since_});
  advance();
}

void Pipeline::seal() {
  CALVE_CHECK(can_seal());
  has_sealed_ = true;
  sealed_at_ = environment_.clock.uptime();
  open_since_.reset();
  end_chunk(true);
}

void Pipeline::advance() {
  const auto is_decoded = [&](const Piece& piece) { return !piece.is_decoding && piece.layout == layout_; };
  if (is_batch_full() && !sealed_.batch) cut_batch();
  while (!is_batch_full() && !pieces_.empty() && is_decoded(pieces_.front()) &&
         !pieces_.front().decoded.needs_fitting) {
    Piece& piece = pieces_.front();
    if (late_rejects_) {
      late_rejects_->apply(*piece.records.chunk, piece.records.begin, piece.decoded.end,
                           piece.decoded.rejects);
    }
    if (!halt()) accept(piece);
    if (!halt() && piece.decoded.end < piece.records.chunk->size()) {
      piece = {.records = {piece.records.chunk, piece.decoded.end},
               .ends_batch = piece.ends_batch,
               .fetched_at = piece.fetched_at};
      break;
    }
    if (piece.ends_batch) end_batch();
    pieces_.pop_front();
  }
  // Behind records that need columns, anything decoded would have to be decoded again.
  size_t decoded_bytes = 0;
  for (Piece& piece : pieces_) {
    if (decoding_ > limits_.parallelism || decoded_bytes > limits_.row_group_bytes() / 2) break;
    if (is_decoded(piece) && piece.decoded.needs_fitting) break;
    decoded_bytes += piece.decoded.memory_bytes;
    if (!piece.is_decoding && !is_decoded(piece) && !open_.writer->is_congested()) decode(piece);
  }
}

void Pipeline::decode(Piece& piece) {
  piece.is_decoding = true;
  piece.layout = layout_;
  ++decoding_;
  // After a halt, later pieces pass through only for the end of a batch that one of them may mark.
  auto work = [layout = layout_, records = piece.records, now = environment_.clock.now(),
               skip = halt().has_value()] {
    return skip ? DecodedRows{} : layout->decode(*records.chunk, records.begin, now);
  };
  jobs_.run(Pool::compute, std::move(work), [this, &piece](DecodedRows decoded) {
    --decoding_;
    piece.is_decoding = false;
    piece.decoded = std::move(decoded);
    advance();
  });
}

std::optional<Intake::Records> Pipeline::blocked_records() const {
  if (pieces_.empty()) return std::nullopt;
  const Piece& piece = pieces_.front();
  if (piece.is_decoding || piece.layout != layout_ || !piece.decoded.needs_fitting) return std::nullopt;
  return piece.records;
}

void Pipeline::accept(const Piece& piece) {
  const auto& [chunk, begin] = piece.records;
  const DecodedRows& decoded = piece.decoded;
  if (decoded.failure) {
    // Opening the table again would not find a mistake in its settings, but a limit may not be met again.
    gauge_.halt_for({decoded.failure->is_transient() ? ErrorKind::unavailable : ErrorKind::needs_decision,
                     decoded.failure->message});
    return abandon_unaccepted();
  }
  const size_t end = gauge_.pass(*chunk, begin, decoded.end, decoded.rejects);
  account(piece, end);

  const int64_t rejected = count_within(decoded.rejects, begin, end, &decode::Reject::record);
  for (const decode::Reject& reject : std::span(decoded.rejects).first(static_cast<size_t>(rejected))) {
    open_.batch->dead_letters.add(decoded.masked ? *decoded.masked : *chunk, reject);
  }
  for (const refine::Breach& breach : decoded.breaches) {
    if (breach.record < end) ++open_.batch->breaches[breach.expectation];
  }
  if (decoded.keyed) {
    accept_changes(piece, end);
  } else {
    const int64_t rows = count_within(decoded.records, begin, end, std::identity());
    open_.writer->add(layout_->target(),
                      {rows == decoded.rows->num_rows() ? decoded.rows : decoded.rows->Slice(0, rows)},
                      decoded.memory_bytes);
  }
  if (halt()) abandon_unaccepted();
}

void Pipeline::accept_changes(const Piece& piece, size_t end) {
  KeyedRows& keyed = *piece.decoded.keyed;
  keyed.changes.entries.resize(count_within(keyed.records, 0, end, std::identity()));
  const auto may_be_bad = [](const upsert::Change& change) {
    return change.lacks_values || change.changes_key;
  };
  if (std::ranges::any_of(keyed.changes.entries, may_be_bad))
    keyed.chunk = piece.decoded.masked ? piece.decoded.masked : piece.records.chunk;
  open_.writer->add(layout_->target(), {keyed.changes.rows, piece.decoded.keyed},
                    piece.decoded.memory_bytes + (keyed.chunk ? keyed.chunk->memory_bytes() : 0));
}

void Pipeline::account(const Piece& piece, size_t end) {
  const auto& [chunk, begin] = piece.records;
  chunk->for_each_run(
      begin, end, [&](const kafka::Partition& partition, size_t from, size_t to, table::Position next) {
        Cursor& cursor = cursors_.at(partition);
        if (next.next <= cursor.accepted) return;

        const auto [entry, is_new] = open_.batch->advances.try_emplace(partition);
        table::Advance& advance = entry->second;
        if (is_new) advance = {source_of(partition.topic), partition.index, cursor.accepted};
        table::Outcomes outcomes{
            .dead_letters = count_within(piece.decoded.rejects, from, to, &decode::Reject::record),
            .null_values = count_within(piece.decoded.null_values, from, to, std::identity()),
            .filtered = count_within(piece.decoded.filtered, from, to, std::identity())};
        outcomes.rows = static_cast<int64_t>(to - from) - outcomes.total();
        advance.outcomes += outcomes;
        advance.next = next;
        Journey& journey = open_.batch->journey;
        if (!journey.fetched_at) journey.fetched_at = piece.fetched_at;
        journey.note_records(*chunk, from, to);
        cursor.accepted = next.next;
      });
}

void Pipeline::abandon_unaccepted() {
  filling_ = {};
  for (auto& [partition, cursor] : cursors_) cursor.read = {cursor.accepted};
}

void Pipeline::end_batch() {
  if (open_.writer) open_.writer->close();
  auto keyed_lane = keyed_writer_ ? make_keyed_lane(keyed_writer_, late_rejects_) : nullptr;
  sealed_ = std::exchange(
      open_, {std::make_shared<Batch>(),
              std::make_unique<BatchWriter>(scheduler_, environment_, limits_, std::move(keyed_lane))});
}

// Ends a full batch after the records accepted so far, without waiting for those still being decoded.
void Pipeline::cut_batch() {
  sealed_at_ = environment_.clock.uptime();
  // The records that an earlier seal() was to include now belong to the next batch, which is due at once.
  if (std::exchange(has_sealed_, true)) open_since_ = sealed_at_ - options_.freshness;
  for (Piece& piece : pieces_) piece.ends_batch = false;
  end_batch();
}

Result<std::shared_ptr<Batch>> Pipeline::take_batch() {
  for (const OpenBatch* part : {&open_, &sealed_}) {
    if (part->writer && part->writer->failure()) return std::unexpected(*part->writer->failure());
  }
  if (!sealed_.writer || !sealed_.writer->hand_over(*sealed_.batch)) return nullptr;
  sealed_.writer.reset();
  sealed_.batch->journey.sealed_at = sealed_at_;
  sealed_.batch->journey.written_at = environment_.clock.uptime();
  if (!sealed_.batch->advances.empty()) return sealed_.batch;
  on_committed(*sealed_.batch);  // A halt at its first record has left it empty.
  return nullptr;
}

void Pipeline::on_committed(const Batch& batch) {
  for (const auto& [partition, advance] : batch.advances) {
    cursors_.at(partition).committed = advance.next.next;
  }
  sealed_ = {};
  has_sealed_ = false;
  open_.writer->release();
}

size_t Pipeline::memory_bytes() const {
  size_t bytes = filling_.memory_bytes();
  for (const Piece& piece : pieces_) {
    bytes += piece.records.chunk->memory_bytes() + piece.decoded.memory_bytes;
    if (piece.decoded.masked) bytes += piece.decoded.masked->memory_bytes();
  }
  for (const OpenBatch* part : {&open_, &sealed_}) {
    if (part->batch) bytes += part->batch->dead_letters.memory_bytes();
    if (part->writer) bytes += part->writer->memory_bytes();
  }
  return bytes;
}

size_t Pipeline::spillable_bytes() const {
  return (filling_.size() > 0 ? filling_.memory_bytes() : 0) + open_.writer->spillable_bytes();
}

void Pipeline::spill() {
  if (filling_.memory_bytes() > open_.writer->spillable_bytes() && filling_.size() > 0) {
    end_chunk(false);
  } else {
    open_.writer->spill();
  }
}

size_t Pipeline::open_batch_bytes() const {
  return open_.writer->file_bytes() + open_.batch->dead_letters.memory_bytes();
}

bool Pipeline::is_congested() const {
  return pieces_.size() > 2 * limits_.parallelism + 1 || open_.writer->is_congested() || is_batch_full();
}

}  // namespace calve::ingest
