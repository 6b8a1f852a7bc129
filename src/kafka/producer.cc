#include "kafka/producer.h"

#include <array>

#include "kafka/handle.h"

namespace calve::kafka {
namespace {

constexpr int patience_ms = 30'000;

Result<> check(rd_kafka_error_t* outcome, std::string_view doing) {
  const Failure failure(outcome);
  if (!failure) return {};
  return fail(ErrorKind::unavailable, "cannot {}: {}", doing, rd_kafka_error_string(failure.get()));
}

}  // namespace

Producer::Producer(std::unique_ptr<Handle> handle, std::string name)
    : handle_(std::move(handle)), name_(std::move(name)) {}

// Readers of committed records would otherwise wait for the transaction's time to run out.
Producer::~Producer() {
  if (has_begun_) std::ignore = check(rd_kafka_abort_transaction(handle_->get(), patience_ms / 6), "abort");
}

Result<std::unique_ptr<Producer>> Producer::open(const ClientOptions& options, std::string name) {
  ClientOptions own = options;
  own.properties["transactional.id"] = name;
  auto handle = CALVE_TRY(Handle::open(own, Handle::Use::producer));
  CALVE_TRY(check(rd_kafka_init_transactions(handle->get(), patience_ms), "begin transactions as " + name));
  return std::make_unique<Producer>(std::move(handle), std::move(name));
}

Result<> Producer::create_topic(const std::string& topic, int32_t partitions) {
  std::array<char, 512> reason{};
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> wanted(rd_kafka_NewTopic_new(
      topic.c_str(), partitions, /*replication_factor=*/-1, reason.data(), reason.size()));
  if (!wanted) return fail(ErrorKind::invalid, "cannot create the topic '{}': {}", topic, reason.data());
  rd_kafka_NewTopic_set_config(wanted.get(), "retention.ms", "-1");
  rd_kafka_NewTopic_set_config(wanted.get(), "message.timestamp.type", "CreateTime");
  rd_kafka_NewTopic_set_config(wanted.get(), "max.message.bytes", std::to_string(produced_bytes_max).c_str());
  const Queue queue(rd_kafka_queue_new(handle_->get()));
  rd_kafka_NewTopic_t* all = wanted.get();
  rd_kafka_CreateTopics(handle_->get(), &all, 1, nullptr, queue.get());

  const Event event(rd_kafka_queue_poll(queue.get(), patience_ms));
  const char* problem = !event                                   ? "no answer"
                        : rd_kafka_event_error(event.get()) != 0 ? rd_kafka_event_error_string(event.get())
                                                                 : nullptr;
  if (size_t count = 0; problem == nullptr) {
    const auto** results =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event.get()), &count);
    if (count == 1 && rd_kafka_topic_result_error(*results) != 0)
      problem = rd_kafka_topic_result_error_string(*results);
  }
  if (problem == nullptr) return {};
  return fail(ErrorKind::unavailable, "cannot create the topic '{}': {}", topic, problem);
}

Result<> Producer::begin() {
  if (std::exchange(has_begun_, true)) return {};
  return check(rd_kafka_begin_transaction(handle_->get()), "begin a transaction");
}

Result<> Producer::send(const Partition& partition, const Record& record) {
  CALVE_TRY(begin());
  Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(rd_kafka_headers_new(record.headers.size()));
  for (const auto& [key, value] : record.headers) {
    rd_kafka_header_add(headers.get(), key.empty() ? "" : key.begin(), std::ssize(key), value.begin(),
                        std::ssize(value));
  }
  const rd_kafka_resp_err_t error = rd_kafka_producev(
      handle_->get(), RD_KAFKA_V_TOPIC(partition.topic.c_str()), RD_KAFKA_V_PARTITION(partition.index),
      RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK),
      RD_KAFKA_V_TIMESTAMP(std::max<int64_t>(record.timestamp_ms, 0)),
      RD_KAFKA_V_KEY(record.key.begin(), record.key.size()),
      RD_KAFKA_V_VALUE(const_cast<char*>(record.value.begin()), record.value.size()),
      RD_KAFKA_V_HEADERS(headers.get()), RD_KAFKA_V_END);
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    std::ignore = headers.release();  // The message owns them now.
    return {};
  }
  // An earlier record may have failed the transaction, which only the log has told.
  return fail(
      ErrorKind::unavailable, "cannot write to {}: {}", partition,
      handle_->connection_trouble().empty() ? rd_kafka_err2str(error) : handle_->connection_trouble());
}

Result<> Producer::commit(const Positions& offsets) {
  CALVE_TRY(begin());
  const Owned<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy> group(
      rd_kafka_consumer_group_metadata_new(name_.c_str()));
  CALVE_TRY(check(
      rd_kafka_send_offsets_to_transaction(handle_->get(), list_of(offsets).get(), group.get(), patience_ms),
      "commit offsets of the group " + name_));
  CALVE_TRY(check(rd_kafka_commit_transaction(handle_->get(), -1), "commit a transaction"));
  has_begun_ = false;
  return {};
}

}  // namespace calve::kafka
