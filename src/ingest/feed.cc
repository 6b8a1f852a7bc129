#include "ingest/feed.h"

#include <algorithm>

namespace calve::ingest {

void Feed::route(Routing routing) {
  std::vector<kafka::Partition> stopping;
  for (const auto& [partition, stream] : streams_) {
    if (!routing.contains(partition)) stopping.push_back(partition);
  }
  for (const kafka::Partition& partition : stopping) streams_.erase(partition);
  if (!stopping.empty()) fetcher_->stop(stopping);

  kafka::Positions starting;
  tables_.clear();
  for (auto& [partition, tables] : routing) {
    const auto positions = tables | std::views::transform([&](TableTask* table) {
                             return table->intake()->position(partition);
                           });
    // Of those, the oldest epoch is the likeliest to have been cut off. As unsigned, none comes last.
    table::Position first = std::ranges::min(positions, {}, [](table::Position position) {
      return std::pair(position.next, static_cast<uint32_t>(position.epoch));
    });
    Stream& stream = streams_[partition];
    if (first.epoch < 0 && first.next == stream.position.next) first = stream.position;
    if (first != stream.position) starting[partition] = {first.next, first.epoch};
    tables_.insert(tables_.end(), tables.begin(), tables.end());
    stream = {std::move(tables), first};
  }
  std::ranges::sort(tables_);
  tables_.erase(std::ranges::unique(tables_).begin(), tables_.end());
  if (!starting.empty()) fetcher_->start(starting);
}

bool Feed::poll() {
  const auto is_congested = [](const TableTask* table) {
    return table->intake() != nullptr && table->intake()->is_congested();
  };
  if (std::ranges::any_of(tables_, is_congested) || (quota_ != nullptr && !quota_->is_open())) return false;
  const bool had_any = fetcher_->poll(*this);
  if (!std::exchange(has_left_a_table_behind_, false)) return had_any;
  Routing routing;
  for (const auto& [partition, stream] : streams_) {
    for (TableTask* table : stream.tables) {
      if (table->intake() != nullptr) routing[partition].push_back(table);
    }
  }
  route(std::move(routing));
  return true;
}

// The broker vouches only for the stream's own position. Another table's may lie in a part of the log that a
// later leader has replaced, so before it passes into that leader's records, it is read from and checked too.
bool Feed::may_take(const Intake& intake, const kafka::Partition& partition, table::Position end) {
  const table::Position own = intake.position(partition);
  const table::Position shared = streams_.at(partition).position;
  const bool is_vouched_for = own == shared || own.epoch < 0 || (end.epoch >= 0 && end.epoch <= own.epoch);
  if (own.next >= end.next || (own.next >= shared.next && is_vouched_for)) return true;
  has_left_a_table_behind_ = true;
  return false;
}

void Feed::on_records(const kafka::Partition& partition, std::span<const kafka::Record> records) {
  Stream& stream = streams_.at(partition);
  const table::Position end{records.back().offset + 1, records.back().leader_epoch};
  for (TableTask* table : stream.tables) {
    const Intake* intake = table->intake();
    if (intake != nullptr && !intake->halt() && may_take(*intake, partition, end))
      table->on_records(partition, records);
  }
  if (end.next > stream.position.next) stream.position = end;
  if (quota_ == nullptr) return;
  size_t bytes = 0;
  for (const kafka::Record& record : records) bytes += record.key.size() + record.value.size();
  quota_->charge(bytes);
}

void Feed::on_end(const kafka::Partition& partition, kafka::Position reached) {
  Stream& stream = streams_.at(partition);
  const table::Position end{reached.offset, reached.leader_epoch};
  if (end.next <= stream.position.next) return;
  for (const TableTask* table : stream.tables) {
    Intake* intake = table->intake();
    if (intake != nullptr && !intake->halt() && may_take(*intake, partition, end))
      intake->skip_to(partition, end);
  }
  stream.position = end;
}

void Feed::on_failure(const kafka::Partition& partition, const Error& error) {
  Stream& stream = streams_.at(partition);
  const table::Position failed_at = std::exchange(stream.position, {-1});
  // The other tables go on from their own positions.
  has_left_a_table_behind_ = true;
  for (TableTask* table : stream.tables) {
    if (table->intake() == nullptr) continue;
    const table::Position own = table->intake()->position(partition);
    const bool shares_epoch = own.epoch == failed_at.epoch || own.epoch < 0;
    if (own.next == failed_at.next && (shares_epoch || error.kind != ErrorKind::needs_decision))
      table->on_read_failure(partition, error);
  }
}

}  // namespace calve::ingest
