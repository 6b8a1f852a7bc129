#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

// What Calve needs of Kafka. Owning a partition and reading it are apart, so that tables' progress
// alone decides where reading starts and a rebalance never moves it.
namespace calve::kafka {

struct Partition {
  std::string topic;
  int32_t index = 0;

  auto operator<=>(const Partition&) const = default;
  friend std::string format_as(const Partition& partition) {
    return fmt::format("topic {} partition {}", partition.topic, partition.index);
  }
};

struct Position {
  int64_t offset = 0;
  int32_t leader_epoch = -1;  // Of the record before `offset`; -1 if unknown.
};

using Positions = std::map<Partition, Position>;
using Cuts = std::map<Partition, int64_t>;

// In these, a view whose data() is null stands for Kafka's null.
struct Header {
  std::string_view key;
  std::string_view value;
};

struct Record {
  int64_t offset = 0;
  int64_t timestamp_ms = -1;
  int32_t leader_epoch = -1;
  std::string_view key;
  std::string_view value;
  std::span<const Header> headers;
  bool has_unreadable_headers = false;
};

struct PartitionBounds {
  int64_t start = 0;
  int64_t stable_end = 0;  // Where the first open transaction begins, or else `end`.
  int64_t end = 0;
};

struct Topic {
  std::string cluster_id;
  std::string id;  // Empty where brokers are too old to have one.
  std::vector<PartitionBounds> partitions;
};

// Each topic fails or succeeds by itself. One that does not exist is `not_found`.
using Topics = std::map<std::string, Result<Topic>>;

// Reads committed records. Not thread-safe, and no method waits for a broker.
class Fetcher {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // In offset order with nothing left out since start(). The views last for this call.
    virtual void on_records(const Partition& partition, std::span<const Record> records) = 0;
    // There is nothing more to read before `end`, which may be past the last record.
    virtual void on_end(const Partition& partition, Position end) = 0;
    // Reading has stopped until the next start(). A log that was truncated is `needs_decision`, and a batch
    // that cannot be read is `corrupt`.
    virtual void on_failure(const Partition& partition, const Error& error) = 0;
  };

  virtual ~Fetcher() = default;
  // Drops whatever was fetched ahead for these partitions, and reads them from these positions.
  virtual void start(const Positions& positions) = 0;
  virtual void stop(std::span<const Partition> partitions) = 0;
  // Delivers a bounded amount, and is true if there was any. The listener must not call back.
  virtual bool poll(Listener& listener) = 0;
};

// Membership of a consumer group. Not thread-safe. Destroying it leaves the group.
class Group {
 public:
  struct Change {
    bool is_revocation = false;  // To be answered with release().
    std::vector<Partition> partitions;
  };

  virtual ~Group() = default;
  // Never waits, and must be called every few seconds.
  virtual std::optional<Change> poll() = 0;
  // These topics instead of the ones before.
  virtual Result<> subscribe(const std::vector<std::string>& topics) = 0;
  // Lets the group give the revoked partitions to their next owner.
  virtual void release() = 0;
  // Why this worker is not a member, if that is for more than a moment. Ask every few seconds.
  virtual std::optional<Error> trouble() = 0;
  // A copy for lag tools. Never waits, and may be lost.
  virtual void copy_offsets(const Positions& positions) = 0;
};

// Thread-safe. The look-ups wait a few seconds at most.
class Cluster {
 public:
  virtual ~Cluster() = default;

  virtual Result<std::vector<std::string>> list_topics() = 0;
  // Identities and partition counts only: the bounds are zero.
  virtual Result<Topics> describe(const std::vector<std::string>& topics) = 0;
  virtual Result<Topics> survey(const std::vector<std::string>& topics) = 0;
  // For each partition, the first offset with a timestamp at or after `time`, if there is one.
  virtual Result<Positions> offsets_at(const std::vector<Partition>& partitions, Instant time) = 0;
  // For each partition, what the group has committed, if anything. It fails while a transaction is about to
  // change that.
  virtual Result<Positions> group_offsets(const std::vector<Partition>& partitions,
                                          const std::string& group) = 0;
  virtual Result<int64_t> count_members(const std::string& group) = 0;
  // Whether the logs still lead up to these positions, which must lie within them. For each that was
  // truncated instead, the offset where it parts from what was read. One without an epoch passes.
  virtual Result<Cuts> find_cuts(const Positions& positions) = 0;

  virtual Result<std::unique_ptr<Fetcher>> make_fetcher() = 0;
  // At most once. The group must not outlive the cluster.
  virtual std::unique_ptr<Group> join() = 0;
};

}  // namespace calve::kafka
