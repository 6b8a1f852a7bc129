#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/random.h"
#include "kafka/cluster.h"

namespace calve::ingest::testing {

// A cluster in memory, for one thread. Its logs and its group are the test's to change at will.
class FakeKafka {
 public:
  struct Entry {
    int64_t offset = 0;
    Instant time;
    std::optional<std::string> value;
    std::optional<std::string> key;
    std::string header;  // The name of one, if any.
  };
  struct Log {
    std::vector<Entry> entries;
    int64_t start = 0;
    int64_t end = 0;                    // May be past the last entry, as after a transaction.
    std::vector<int64_t> epoch_starts;  // The first offset of each leader but the first.

    // A new leader, which has only the records before `kept_end`.
    void elect(int64_t kept_end);
    void delete_before(int64_t offset);
    [[nodiscard]] int32_t epoch_at(int64_t offset) const;
    [[nodiscard]] std::optional<int64_t> cut_before(kafka::Position position) const;
  };
  struct Topic {
    std::string id;
    std::vector<Log> partitions;
  };
  // One worker's place in the group. A member that is not told of a rebalance reads on as a zombie.
  struct Member {
    std::set<kafka::Partition> wanted;
    std::set<kafka::Partition> told;
    bool is_releasing = false;
    std::set<std::string> topics;  // It is told only of partitions of these.
  };

  FakeKafka(Clock& clock, Random& random) : clock_(clock), random_(random) {}

  // Replaces any topic of that name.
  void create_topic(const std::string& name, size_t partitions);
  Log& log(const kafka::Partition& partition) {
    return topics.at(partition.topic).partitions.at(partition.index);
  }
  // The entry gets its offset and time here.
  int64_t produce(const kafka::Partition& partition, Entry entry);
  int64_t produce(const kafka::Partition& partition, std::optional<std::string> value) {
    return produce(partition, Entry{.value = std::move(value)});
  }
  [[nodiscard]] std::vector<kafka::Partition> partitions() const;

  std::unique_ptr<kafka::Cluster> connect(std::shared_ptr<Member> member);

  std::string cluster_id = "cluster";
  std::map<std::string, Topic> topics;
  kafka::Positions group_offsets;
  bool is_down = false;
  uint64_t fault_one_in = 0;  // Of look-ups and fetches; 0 for never.
  int64_t records_fetched = 0;

 private:
  class Connection;
  class Fetcher;
  class Group;

  bool fails() { return is_down || (fault_one_in > 0 && random_.one_in(fault_one_in)); }

  Clock& clock_;
  Random& random_;
};

}  // namespace calve::ingest::testing
