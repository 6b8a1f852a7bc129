#include "kafka/client.h"

#include <atomic>

#include "kafka/handle.h"
#include "kafka/security.h"

namespace calve::kafka {
namespace {

constexpr int request_timeout_ms = 4000;
constexpr int32_t no_broker = -1;

using AdminOptions = Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy>;

Error topic_error(const std::string& topic, rd_kafka_resp_err_t error) {
  if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
    return {ErrorKind::not_found,
            fmt::format("the topic '{}' does not exist; create it, or correct its name", topic)};
  }
  return {ErrorKind::unavailable, fmt::format("topic '{}': {}{}", topic, rd_kafka_err2str(error),
                                              error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED
                                                  ? "; allow this user to read and describe it"
                                                  : "")};
}

// As Kafka's own tools print it. librdkafka uses the other base64 alphabet.
std::string topic_id_text(const rd_kafka_Uuid_t* id) {
  if (rd_kafka_Uuid_most_significant_bits(id) == 0 && rd_kafka_Uuid_least_significant_bits(id) == 0) {
    return {};
  }
  std::string text = rd_kafka_Uuid_base64str(id);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

// Look-ups share the group member's handle. It fetches nothing, so they never queue behind a long poll.
class RdCluster final : public Cluster {
 public:
  RdCluster(ClientOptions options, std::unique_ptr<Handle> member)
      : options_(std::move(options)), member_(std::move(member)) {}

  Result<std::vector<std::string>> list_topics() override {
    const rd_kafka_metadata_t* answer = nullptr;
    if (const auto error =
            rd_kafka_metadata(member_->get(), /*all_topics=*/1, nullptr, &answer, request_timeout_ms)) {
      return unreachable(rd_kafka_err2str(error));
    }
    const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
    std::vector<std::string> names;
    for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt))
      names.emplace_back(topic.topic);
    return names;
  }

  Result<Topics> describe(const std::vector<std::string>& names) override {
    const int32_t broker = CALVE_TRY(find_broker());
    if (names.empty()) return Topics{};
    std::vector<const char*> pointers;
    pointers.reserve(names.size());
    for (const std::string& name : names) pointers.push_back(name.c_str());
    const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> collection(
        rd_kafka_TopicCollection_of_topic_names(pointers.data(), pointers.size()));
    const Event event = CALVE_TRY(request(RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, [&](auto* options, auto* queue) {
      rd_kafka_AdminOptions_set_broker(options, broker, nullptr, 0);
      rd_kafka_DescribeTopics(member_->get(), collection.get(), options, queue);
    }));

    const std::string cluster_id = this->cluster_id();
    size_t count = 0;
    const auto** found =
        rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(event.get()), &count);
    Topics topics;
    for (const auto* description : std::span(found, count)) {
      const std::string name = rd_kafka_TopicDescription_name(description);
      size_t partitions = 0;
      rd_kafka_TopicDescription_partitions(description, &partitions);
      if (const auto error = rd_kafka_error_code(rd_kafka_TopicDescription_error(description))) {
        topics.emplace(name, std::unexpected(topic_error(name, error)));
      } else {
        topics.emplace(name, Topic{cluster_id, topic_id_text(rd_kafka_TopicDescription_topic_id(description)),
                                   std::vector<PartitionBounds>(partitions)});
      }
    }
    for (const std::string& name : names) {
      topics.emplace(name, std::unexpected(topic_error(name, RD_KAFKA_RESP_ERR__PARTIAL)));
    }
    return topics;
  }

  Result<Topics> survey(const std::vector<std::string>& names) override {
    Topics topics = CALVE_TRY(describe(names));
    std::vector<Partition> partitions;
    for (const auto& [name, topic] : topics) {
      for (int32_t index = 0; topic && index < std::ssize(topic->partitions); ++index) {
        partitions.push_back({name, index});
      }
    }
    const auto fill = [&](int64_t PartitionBounds::* bound, int64_t which,
                          rd_kafka_IsolationLevel_t isolation) {
      return list_offsets(partitions, which, isolation, [&](const rd_kafka_topic_partition_t& entry) {
        Result<Topic>& topic = topics.at(entry.topic);
        if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR || entry.offset < 0) {
          topic = std::unexpected(partition_error(entry));
        }
        if (topic) topic->partitions.at(static_cast<size_t>(entry.partition)).*bound = entry.offset;
      });
    };
    // In this order, so that the three never cross while the log moves.
    CALVE_TRY(fill(&PartitionBounds::start, RD_KAFKA_OFFSET_SPEC_EARLIEST,
                   RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED));
    CALVE_TRY(fill(&PartitionBounds::stable_end, RD_KAFKA_OFFSET_SPEC_LATEST,
                   RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED));
    CALVE_TRY(
        fill(&PartitionBounds::end, RD_KAFKA_OFFSET_SPEC_LATEST, RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED));
    return topics;
  }

  Result<Positions> offsets_at(const std::vector<Partition>& partitions, Instant time) override {
    Result<Positions> positions;
    CALVE_TRY(list_offsets(partitions, std::max<int64_t>(epoch_millis(time + 999us), 0),
                           RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED, [&](const auto& entry) {
                             // A silent leader's partitions come back with neither error nor offset.
                             if (entry.offset < RD_KAFKA_OFFSET_END) {
                               positions = std::unexpected(partition_error(entry));
                             }
                             collect(entry, positions);
                           }));
    return positions;
  }

  Result<Positions> group_offsets(const std::vector<Partition>& partitions,
                                  const std::string& group) override {
    const Owned<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy> query(
        rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), list_of(partitions).get()));
    const Event event =
        CALVE_TRY(request(RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS, [&](auto* options, auto* queue) {
          CALVE_CHECK(rd_kafka_AdminOptions_set_require_stable_offsets(options, 1) == nullptr);
          auto* queries = query.get();
          rd_kafka_ListConsumerGroupOffsets(member_->get(), &queries, 1, options, queue);
        }));
    size_t count = 0;
    const auto** groups = rd_kafka_ListConsumerGroupOffsets_result_groups(
        rd_kafka_event_ListConsumerGroupOffsets_result(event.get()), &count);
    Result<Positions> positions;
    for (const auto* result : std::span(groups, count)) {
      if (const auto* error = rd_kafka_group_result_error(result)) {
        return fail(ErrorKind::unavailable, "consumer group '{}': {}", group, rd_kafka_error_string(error));
      }
      for (const auto& entry : entries_of(*rd_kafka_group_result_partitions(result))) {
        collect(entry, positions);
      }
    }
    return positions;
  }

  Result<int64_t> count_members(const std::string& group) override {
    const Event event =
        CALVE_TRY(request(RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS, [&](auto* options, auto* queue) {
          const char* name = group.c_str();
          rd_kafka_DescribeConsumerGroups(member_->get(), &name, 1, options, queue);
        }));
    size_t count = 0;
    const auto** groups = rd_kafka_DescribeConsumerGroups_result_groups(
        rd_kafka_event_DescribeConsumerGroups_result(event.get()), &count);
    CALVE_CHECK(count == 1);
    const rd_kafka_error_t* error = rd_kafka_ConsumerGroupDescription_error(*groups);
    if (error != nullptr && rd_kafka_error_code(error) != RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND) {
      return fail(ErrorKind::unavailable, "consumer group '{}': {}", group, rd_kafka_error_string(error));
    }
    return rd_kafka_ConsumerGroupDescription_member_count(*groups);
  }

  Result<Cuts> find_cuts(const Positions& positions) override { return probe_for_cuts(options_, positions); }
  Result<std::unique_ptr<Fetcher>> make_fetcher() override {
    return open_fetcher(options_, Handle::Use::fetcher);
  }
  std::unique_ptr<Group> join() override { return join_group(*member_); }

 private:
  static Error partition_error(const rd_kafka_topic_partition_t& entry) {
    return {ErrorKind::unavailable,
            fmt::format("cannot look up offsets of {}: {}", Partition{entry.topic, entry.partition},
                        entry.err == RD_KAFKA_RESP_ERR_NO_ERROR ? "its leader did not answer"
                                                                : rd_kafka_err2str(entry.err))};
  }

  static void collect(const rd_kafka_topic_partition_t& entry, Result<Positions>& positions) {
    if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) positions = std::unexpected(partition_error(entry));
    if (positions && entry.offset >= 0) (*positions)[{entry.topic, entry.partition}].offset = entry.offset;
  }

  std::unexpected<Error> unreachable(const char* reason) {
    broker_ = no_broker;
    const std::string trouble = member_->connection_trouble();
    return fail(ErrorKind::unavailable, "cannot reach Kafka at {}: {}{}", options_.brokers,
                trouble.empty() ? reason : trouble, security_advice(trouble, options_));
  }

  // Any broker can describe topics. librdkafka would otherwise wait for a controller, which some clusters
  // never name.
  Result<int32_t> find_broker() {
    if (const int32_t known = broker_; known != no_broker) return known;
    const rd_kafka_metadata_t* answer = nullptr;
    if (const auto error =
            rd_kafka_metadata(member_->get(), /*all_topics=*/0, nullptr, &answer, request_timeout_ms)) {
      return unreachable(rd_kafka_err2str(error));
    }
    const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
    if (metadata->broker_cnt == 0) return unreachable("the cluster lists no brokers");
    return broker_ = metadata->brokers[brokers_tried_++ % static_cast<size_t>(metadata->broker_cnt)].id;
  }

  std::string cluster_id() {
    char* text = rd_kafka_clusterid(member_->get(), 0);
    std::string id = text != nullptr ? text : "";
    rd_kafka_mem_free(member_->get(), text);
    return id;
  }

  Result<Event> request(rd_kafka_admin_op_t operation, auto send) {
    const AdminOptions options(rd_kafka_AdminOptions_new(member_->get(), operation));
    rd_kafka_AdminOptions_set_request_timeout(options.get(), request_timeout_ms, nullptr, 0);
    const Queue queue(rd_kafka_queue_new(member_->get()));
    send(options.get(), queue.get());
    Event event(rd_kafka_queue_poll(queue.get(), request_timeout_ms + 1000));
    if (!event) return unreachable("no answer");
    if (rd_kafka_event_error(event.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return unreachable(rd_kafka_event_error_string(event.get()));
    }
    member_->forget_connection_trouble();
    return event;
  }

  Result<> list_offsets(const std::vector<Partition>& partitions, int64_t which,
                        rd_kafka_IsolationLevel_t isolation, auto visit) {
    if (partitions.empty()) return {};
    const Event event = CALVE_TRY(request(RD_KAFKA_ADMIN_OP_LISTOFFSETS, [&](auto* options, auto* queue) {
      CALVE_CHECK(rd_kafka_AdminOptions_set_isolation_level(options, isolation) == nullptr);
      rd_kafka_ListOffsets(member_->get(), list_of(partitions, which).get(), options, queue);
    }));
    size_t count = 0;
    const auto** results =
        rd_kafka_ListOffsets_result_infos(rd_kafka_event_ListOffsets_result(event.get()), &count);
    for (const auto* result : std::span(results, count)) {
      visit(*rd_kafka_ListOffsetsResultInfo_topic_partition(result));
    }
    return {};
  }

  ClientOptions options_;
  std::unique_ptr<Handle> member_;
  std::atomic<int32_t> broker_ = no_broker;
  std::atomic<size_t> brokers_tried_ = 0;
};

}  // namespace

Result<std::shared_ptr<Cluster>> connect(const ClientOptions& options) {
  return std::make_shared<RdCluster>(options, CALVE_TRY(Handle::open(options, Handle::Use::member)));
}

}  // namespace calve::kafka
