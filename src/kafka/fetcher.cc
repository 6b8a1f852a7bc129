#include <algorithm>
#include <array>
#include <set>

#include "base/log.h"
#include "kafka/handle.h"

namespace calve::kafka {
namespace {

constexpr size_t poll_records_max = 512;
constexpr int seek_timeout_ms = 1000;  // The answer comes from librdkafka's own thread, not a broker.

std::string_view view_of(const void* bytes, size_t size) {
  return bytes == nullptr ? std::string_view() : std::string_view(static_cast<const char*>(bytes), size);
}

// Asking librdkafka costs several allocations even where there are none. It leaves a record as it came, and
// in the format that has leader epochs the count of headers follows the value.
bool may_have_headers(const Record& record) {
  return record.leader_epoch < 0 || record.value.empty() || *record.value.end() != 0;
}

class RdFetcher final : public Fetcher {
 public:
  explicit RdFetcher(std::unique_ptr<Handle> handle) : handle_(std::move(handle)) {}

  void start(const Positions& positions) override {
    std::vector<Partition> partitions;
    for (const auto& [partition, position] : positions) partitions.push_back(partition);
    stop(partitions);
    const Failure failure(rd_kafka_incremental_assign(handle_->get(), list_of(positions).get()));
    for (const auto& [partition, position] : positions) {
      if (failure) {
        refused_.insert_or_assign(partition, rd_kafka_error_string(failure.get()));
        continue;
      }
      assigned_.insert(partition);
      if (position.leader_epoch >= 0) unvalidated_[partition] = position;
    }
    validate();
  }

  void stop(std::span<const Partition> partitions) override {
    std::vector<Partition> stopping;
    for (const Partition& partition : partitions) {
      unvalidated_.erase(partition);
      refused_.erase(partition);
      if (assigned_.erase(partition) > 0) stopping.push_back(partition);
    }
    if (stopping.empty()) return;
    const Failure failure(rd_kafka_incremental_unassign(handle_->get(), list_of(stopping).get()));
    if (failure) log::debug("cannot stop fetching: {}", rd_kafka_error_string(failure.get()));
  }

  bool poll(Listener& listener) override {
    for (const auto& [partition, reason] : std::exchange(refused_, {})) {
      listener.on_failure(partition,
                          {ErrorKind::unavailable, fmt::format("cannot read {}: {}", partition, reason)});
    }
    validate();

    std::array<rd_kafka_message_t*, poll_records_max> buffer;
    const ssize_t count = rd_kafka_consume_batch_queue(handle_->queue(), 0, buffer.data(), buffer.size());
    const auto messages = std::span(buffer).first(static_cast<size_t>(std::max<ssize_t>(count, 0)));
    const auto same_run = [](const rd_kafka_message_t* a, const rd_kafka_message_t* b) {
      return a->rkt == b->rkt && a->partition == b->partition && (a->err | b->err) == 0;
    };
    for (const auto run : messages | std::views::chunk_by(same_run)) deliver(run, listener);
    std::ranges::for_each(messages, rd_kafka_message_destroy);
    return !messages.empty();
  }

 private:
  // Assigning does not reliably check a position's leader epoch against the log, but seeking does.
  // A seek is refused while an earlier stop is still under way, and is then tried again.
  void validate() {
    if (unvalidated_.empty()) return;
    const PartitionList list = list_of(unvalidated_);
    if (Failure(rd_kafka_seek_partitions(handle_->get(), list.get(), seek_timeout_ms))) return;
    for (const auto& entry : entries_of(*list)) {
      if (entry.err == RD_KAFKA_RESP_ERR_NO_ERROR) unvalidated_.erase({entry.topic, entry.partition});
    }
  }

  void deliver(std::span<rd_kafka_message_t* const> run, Listener& listener) {
    const rd_kafka_message_t& first = *run.front();
    if (first.rkt == nullptr) {
      log::debug("librdkafka: {}", rd_kafka_message_errstr(&first));
      return;
    }
    const Partition partition{rd_kafka_topic_name(first.rkt), first.partition};
    if (!assigned_.contains(partition)) return;
    if (first.err != RD_KAFKA_RESP_ERR_NO_ERROR && first.err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      // After a batch that it cannot read, librdkafka goes on with the next. That would be a silent gap.
      stop({&partition, 1});
      listener.on_failure(partition, error_of(partition, first));
    } else if (unvalidated_.contains(partition)) {
      return;
    } else if (first.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      listener.on_end(partition, end_at(partition, first.offset));
    } else {
      convert(run);
      listener.on_records(partition, records_);
    }
  }

  // A transaction's marker is never delivered, but librdkafka's position has its leader epoch.
  Position end_at(const Partition& partition, int64_t offset) {
    const PartitionList list = list_of({&partition, 1});
    const bool is_known = rd_kafka_position(handle_->get(), list.get()) == RD_KAFKA_RESP_ERR_NO_ERROR &&
                          list->elems[0].offset == offset;
    return {offset, is_known ? rd_kafka_topic_partition_get_leader_epoch(&list->elems[0]) : -1};
  }

  void convert(std::span<rd_kafka_message_t* const> run) {
    records_.clear();
    headers_.clear();
    header_counts_.clear();
    // A record's headers follow its value, in memory that another core has just filled.
    for (const rd_kafka_message_t* message : run) {
      if (message->payload != nullptr) {
        __builtin_prefetch(static_cast<const char*>(message->payload) + message->len);
      }
    }
    for (const rd_kafka_message_t* message : run) {
      records_.push_back({.offset = message->offset,
                          .timestamp_ms = rd_kafka_message_timestamp(message, nullptr),
                          .leader_epoch = rd_kafka_message_leader_epoch(message),
                          .key = view_of(message->key, message->key_len),
                          .value = view_of(message->payload, message->len)});
      if (!may_have_headers(records_.back())) continue;
      rd_kafka_headers_t* headers = nullptr;
      const rd_kafka_resp_err_t error = rd_kafka_message_headers(message, &headers);
      if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
        records_.back().has_unreadable_headers = error != RD_KAFKA_RESP_ERR__NOENT;
        continue;
      }
      const char* key = nullptr;
      const void* value = nullptr;
      size_t size = 0;
      size_t count = 0;
      for (; rd_kafka_header_get_all(headers, count, &key, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR;
           ++count) {
        headers_.push_back({key, view_of(value, size)});
      }
      header_counts_.emplace_back(records_.size() - 1, count);
    }
    // Only now has headers_ stopped moving.
    std::span<const Header> rest = headers_;
    for (const auto& [record, count] : header_counts_) {
      records_[record].headers = rest.first(count);
      rest = rest.subspan(count);
    }
  }

  static Error error_of(const Partition& partition, const rd_kafka_message_t& message) {
    // librdkafka reports truncation and a plain out-of-range offset with one code.
    const std::string_view text = rd_kafka_message_errstr(&message);
    if (text.contains(rd_kafka_err2str(RD_KAFKA_RESP_ERR__LOG_TRUNCATION)))
      return {ErrorKind::needs_decision, std::string(text)};
    constexpr std::array of_a_batch{RD_KAFKA_RESP_ERR__BAD_MSG, RD_KAFKA_RESP_ERR__BAD_COMPRESSION,
                                    RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE};
    return {std::ranges::contains(of_a_batch, message.err) ? ErrorKind::corrupt : ErrorKind::unavailable,
            fmt::format("cannot read {}: {}", partition, text)};
  }

  std::unique_ptr<Handle> handle_;
  std::set<Partition> assigned_;
  Positions unvalidated_;
  std::map<Partition, std::string> refused_;
  // Kept between polls for their capacity.
  std::vector<Record> records_;
  std::vector<Header> headers_;
  std::vector<std::pair<size_t, size_t>> header_counts_;
};

}  // namespace

Result<std::unique_ptr<Fetcher>> open_fetcher(const ClientOptions& options, Handle::Use use) {
  return std::make_unique<RdFetcher>(CALVE_TRY(Handle::open(options, use)));
}

}  // namespace calve::kafka
