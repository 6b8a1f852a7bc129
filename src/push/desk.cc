#include "push/desk.h"

namespace calve::push {
namespace {

// An idle table's key index is given up after this long.
constexpr Duration counter_life = 10min;

}  // namespace

Desk::Counter::Counter(const catalog::TableName& table, const Desk& desk)
    : lander(table, desk.options_.options_for, desk.services_, desk.options_.index_limits,
             desk.options_.row_group_bytes),
      partition{http_topic, static_cast<int32_t>(desk.services_.random.below(INT32_MAX))} {}

Desk::Desk(Options options, ingest::Services services) : options_(std::move(options)), services_(services) {}

std::shared_ptr<Desk::Counter> Desk::counter_for(const catalog::TableName& table) {
  const std::scoped_lock lock(mutex_);
  const Duration now = services_.clock.uptime();
  auto& [counter, used_at] = counters_[table];
  if (!counter) counter = std::make_shared<Counter>(table, *this);
  used_at = now;
  if (now >= next_sweep_at_) {
    next_sweep_at_ = now + counter_life / 10;
    std::erase_if(counters_, [&](const auto& entry) { return now - entry.second.second > counter_life; });
  }
  return counter;
}

Request Desk::prepare(const catalog::TableName& table, Idempotency idempotency,
                      std::span<const Line> records) {
  const std::shared_ptr<Counter> counter = counter_for(table);
  Request request{std::move(idempotency), std::make_shared<Parcel>()};
  Parcel& parcel = *request.parcel;
  size_t bytes = decode::record_padding;
  for (const Line& line : records) bytes += line.text.size() + 2;
  parcel.records.reserve(bytes, records.size());
  parcel.lines.reserve(records.size());
  kafka::Record record{.offset = counter->next_offset.fetch_add(std::ssize(records)),
                       .timestamp_ms = epoch_millis(services_.clock.now())};
  for (const Line& line : records) {
    record.value = line.text;
    parcel.records.append(counter->partition, {&record, 1}, {});
    parcel.lines.push_back(line.number);
    ++record.offset;
  }
  parcel.records.finish();
  counter->lander.read_ahead(request);
  return request;
}

Result<Answer> Desk::submit(const catalog::TableName& table, Request request) {
  const std::shared_ptr<Counter> counter = counter_for(table);
  std::unique_lock lock(counter->mutex);
  counter->queue.push_back(&request);
  counter->queued_bytes += request.parcel->records.filled_bytes();
  if (counter->queued_bytes >= options_.row_group_bytes) counter->is_full.notify_one();
  const uint64_t group = counter->groups_taken;
  counter->has_changed.wait(lock, [&] { return counter->groups_landed > group || !counter->has_leader; });
  if (counter->groups_landed <= group) lead(*counter, lock);
  return *std::move(request.answer);
}

void Desk::lead(Counter& counter, std::unique_lock<std::mutex>& lock) const {
  counter.has_leader = true;
  counter.is_full.wait_for(lock, counter.next_commit_at - services_.clock.uptime(),
                           [&] { return counter.queued_bytes >= options_.row_group_bytes; });
  const std::vector<Request*> group = std::exchange(counter.queue, {});
  counter.queued_bytes = 0;
  ++counter.groups_taken;
  const Duration began = services_.clock.uptime();
  lock.unlock();
  counter.lander.land(group);
  lock.lock();
  counter.next_commit_at =
      began + std::min<Duration>(counter.lander.freshness() / (options_.is_remote ? 10 : 100), 10s);
  ++counter.groups_landed;
  counter.has_leader = false;
  counter.has_changed.notify_all();
}

}  // namespace calve::push
