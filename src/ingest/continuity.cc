#include "ingest/continuity.h"

#include "base/text.h"
#include "base/time_text.h"
#include "ingest/ledger.h"
#include "table/own_table.h"
#include "table/rewind.h"

namespace calve::ingest {
namespace {

constexpr auto stop = ErrorKind::needs_decision;

bool has_rows_beyond(int64_t count, const iceberg::TableMetadata& table) {
  const iceberg::Snapshot* snapshot = table.current_snapshot();
  if (snapshot == nullptr) return false;
  const auto total = snapshot->summary.find("total-records");
  return total == snapshot->summary.end() || parse_number<int64_t>(total->second) > count;
}

// A route's offsets stand for rows in other tables, so neither kind of table can go on from the other's.
Result<> check_role(const TableOptions& options, const iceberg::TableMetadata& table) {
  const bool is_ledger = table.properties.contains(table::ledger_property);
  if (options.route && !is_ledger && has_rows_beyond(0, table)) {
    return fail(stop,
                "a table of this name has rows, and a route keeps its place in an empty one; give the route "
                "another name");
  }
  if (!options.route && is_ledger && !options.topics.empty()) {
    return fail(
        stop,
        "it is a route's own table, whose records went to other tables. Give the table another name or, "
        "to go on without those records, remove the table property {}",
        table::ledger_property);
  }
  return {};
}

// With no progress to name the topics, a command that has no file needs to be told them.
std::string topic_flags(const TableOptions& options) {
  std::string flags;
  for (const std::string& topic : options.topics) flags += "--topic " + topic + " ";
  return flags;
}

std::string id_of(const table::Identity& identity, const char* key) {
  const auto found = identity.find(key);
  return found == identity.end() ? "" : found->second;
}

// `current` keeps every other partition where it is, which `earliest` would not.
std::string nearest_way_on(const TableOptions& options, const kafka::Partition& partition) {
  return remedy(options, fmt::format("--topic {} --to current", partition.topic));
}

}  // namespace

std::string source_of(std::string_view topic) {
  return std::string(table::topic_source_prefix).append(topic);
}

std::optional<std::string> topic_of(std::string_view source) {
  if (!source.starts_with(table::topic_source_prefix)) return std::nullopt;
  return std::string(source.substr(table::topic_source_prefix.size()));
}

table::Identity identity_of(const kafka::Topic& topic) {
  return {{"cluster-id", topic.cluster_id}, {"topic-id", topic.id}};
}

Result<TopicMap> require(const kafka::Topics& topics, const std::vector<std::string>& names) {
  TopicMap found;
  for (const std::string& name : names) found.emplace(name, CALVE_TRY(topics.at(name)));
  return found;
}

std::string remedy(const TableOptions& options, std::string_view arguments) {
  return fmt::format("`calve offsets set {} {}{}`", options.name, arguments, options.command_flags);
}

Result<> check_table(const TableOptions& options, const iceberg::TableMetadata* table,
                     const std::optional<std::string>& claimed_uuid) {
  const std::string from_the_start = remedy(options, topic_flags(options) + "--to earliest");
  if (table == nullptr) {
    if (!claimed_uuid) return {};
    return fail(stop,
                "the table was dropped. To create it again and read all that Kafka still has, run {}. If it "
                "was dropped through Calve's REST catalog, `calve undrop` can bring it back",
                from_the_start);
  }
  const table::Progress progress = CALVE_TRY(table::read_progress(*table));
  if (const Result<> agrees = table::check_history(*table, progress); !agrees) {
    if (options.route) {
      return fail(stop, "{}. A route's tables keep their rows, so run {}", agrees.error().message,
                  remedy(options, table::way_on_for_route(progress)));
    }
    return fail(stop, "{}. To read on from the records that it holds now, run {}{}", agrees.error().message,
                remedy(options, "--to history"),
                progress.sequence == 0 ? "" : "; to leave the missing ones out, use --to current");
  }
  CALVE_TRY(check_role(options, *table));
  // An archive or a model has progress too, which says nothing of a topic.
  if (options.topics.empty() ? progress.follows_a_source() : progress.follows_a_topic())
    return check_sink_is_gone(options, *table, progress);
  if (claimed_uuid && *claimed_uuid != table->uuid) {
    return fail(stop,
                "the table was dropped and created again: its UUID changed from {} to {}. To fill the new "
                "one with all that Kafka still has, run {}",
                *claimed_uuid, table->uuid, from_the_start);
  }
  if (std::ranges::any_of(table->snapshots, [](const auto& snapshot) {
        return snapshot->summary.contains("kafka.connect.commit-id");
      })) {
    return fail(stop,
                "the Kafka Connect sink has been writing the table. To go on where it left off, stop it and "
                "run `calve adopt{}`",
                options.command_flags);
  }
  if (has_rows_beyond(progress.follows_a_source() ? 0 : progress.outcomes().rows, *table)) {
    return fail(stop,
                "the table has rows but no record of where they came from, so any start could repeat or skip "
                "some. Choose one with {}",
                remedy(options, topic_flags(options) + "--to earliest|latest|TIME|group:NAME"));
  }
  return {};
}

Result<> check_sink_is_gone(const TableOptions& options, const iceberg::TableMetadata& table,
                            const table::Progress& progress) {
  const auto sink = table.properties.find(adopted_property);
  if (sink == table.properties.end()) return {};
  for (const auto& snapshot : table.snapshots) {
    if (snapshot->sequence_number <= progress.restart_sequence || !snapshot->summary.contains(sink->second))
      continue;
    return fail(stop,
                "the Kafka Connect sink that it was adopted from has committed snapshot {}, so both are "
                "feeding it. Delete the connector, "
                "and undo its rows with `calve rollback {} --to {} --reread`; or keep them, with {}",
                snapshot->id, options.name, snapshot->parent_id.value_or(snapshot->id),
                remedy(options, "--to current"));
  }
  return {};
}

Result<> check_identities(const TableOptions& options, const table::Progress& progress,
                          const TopicMap& topics) {
  for (const auto& [name, topic] : topics) {
    const auto source = progress.sources.find(source_of(name));
    if (source == progress.sources.end()) continue;
    const std::string cluster_id = id_of(source->second.identity, "cluster-id");
    const std::string topic_id = id_of(source->second.identity, "topic-id");
    if (cluster_id != topic.cluster_id) {
      return fail(
          stop,
          "its offsets in topic {} belong to cluster {}, but these brokers are cluster {}. Correct the "
          "brokers or, to fail over to a mirror, run {} (or --to group:NAME)",
          name, cluster_id, topic.cluster_id,
          remedy(options, "--to " + (progress.complete_through ? format_instant(*progress.complete_through)
                                                               : "TIME")));
    }
    // Brokers that are upgraded give ids to topics that had none.
    if (!topic_id.empty() && topic_id != topic.id) {
      return fail(stop,
                  "the topic {} was re-created: its id changed from {} to {}, so the table's offsets mean "
                  "nothing in it. To read it from its start, run {}",
                  name, topic_id, topic.id, remedy(options, fmt::format("--topic {} --to earliest", name)));
    }
  }
  return {};
}

Error truncation(const TableOptions& options, const kafka::Partition& partition, std::string_view sign) {
  return {stop, fmt::format("the log of {} was truncated: {}. To go on from where it was cut, run {}",
                            partition, sign, nearest_way_on(options, partition))};
}

Result<> check_bounds(const TableOptions& options, const table::Progress& progress, const TopicMap& topics) {
  // It is its route that knows how far a routed table has got.
  if (options.is_routed) return {};
  for (const auto& [name, topic] : topics) {
    if (!progress.sources.contains(source_of(name))) continue;
    for (int32_t index = 0; index < std::ssize(topic.partitions); ++index) {
      const kafka::PartitionBounds& bounds = topic.partitions[index];
      const int64_t next = progress.position(source_of(name), index).next;
      const kafka::Partition partition{name, index};
      if (next < bounds.start) {
        return fail(stop,
                    "offsets {} to {} of {} were deleted, by retention or on request, before they were read. "
                    "To go on from offset {} without them, run {}",
                    next, bounds.start - 1, partition, bounds.start, nearest_way_on(options, partition));
      }
      const int64_t furthest = std::max(next, progress.position(decided_source_of(name), index).next);
      if (furthest > bounds.end) {
        return std::unexpected(truncation(
            options, partition,
            fmt::format("it ends at offset {}, but the table has read to {}", bounds.end, furthest)));
      }
    }
  }
  return {};
}

}  // namespace calve::ingest
