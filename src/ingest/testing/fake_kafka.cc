#include "ingest/testing/fake_kafka.h"

#include <algorithm>

namespace calve::ingest::testing {

using kafka::Partition;
using kafka::Positions;

// Like librdkafka, it follows a re-created topic without a word.
class FakeKafka::Fetcher final : public kafka::Fetcher {
 public:
  explicit Fetcher(FakeKafka& kafka) : kafka_(kafka) {}

  void start(const Positions& positions) override {
    for (const auto& [partition, position] : positions) next_[partition] = position;
  }
  void stop(std::span<const Partition> partitions) override {
    for (const Partition& partition : partitions) next_.erase(partition);
  }

  bool poll(Listener& listener) override {
    if (next_.empty() || kafka_.is_down) return false;
    const auto at = std::next(next_.begin(), static_cast<int64_t>(kafka_.random_.below(next_.size())));
    const Partition partition = at->first;
    const int64_t next = at->second.offset;
    const Log& log = kafka_.log(partition);
    if (log.cut_before(at->second)) {
      next_.erase(at);
      listener.on_failure(partition, {ErrorKind::needs_decision, "the log was truncated"});
      return true;
    }
    if (next < log.start || next > log.end || (next < log.end && kafka_.fails())) {
      next_.erase(at);
      listener.on_failure(partition, {ErrorKind::unavailable, "cannot fetch"});
      return true;
    }
    std::vector<kafka::Record> records;
    std::deque<kafka::Header> headers;
    const uint64_t count = 1 + kafka_.random_.below(12);
    for (auto entry = std::ranges::lower_bound(log.entries, next, {}, &Entry::offset);
         entry != log.entries.end() && records.size() < count; ++entry) {
      records.push_back(
          {.offset = entry->offset,
           .timestamp_ms = epoch_millis(entry->time),
           .leader_epoch = log.epoch_at(entry->offset),
           .key = entry->key ? *entry->key : std::string_view(),
           .value = entry->value ? *entry->value : std::string_view(),
           .headers = {&headers.emplace_back(entry->header, "{}"), entry->header.empty() ? 0U : 1U}});
    }
    kafka_.records_fetched += std::ssize(records);
    const int64_t reached = records.empty() ? log.end : records.back().offset + 1;
    if (reached > next) at->second = {reached, log.epoch_at(reached - 1)};
    if (records.empty()) {
      listener.on_end(partition, at->second);
    } else {
      listener.on_records(partition, records);
    }
    return !records.empty();
  }

 private:
  FakeKafka& kafka_;
  Positions next_;
};

class FakeKafka::Group final : public kafka::Group {
 public:
  Group(FakeKafka& kafka, std::shared_ptr<Member> member) : kafka_(kafka), member_(std::move(member)) {}

  std::optional<Change> poll() override {
    auto& [allotted, told, is_releasing, subscribed] = *member_;
    std::set<Partition> wanted = allotted;
    std::erase_if(wanted, [&](const Partition& partition) { return !subscribed.contains(partition.topic); });
    if (is_releasing || wanted == told) return std::nullopt;
    Change change{.is_revocation = !std::ranges::includes(wanted, told)};
    std::ranges::set_difference(change.is_revocation ? told : wanted, change.is_revocation ? wanted : told,
                                std::back_inserter(change.partitions));
    for (const Partition& partition : change.partitions) {
      if (told.erase(partition) == 0) told.insert(partition);
    }
    is_releasing = change.is_revocation;
    return change;
  }
  Result<> subscribe(const std::vector<std::string>& names) override {
    member_->topics = {names.begin(), names.end()};
    return {};
  }
  void release() override { member_->is_releasing = false; }
  std::optional<Error> trouble() override { return std::nullopt; }
  void copy_offsets(const Positions& positions) override {
    for (const auto& [partition, position] : positions) kafka_.group_offsets[partition] = position;
  }

 private:
  FakeKafka& kafka_;
  std::shared_ptr<Member> member_;
};

class FakeKafka::Connection final : public kafka::Cluster {
 public:
  Connection(FakeKafka& kafka, std::shared_ptr<Member> member) : kafka_(kafka), member_(std::move(member)) {}

  Result<std::vector<std::string>> list_topics() override {
    if (kafka_.fails()) return fail(ErrorKind::unavailable, "cannot reach Kafka");
    return kafka_.topics | std::views::keys | std::ranges::to<std::vector>();
  }

  Result<kafka::Topics> describe(const std::vector<std::string>& names) override { return survey(names); }

  Result<kafka::Topics> survey(const std::vector<std::string>& names) override {
    if (kafka_.fails()) return fail(ErrorKind::unavailable, "cannot reach Kafka");
    kafka::Topics found;
    for (const std::string& name : names) {
      if (!kafka_.topics.contains(name)) {
        found.emplace(name, fail(ErrorKind::not_found, "the topic '{}' does not exist", name));
        continue;
      }
      kafka::Topic topic{kafka_.cluster_id, kafka_.topics.at(name).id};
      for (const Log& log : kafka_.topics.at(name).partitions) {
        topic.partitions.push_back({log.start, log.end, log.end});
      }
      found.emplace(name, topic);
    }
    return found;
  }

  Result<Positions> offsets_at(const std::vector<Partition>& partitions, Instant time) override {
    Positions positions;
    for (const Partition& partition : partitions) {
      const auto& entries = kafka_.log(partition).entries;
      if (const auto entry = std::ranges::lower_bound(entries, time, {}, &Entry::time);
          entry != entries.end()) {
        positions[partition] = {entry->offset};
      }
    }
    return positions;
  }

  Result<Positions> group_offsets(const std::vector<Partition>&, const std::string&) override {
    return kafka_.group_offsets;
  }
  Result<int64_t> count_members(const std::string&) override { return 0; }
  Result<kafka::Cuts> find_cuts(const Positions& positions) override {
    if (kafka_.fails()) return fail(ErrorKind::unavailable, "cannot reach Kafka");
    kafka::Cuts cuts;
    for (const auto& [partition, position] : positions) {
      if (const auto cut = kafka_.log(partition).cut_before(position)) cuts[partition] = *cut;
    }
    return cuts;
  }
  Result<std::unique_ptr<kafka::Fetcher>> make_fetcher() override {
    return std::make_unique<Fetcher>(kafka_);
  }
  std::unique_ptr<kafka::Group> join() override { return std::make_unique<Group>(kafka_, member_); }

 private:
  FakeKafka& kafka_;
  std::shared_ptr<Member> member_;
};

void FakeKafka::Log::elect(int64_t kept_end) {
  std::erase_if(entries, [&](const Entry& entry) { return entry.offset >= kept_end; });
  for (int64_t& first : epoch_starts) first = std::min(first, kept_end);
  epoch_starts.push_back(end = kept_end);
}

void FakeKafka::Log::delete_before(int64_t offset) {
  std::erase_if(entries, [&](const Entry& entry) { return entry.offset < offset; });
  start = offset;
}

int32_t FakeKafka::Log::epoch_at(int64_t offset) const {
  return static_cast<int32_t>(std::ranges::upper_bound(epoch_starts, offset) - epoch_starts.begin());
}

// A broker forgets the epochs of records that it has deleted.
std::optional<int64_t> FakeKafka::Log::cut_before(kafka::Position position) const {
  const auto [offset, epoch] = position;
  const int64_t epoch_end =
      epoch >= 0 && epoch < std::ssize(epoch_starts) ? std::max(epoch_starts[epoch], start) : end;
  return epoch >= 0 && epoch_end < offset ? std::optional(epoch_end) : std::nullopt;
}

void FakeKafka::create_topic(const std::string& name, size_t partitions) {
  topics[name] = {random_.uuid(), std::vector<Log>(partitions)};
}

int64_t FakeKafka::produce(const Partition& partition, Entry entry) {
  Log& target = log(partition);
  entry.offset = target.end;
  entry.time = clock_.now();
  target.entries.push_back(std::move(entry));
  return target.end++;
}

std::vector<Partition> FakeKafka::partitions() const {
  std::vector<Partition> all;
  for (const auto& [name, topic] : topics) {
    for (int32_t index = 0; index < std::ssize(topic.partitions); ++index) all.push_back({name, index});
  }
  return all;
}

std::unique_ptr<kafka::Cluster> FakeKafka::connect(std::shared_ptr<Member> member) {
  return std::make_unique<Connection>(*this, std::move(member));
}

}  // namespace calve::ingest::testing
