#include "kafka/handle.h"

#include <algorithm>
#include <array>
#include <latch>
#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "kafka/security.h"
#include "net/aws.h"
#include "net/http.h"

namespace calve::kafka {
namespace {

using Properties = std::map<std::string, std::string>;

// librdkafka crashes or hangs if the system refuses one of the threads that a client starts with.
Result<> check_room_for_threads() {
  constexpr size_t threads_of_a_client = 8;
  std::latch all_started(1);
  std::vector<std::jthread> threads;
  Result<> outcome;
  try {
    while (threads.size() < threads_of_a_client) threads.emplace_back([&] { all_started.wait(); });
  } catch (const std::system_error&) {
    outcome = fail(ErrorKind::unavailable,
                   "the system allows no more threads for a Kafka client; raise the limit on processes "
                   "(ulimit -u, or the container's) or on memory (ulimit -d, -v)");
  }
  all_started.count_down();
  return outcome;
}

const Properties& fixed_properties() {
  static const Properties fixed{
      {"enable.auto.commit", "false"},       {"enable.auto.offset.store", "false"},
      {"enable.partition.eof", "true"},      {"auto.offset.reset", "error"},
      {"isolation.level", "read_committed"}, {"partition.assignment.strategy", "cooperative-sticky"}};
  return fixed;
}

Properties producer_properties(const ClientOptions& options) {
  Properties properties{{"bootstrap.servers", options.brokers},
                        {"client.id", "calve"},
                        {"enable.metrics.push", "false"},
                        {"allow.auto.create.topics", "false"},
                        {"compression.type", "lz4"},
                        {"queue.buffering.max.kbytes", std::to_string(produced_bytes_max / 1_KiB)}};
  if (!options.properties.contains("ssl.ca.pem")) properties["ssl.ca.location"] = "probe";
  for (const auto& [name, value] : options.properties) properties[name] = value;
  properties["message.max.bytes"] = std::to_string(produced_bytes_max);
  return properties;
}

Properties properties_for(const ClientOptions& options, Handle::Use use) {
  if (use == Handle::Use::producer) return producer_properties(options);
  // A compressed response can grow a hundredfold once fetched, so it is kept small beside the queue.
  // Brokers still send a larger batch, by itself.
  const size_t response_bytes = std::clamp(options.prefetch_bytes_max / 32, 128_KiB, 8_MiB);
  Properties properties{
      {"bootstrap.servers", options.brokers},
      {"group.id", options.group},
      {"client.id", "calve"},
      {"check.crcs", "true"},
      {"enable.metrics.push", "false"},
      {"session.timeout.ms", "10000"},
      {"heartbeat.interval.ms", "1000"},
      {"reconnect.backoff.max.ms", "2000"},
      {"socket.keepalive.enable", "true"},
      {"topic.metadata.refresh.interval.ms", "5000"},
      {"metadata.max.age.ms", "300000"},
      {"fetch.wait.max.ms", "100"},
      {"fetch.queue.backoff.ms", "10"},
      // A floor for the next one, and the most that the buffer for an LZ4 batch starts at.
      {"message.max.bytes",
       std::to_string(options.properties.contains("fetch.max.bytes") ? 1000 : response_bytes)},
      {"fetch.max.bytes", std::to_string(response_bytes)},
      {"queued.max.messages.kbytes", std::to_string(std::min(options.prefetch_bytes_max / 2, 1_GiB) / 1_KiB)},
      // librdkafka spends about 400 bytes on each queued record beyond its payload.
      {"queued.min.messages", std::to_string(std::min(options.prefetch_bytes_max / 2 / 400, 1_MiB))}};
  // A response that could never be that large would always wait.
  if (options.gathers_records && !options.properties.contains("max.partition.fetch.bytes") &&
      !options.properties.contains("fetch.message.max.bytes")) {
    properties["fetch.min.bytes"] = std::to_string(std::min(response_bytes / 2, 512_KiB));
  }
  // A bundled OpenSSL does not know where this system keeps its certificate authorities.
  if (!options.properties.contains("ssl.ca.pem")) properties["ssl.ca.location"] = "probe";
  if (options.properties.contains("message.max.bytes")) properties.erase("fetch.max.bytes");
  for (const auto& [name, value] : options.properties) properties[name] = value;
  for (const auto& [name, value] : fixed_properties()) properties[name] = value;
  if (use == Handle::Use::probe) properties["isolation.level"] = "read_uncommitted";
  if (use != Handle::Use::member) {
    properties.erase("group.instance.id");
    properties.erase("group.protocol");
    properties.erase("group.remote.assignor");
  } else if (const auto protocol = properties.find("group.protocol");
             protocol != properties.end() && protocol->second == "consumer") {
    // Under the new protocol the broker decides these.
    for (const char* name :
         {"partition.assignment.strategy", "session.timeout.ms", "heartbeat.interval.ms"}) {
      properties.erase(name);
    }
  }
  return properties;
}

// Topic-level properties are left out: a consumer has no use for the ones that Calve does not fix.
std::vector<std::string> known_properties() {
  const Config config(rd_kafka_conf_new());
  size_t count = 0;
  const char** pairs = rd_kafka_conf_dump(config.get(), &count);
  std::vector<std::string> names{
      "bootstrap.servers",        "sasl.username",    "sasl.password",   "ssl.ca.location",
      "ssl.certificate.location", "ssl.key.location", "ssl.key.password"};
  for (size_t at = 0; at < count; at += 2) names.emplace_back(pairs[at]);
  rd_kafka_conf_dump_free(pairs, count);
  return names;
}

Result<> set(rd_kafka_conf_t& config, const std::string& name, const std::string& value) {
  std::array<char, 512> reason{};
  switch (rd_kafka_conf_set(&config, name.c_str(), value.c_str(), reason.data(), reason.size())) {
    case RD_KAFKA_CONF_OK: return {};
    case RD_KAFKA_CONF_UNKNOWN:
      return fail(ErrorKind::invalid, "unknown Kafka property '{}'; did you mean '{}'?", excerpt(name),
                  nearest(name, known_properties()));
    default: return fail(ErrorKind::invalid, "Kafka property '{}': {}", name, reason.data());
  }
}

}  // namespace

Result<> check_property(const std::string& name, const std::string& value) {
  const auto fixed = fixed_properties().find(name.starts_with("topic.auto.") ? name.substr(6) : name);
  if (fixed != fixed_properties().end() && fixed->second != value) {
    return fail(ErrorKind::invalid,
                "the Kafka property '{}' is always '{}', which exactly-once depends on; {}", name,
                fixed->second, name.ends_with("offset.reset") ? "use 'start' instead" : "remove it");
  }
  return set(*Config(rd_kafka_conf_new()), name, value);
}

PartitionList list_of(const Positions& positions) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(positions.size())));
  for (const auto& [partition, position] : positions) {
    auto* entry = rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.index);
    entry->offset = position.offset;
    rd_kafka_topic_partition_set_leader_epoch(entry, position.leader_epoch);
  }
  return list;
}

PartitionList list_of(std::span<const Partition> partitions, int64_t offset) {
  Positions positions;
  for (const Partition& partition : partitions) positions[partition].offset = offset;
  return list_of(positions);
}

Result<std::unique_ptr<Handle>> Handle::open(const ClientOptions& options, Use use) {
  auto handle = std::make_unique<Handle>();
  Config config(rd_kafka_conf_new());
  Properties properties = properties_for(options, use);
  // An OAuth token endpoint has authorities of its own, and libcurl's default may not be on this system.
  if (std::string file = net::system_authorities(); !file.empty() && !properties.contains("https.ca.pem"))
    properties.emplace("https.ca.location", std::move(file));
  handle->msk_region_ = CALVE_TRY(translate_msk_iam(properties));
  for (const auto& [name, value] : properties) CALVE_TRY(set(*config, name, value));
  if (!handle->msk_region_.empty()) {
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(config.get(), on_token_due);
    rd_kafka_conf_enable_sasl_queue(config.get(), 1);
  }
  rd_kafka_conf_set_opaque(config.get(), handle.get());
  rd_kafka_conf_set_log_cb(config.get(), on_log);
  if (use == Use::member) rd_kafka_conf_set_events(config.get(), RD_KAFKA_EVENT_REBALANCE);

  CALVE_TRY(check_room_for_threads());
  std::array<char, 512> reason{};
  handle->client_ = rd_kafka_new(use == Use::producer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, config.get(),
                                 reason.data(), reason.size());
  if (handle->client_ == nullptr) return fail(ErrorKind::invalid, "Kafka properties: {}", reason.data());
  std::ignore = config.release();  // The client owns it now.
  // On librdkafka's own thread, since a look-up waits for a connection without polling.
  if (!handle->msk_region_.empty())
    CALVE_CHECK(rd_kafka_sasl_background_callbacks_enable(handle->client_) == nullptr);
  if (use == Use::producer) return handle;
  rd_kafka_poll_set_consumer(handle->client_);
  handle->queue_.reset(rd_kafka_queue_get_consumer(handle->client_));
  return handle;
}

Handle::~Handle() {
  queue_.reset();
  // A group has been left by now, and closing again could only wait on a broker that is down.
  if (client_ != nullptr) rd_kafka_destroy_flags(client_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

std::string Handle::connection_trouble() {
  const std::scoped_lock lock(mutex_);
  return connection_trouble_;
}

void Handle::forget_connection_trouble() {
  const std::scoped_lock lock(mutex_);
  connection_trouble_.clear();
}

// librdkafka repeats itself many times a second in an outage, which Calve reports once per table.
void Handle::on_log(const rd_kafka_t* client, int /*level*/, const char* facility, const char* text) {
  std::string_view line = text;
  if (line.starts_with("[thrd:")) line.remove_prefix(line.find("]: ") + 3);
  log::debug("librdkafka {}: {}", facility, line);
  if (std::string_view(facility) != "FAIL" && std::string_view(facility) != "TXNERR" &&
      !line.contains("Failed to acquire SASL OAUTHBEARER token"))
    return;
  static_cast<Handle*>(rd_kafka_opaque(client))->note_trouble(line.substr(0, line.find(" (after ")));
}

void Handle::note_trouble(std::string_view trouble) {
  const std::scoped_lock lock(mutex_);
  connection_trouble_ = trouble;
}

void Handle::on_token_due(rd_kafka_t* client, const char* /*configuration*/, void* handle) {
  auto& self = *static_cast<Handle*>(handle);
  const Result<std::string> token = net::make_msk_token(self.msk_region_);
  // Well before the signature runs out, as the credentials that made it may do so sooner.
  const int64_t expiry = epoch_millis(system_clock().now() + net::msk_token_lifetime / 3);
  if (token && rd_kafka_oauthbearer_set_token(client, token->c_str(), expiry, "calve", nullptr, 0, nullptr,
                                              0) == RD_KAFKA_RESP_ERR_NO_ERROR)
    return;
  const std::string reason = token ? "librdkafka refuses the token for Amazon MSK" : token.error().message;
  self.note_trouble(reason);
  rd_kafka_oauthbearer_set_token_failure(client, reason.c_str());
}

}  // namespace calve::kafka
