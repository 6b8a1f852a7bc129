#include "ingest/router.h"

#include <algorithm>

namespace calve::ingest {
namespace {

// The ledger lists each until the floor passes it, so their number bounds its size.
constexpr size_t unroutables_per_batch_max = 2000;
constexpr size_t unroutable_runs_max = 10'000;

}  // namespace

Router::Router(const TableOptions& options, const Limits& limits, Scheduler& scheduler,
               Environment environment)
    : options_(options),
      limits_(limits),
      scheduler_(scheduler),
      environment_(environment),
      gauge_(options),
      jobs_(scheduler) {}

bool Router::any_outlet(auto predicate) const {
  return std::ranges::any_of(outlets_, [&](const auto& entry) { return predicate(*entry.second); });
}

bool Router::adopt(const TableView& view) {
  for (const std::string& topic : options_.topics) {
    for (const auto& [index, stored] : view.progress.sources.at(source_of(topic)).partitions) {
      const kafka::Partition partition{topic, index};
      const table::Position floor = stored.position;
      const table::Position decided = view.progress.position(decided_source_of(topic), index);
      Cursor& cursor = cursors_[partition];
      if (cursor.floor == floor.next && cursor.decided == decided.next) continue;
      if (cursor.read.next != cursor.floor || cursor.seen.next != cursor.floor ||
          cursor.deciding.next != cursor.decided)
        return false;
      cursor = {floor.next, decided.next, decided, floor, floor, floor};
    }
  }
  classifier_ = view.classifier;
  for (const catalog::TableName& name : classifier_->ledger.tables) {
    std::unique_ptr<Outlet>& outlet = outlets_[name];
    if (!outlet) {
      outlet = std::make_unique<Outlet>(options_.route->options_for(name, options_.topics), limits_,
                                        scheduler_, environment_);
      outlet->table().set_gate([this](const Batch& batch) { return may_commit(batch); });
    }
    outlet->table().set_floor(view.progress);
  }
  flow();
  return true;
}

table::Position Router::position(const kafka::Partition& partition) const {
  const auto found = cursors_.find(partition);
  return found == cursors_.end() ? table::Position{} : found->second.read;
}

table::Position Router::furthest(const kafka::Partition& partition) const {
  const auto found = cursors_.find(partition);
  if (found == cursors_.end()) return {};
  return std::ranges::max(found->second.read, found->second.deciding, {}, &table::Position::next);
}

bool Router::has_uncommitted(const kafka::Partition& partition) const {
  const auto found = cursors_.find(partition);
  if (found == cursors_.end()) return false;
  const Cursor& cursor = found->second;
  const auto holds_some = [&](Outlet& outlet) {
    return outlet.table().pipeline() != nullptr && outlet.table().pipeline()->has_uncommitted(partition);
  };
  return cursor.read.next != cursor.offered.next || cursor.deciding.next != cursor.decided ||
         floor_of(partition, cursor).next > cursor.floor || any_outlet(holds_some);
}

void Router::append(const kafka::Partition& partition, std::span<const kafka::Record> records) {
  if (!records.empty()) add(partition, records, {records.back().offset + 1, records.back().leader_epoch});
}

void Router::skip_to(const kafka::Partition& partition, table::Position end) {
  if (end.next > position(partition).next) add(partition, {}, end);
}

void Router::add(const kafka::Partition& partition, std::span<const kafka::Record> records,
                 table::Position next) {
  if (halt()) return;
  filling_.append(partition, records, next);
  cursors_[partition].read = next;
  if (filling_.filled_bytes() >= limits_.chunk_bytes) end_chunk();
}

void Router::end_chunk() {
  filling_.finish();
  pieces_.push_back(
      std::make_shared<Piece>(Records{std::make_shared<RecordChunk>(std::exchange(filling_, {}))}));
  flow();
}

void Router::advance() {
  for (const auto& [name, outlet] : outlets_) outlet->step();
  seek();
  // The tables' freshness counts from when they get a record, so none waits here for a full chunk.
  if (pieces_.empty() && !filling_.runs().empty()) end_chunk();
  flow();
  if (classifier_->ledger.unroutable_runs() > unroutable_runs_max) hurry_tables();
}

void Router::flow() {
  while (!pieces_.empty() && pieces_.front()->classified && !pieces_.front()->classified->needs_fitting) {
    const std::shared_ptr<Piece> piece = pieces_.front();
    const auto is_awaited = [&](const catalog::TableName& name) {
      return outlets_.contains(name) && outlets_.at(name)->is_worth_waiting_for();
    };
    if (std::ranges::any_of(piece->classified->tables, is_awaited)) break;
    accept(*piece);
    if (halt()) return drop_unoffered();
    if (const size_t end = piece->classified->end; end < piece->records.chunk->size()) {
      *piece = {{piece->records.chunk, end}, piece->hurries_tables};
      break;
    }
    pieces_.pop_front();
    for (const auto& [name, outlet] : outlets_) {
      if (piece->hurries_tables) outlet->table().seal_if_due(0s);
    }
  }
  for (const auto& piece : pieces_ | std::views::take(limits_.parallelism + 1)) {
    const bool is_blocked = piece->classified && piece->classified->needs_fitting;
    if (is_blocked && piece->classifier == classifier_) break;
    if (is_blocked || !piece->classifier) classify(*piece);
  }
}

void Router::classify(Piece& piece) {
  piece.classifier = classifier_;
  piece.classified.reset();
  const auto shared = *std::ranges::find(pieces_, &piece, &std::shared_ptr<Piece>::get);
  jobs_.run(
      Pool::compute,
      [classifier = classifier_, records = piece.records] {
        return classifier->classify(*records.chunk, records.begin);
      },
      [this, shared](Classified classified) {
        shared->classified = std::move(classified);
        flow();
      });
}

std::optional<Intake::Records> Router::blocked_records() const {
  if (pieces_.empty()) return std::nullopt;
  const Piece& piece = *pieces_.front();
  if (!piece.classified || !piece.classified->needs_fitting || piece.classifier != classifier_)
    return std::nullopt;
  return piece.records;
}

void Router::accept(const Piece& piece) {
  const auto& [chunk, begin] = piece.records;
  const size_t end = gauge_.pass(*chunk, begin, piece.classified->end, piece.classified->rejects);
  chunk->for_each_run(begin, end,
                      [&](const kafka::Partition& partition, size_t from, size_t to, table::Position next) {
                        if (next.next > cursors_.at(partition).offered.next)
                          accept_run(piece, partition, from, to, next);
                      });
}

void Router::accept_run(const Piece& piece, const kafka::Partition& partition, size_t begin, size_t end,
                        table::Position next) {
  const RecordChunk& chunk = *piece.records.chunk;
  const Classified& classified = *piece.classified;
  Cursor& cursor = cursors_.at(partition);
  const int64_t first_new = std::max(cursor.deciding.next, cursor.offered.next);

  std::vector<kafka::Header> headers;
  std::vector<std::vector<kafka::Record>> shares(classified.tables.size());
  table::Outcomes outcomes;
  for (const auto [at, record] : std::views::enumerate(chunk.records(begin, end, headers))) {
    const int32_t choice = classified.choices[begin + at - piece.records.begin];
    if (choice != Classified::no_table) shares[choice].push_back(record);
    if (record.offset >= first_new) ++(choice != Classified::no_table ? outcomes.rows : outcomes.null_values);
  }
  for (const auto& [name, share] : std::views::zip(classified.tables, shares)) {
    if (!share.empty()) outlets_.at(name)->offer(partition, share);
  }
  cursor.offered = next;
  if (next.next > cursor.seen.next) cursor.seen = next;
  if (next.next <= first_new) return;

  if (open_->advances.empty()) open_since_ = environment_.clock.uptime();
  table::Advance& advance =
      open_->advances
          .try_emplace(partition, decided_source_of(partition.topic), partition.index, cursor.deciding.next)
          .first->second;
  Decision& decision =
      open_->decisions.try_emplace(partition, first_new, 0, options_.route->rule).first->second;
  for (auto reject = std::ranges::lower_bound(classified.rejects, begin, {}, &decode::Reject::record);
       reject != classified.rejects.end() && reject->record < end; ++reject) {
    open_->dead_letters.add(chunk, *reject);
    decision.add_unroutable(chunk.offset(reject->record));
    ++outcomes.dead_letters;
    --outcomes.null_values;
  }
  advance.outcomes += outcomes;
  cursor.deciding = advance.next = next;
  decision.end = next.next;
}

// Goes back for tables that have missed records, and forward again once none gains from that.
void Router::seek() {
  // A replay obeys only what the ledger has committed.
  const bool may_go_back = open_->advances.empty() && !sealed_ && !halt();
  wants_replay_ = false;
  bool has_moved = false;
  for (auto& [partition, cursor] : cursors_) {
    const int64_t before = cursor.offered.next;
    bool is_replaying = false;
    for (const auto& [name, outlet] : outlets_) is_replaying |= outlet->follow_replay(partition, before);
    if (!is_replaying) cursor.offered = cursor.seen;
    for (const auto& [name, outlet] : outlets_) {
      if (!outlet->needs_replay(partition)) continue;
      wants_replay_ = true;
      if (!may_go_back) continue;
      outlet->begin_replay(partition);
      if (const int64_t first = *outlet->first_owed(partition); first < cursor.offered.next)
        cursor.offered = {first, cursor.seen.epoch};
    }
    has_moved |= cursor.offered.next != before;
  }
  if (has_moved) drop_unoffered();
}

void Router::drop_unoffered() {
  filling_ = {};
  pieces_.clear();
  for (auto& [partition, cursor] : cursors_) cursor.read = cursor.offered;
  ++seeks_;
}

// Its epoch may be that of a later record, which proves as much.
table::Position Router::floor_of(const kafka::Partition& partition, const Cursor& cursor) const {
  table::Position floor = cursor.seen;
  for (const auto& [name, outlet] : outlets_) {
    if (const auto owed = outlet->first_owed(partition); owed && *owed < floor.next)
      floor.next = std::max(*owed, cursor.floor);
  }
  return floor;
}

bool Router::may_commit(const Batch& batch) const {
  return std::ranges::all_of(batch.advances, [&](const auto& entry) {
    return entry.second.next.next <= cursors_.at(entry.first).decided;
  });
}

bool Router::can_seal() const {
  const auto can_rise = [&](const auto& entry) {
    return floor_of(entry.first, entry.second).next > entry.second.floor;
  };
  return !sealed_ && (!open_->advances.empty() || std::ranges::any_of(cursors_, can_rise));
}

bool Router::is_due(Duration patience) const {
  const Duration now = environment_.clock.uptime();
  if (!open_->advances.empty() && (now - open_since_ >= patience || wants_replay_ ||
                                   open_->dead_letters.rejects().size() >= unroutables_per_batch_max ||
                                   any_outlet([](Outlet& outlet) { return outlet.table().is_at_gate(); }))) {
    return true;
  }
  // The floor rises once a round of commits is over, and only now and then while it is being caught up with.
  const auto is_cleared = [&](const auto& entry) {
    return std::min(floor_of(entry.first, entry.second).next, entry.second.decided) > entry.second.floor;
  };
  const bool is_catching_up = std::ranges::any_of(
      cursors_, [](const auto& entry) { return entry.second.seen.next < entry.second.decided; });
  return std::ranges::any_of(cursors_, is_cleared) &&
         (now - sealed_at_ >= patience ||
          (!is_catching_up && !any_outlet([](Outlet& outlet) { return outlet.table().is_committing(); })));
}

void Router::seal() {
  // Tables that fall due together share one commit of the ledger.
  for (const auto& [name, outlet] : outlets_) {
    if (!open_->advances.empty()) outlet->table().seal_if_due(outlet->table().options().freshness / 4);
  }
  for (const auto& [partition, cursor] : cursors_) {
    const table::Position floor = floor_of(partition, cursor);
    if (floor.next == cursor.floor && !open_->advances.contains(partition)) continue;
    open_->floors.push_back({source_of(partition.topic), partition.index, cursor.floor, floor});
  }
  sealed_ = std::exchange(open_, std::make_shared<Batch>());
  sealed_at_ = environment_.clock.uptime();
}

void Router::on_committed(const Batch& batch) {
  for (const auto& [partition, advance] : batch.advances) cursors_.at(partition).decided = advance.next.next;
  for (const table::Advance& floor : batch.floors)
    cursors_.at({*topic_of(floor.source), floor.partition}).floor = floor.next.next;
  sealed_.reset();
}

bool Router::is_empty() const {
  return pieces_.empty() && filling_.runs().empty() && !sealed_ && !can_seal() &&
         !any_outlet([](Outlet& outlet) { return outlet.table().is_busy(); });
}

size_t Router::memory_bytes() const {
  size_t bytes =
      filling_.memory_bytes() + open_batch_bytes() + (sealed_ ? sealed_->dead_letters.memory_bytes() : 0);
  for (const auto& piece : pieces_) bytes += piece->records.chunk->memory_bytes();
  return bytes;
}

bool Router::is_congested() const {
  return pieces_.size() > 2 * limits_.parallelism + 1 ||
         open_->dead_letters.rejects().size() >= unroutables_per_batch_max || is_stuck();
}

bool Router::is_stuck() const {
  return laggard() != nullptr && classifier_->ledger.unroutable_runs() > unroutable_runs_max;
}

std::vector<TableTask*> Router::tables() const {
  std::vector<TableTask*> tables;
  tables.reserve(outlets_.size());
  for (const auto& [name, outlet] : outlets_) tables.push_back(&outlet->table());
  return tables;
}

void Router::hurry_tables() {
  if (!filling_.runs().empty()) end_chunk();
  if (!pieces_.empty()) {
    pieces_.back()->hurries_tables = true;
    return;
  }
  for (const auto& [name, outlet] : outlets_) outlet->table().seal_if_due(0s);
}

const TableTask* Router::laggard() const {
  for (const auto& [name, outlet] : outlets_) {
    if (outlet->is_lagging()) return &outlet->table();
  }
  return nullptr;
}

}  // namespace calve::ingest
