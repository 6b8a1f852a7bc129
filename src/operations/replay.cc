#include "operations/replay.h"

#include "base/encoding.h"
#include "base/log.h"
#include "base/retry.h"
#include "ingest/continuity.h"
#include "kafka/producer.h"

namespace calve::operations {
namespace {

constexpr size_t transaction_bytes = 16_MiB;
constexpr size_t record_overhead_bytes = 400;
// Well within the time that a transaction may stay open.
constexpr Duration transaction_time = 5s;

Result<std::string> choose_topic(const RawLog& log, const ReplayRequest& request) {
  std::vector<std::string> topics;
  for (const std::string& source : log.progress().sources | std::views::keys) {
    if (auto topic = ingest::topic_of(source)) topics.push_back(*std::move(topic));
  }
  if (request.from_topic ? std::ranges::contains(topics, *request.from_topic) : topics.size() == 1)
    return request.from_topic.value_or(topics[0]);
  if (topics.empty()) return fail(ErrorKind::invalid, "{} has read no topic", log.table().name);
  return fail(ErrorKind::invalid, "{} has read {}; name one with --from-topic", log.table().name,
              fmt::join(topics, " and "));
}

Result<kafka::Topic> look_at(kafka::Cluster& cluster, const std::string& topic) {
  return CALVE_TRY(cluster.survey({topic})).at(topic);
}

std::string group_for(std::string_view job) { return fmt::format("calve-replay-{:016x}", stable_hash(job)); }

// To go on from there would pass over the records that the table has yet to read.
std::unexpected<Error> beyond_position(const RawLog& log, const kafka::Partition& partition, int64_t offset) {
  return fail(
      ErrorKind::needs_decision,
      "{} has a record at offset {} of {}, and has not read so far. If its offsets were set back, let it "
      "catch up; if the topic was re-created, delete the rows of the older topic first",
      log.table().name, offset, partition);
}

// Brokers take a moment to hear of a new topic, and to finish a transaction.
auto patiently(Clock& clock, auto attempt) {
  return with_back_off(clock, 8, 100ms, attempt, [](const auto& result) { return !result; });
}

}  // namespace

Result<Replayed> replay(const RawLog& log, const ReplayRequest& request, const kafka::ClientOptions& client,
                        Clock& clock) {
  const std::string source = CALVE_TRY(choose_topic(log, request));
  const std::string& target = request.to_topic;
  const table::SourceProgress& read = log.progress().sources.at(ingest::source_of(source));
  Replayed replayed{.partitions = read.partitions.empty() ? 1 : read.partitions.rbegin()->first + 1};

  const auto cluster = CALVE_TRY(kafka::connect(client));
  Result<kafka::Topic> topic = look_at(*cluster, target);
  replayed.has_created_topic = !topic && topic.error().kind == ErrorKind::not_found;
  if (!replayed.has_created_topic && ingest::identity_of(CALVE_TRY(topic)) == read.identity &&
      target == source) {
    return fail(ErrorKind::invalid, "{} was read from that very topic, which would get its records twice",
                log.table().name);
  }

  // Offsets in one log of the source's name mean nothing in the next.
  const std::string job = fmt::format("{} {} {}", log.table().metadata->uuid, source, target);
  const std::string name =
      group_for(fmt::format("{} {}", job, fmt::join(read.identity | std::views::values, " ")));
  const auto producer = CALVE_TRY(kafka::Producer::open(client, name));
  if (replayed.has_created_topic) CALVE_TRY(producer->create_topic(target, replayed.partitions));
  topic = CALVE_TRY(patiently(clock, [&] { return look_at(*cluster, target); }));
  if (std::ssize(topic->partitions) < replayed.partitions) {
    return fail(ErrorKind::invalid, "the topic '{}' has {}, and the records come from {}; add more", target,
                format_count(std::ssize(topic->partitions), "partition"), replayed.partitions);
  }

  // The group's offsets are those of the source, under the target's partitions.
  std::vector<kafka::Partition> partitions;
  partitions.reserve(replayed.partitions);
  for (int32_t index = 0; index < replayed.partitions; ++index) partitions.push_back({target, index});
  const auto offsets_of = [&](const std::string& group) {
    return patiently(clock, [&] { return cluster->group_offsets(partitions, group); });
  };
  kafka::Positions reached = CALVE_TRY(offsets_of(name));
  const auto read_end = [&](const kafka::Partition& partition) {
    const table::PartitionProgress place = log.progress().at(ingest::source_of(source), partition.index);
    return std::max(place.position.next, place.undone_end);
  };
  if (reached.empty()) {
    reached = CALVE_TRY(offsets_of(group_for(job)));  // As earlier versions named it, for any log.
    if (std::ranges::any_of(reached, [&](const auto& at) { return at.second.offset > read_end(at.first); }))
      reached.clear();
  }
  replayed.has_resumed = !reached.empty();
  const auto has_records = [](const kafka::PartitionBounds& bounds) { return bounds.end > bounds.start; };
  if (!replayed.has_resumed && !request.appends && std::ranges::any_of(topic->partitions, has_records)) {
    return fail(ErrorKind::needs_decision,
                "the topic '{}' has records, and Kafka knows of no replay of this table that they could be "
                "from. Choose "
                "another topic, or pass --append to write all the table's records after them",
                target);
  }
  std::map<int32_t, int64_t> from;
  for (const kafka::Partition& partition : partitions) from[partition.index] = reached[partition].offset;
  // First by themselves, so that the aborted records of an interrupted start are known for its own.
  CALVE_TRY(producer->commit(reached));

  size_t bytes = 0;
  Duration began{};
  CALVE_TRY(
      log.read(source, {from},
               [&](const kafka::Partition& partition, const kafka::Record& record, Instant) -> Result<> {
                 if (record.offset >= read_end(partition))
                   return beyond_position(log, partition, record.offset);
                 if (bytes == 0) began = clock.uptime();
                 const kafka::Partition to{target, partition.index};
                 CALVE_TRY(producer->send(to, record));
                 reached[to].offset = record.offset + 1;
                 ++replayed.records;
                 bytes += record.key.size() + record.value.size() + record_overhead_bytes;
                 if (bytes < transaction_bytes && clock.uptime() - began < transaction_time) return {};
                 bytes = 0;
                 CALVE_TRY(producer->commit(reached));
                 log::debug("{}: replayed {}", log.table().name, format_count(replayed.records, "record"));
                 return {};
               }));
  if (bytes > 0) CALVE_TRY(producer->commit(reached));
  return replayed;
}

}  // namespace calve::operations
