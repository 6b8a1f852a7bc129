#pragma once

#include <memory>
#include <mutex>
#include <string>

#include <librdkafka/rdkafka.h>

#include "kafka/client.h"

// Ownership of librdkafka's objects. Private to this folder.
namespace calve::kafka {

template <auto Destroy>
struct Deleter {
  void operator()(auto* object) const { Destroy(object); }
};
template <typename Object, auto Destroy>
using Owned = std::unique_ptr<Object, Deleter<Destroy>>;

using Config = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Failure = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;

PartitionList list_of(const Positions& positions);
PartitionList list_of(std::span<const Partition> partitions, int64_t offset = RD_KAFKA_OFFSET_INVALID);

inline std::span<const rd_kafka_topic_partition_t> entries_of(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<size_t>(list.cnt)};
}

// The largest record that a table takes, with room for its key and headers.
constexpr size_t produced_bytes_max = 80_MiB;

// One librdkafka client.
class Handle {
 public:
  // A probe is a fetcher that no open transaction holds up.
  enum class Use { member, fetcher, probe, producer };

  static Result<std::unique_ptr<Handle>> open(const ClientOptions& options, Use use);
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  [[nodiscard]] rd_kafka_t* get() const { return client_; }
  // Carries the records, rebalances and errors.
  [[nodiscard]] rd_kafka_queue_t* queue() const { return queue_.get(); }
  // librdkafka's last word on a failed connection, which says more than a request's time-out does.
  [[nodiscard]] std::string connection_trouble();
  void forget_connection_trouble();

 private:
  static void on_log(const rd_kafka_t* client, int level, const char* facility, const char* text);
  static void on_token_due(rd_kafka_t* client, const char* configuration, void* handle);
  void note_trouble(std::string_view trouble);

  rd_kafka_t* client_ = nullptr;
  Queue queue_;
  std::mutex mutex_;
  std::string connection_trouble_;
  std::string msk_region_;  // Empty unless it signs in to Amazon MSK with IAM.
};

Result<std::unique_ptr<Fetcher>> open_fetcher(const ClientOptions& options, Handle::Use use);
Result<Cuts> probe_for_cuts(const ClientOptions& options, Positions positions);
std::unique_ptr<Group> join_group(Handle& member);

}  // namespace calve::kafka
