#include "operations/adoption.h"

#include "base/ranges.h"
#include "base/text.h"
#include "ingest/table_setup.h"
#include "operations/sink_events.h"
#include "table/committer.h"

namespace calve::operations {
namespace {

constexpr auto stop = ErrorKind::needs_decision;
// A task's transaction takes moments, but one that a killed task left open lasts until its time-out.
constexpr Duration transaction_patience = 5s;

std::string coordinator_group(const Sink& sink) { return sink.group + "-coord"; }

std::vector<kafka::Partition> partitions_of(const ingest::TopicMap& topics) {
  std::vector<kafka::Partition> partitions;
  for (const auto& [name, topic] : topics) {
    for (int32_t index = 0; index < std::ssize(topic.partitions); ++index)
      partitions.push_back({name, index});
  }
  return partitions;
}

Result<> check_is_stopped(const Sink& sink, kafka::Cluster& cluster) {
  for (const std::string& group : {sink.group, coordinator_group(sink)}) {
    if (CALVE_TRY(cluster.count_members(group)) == 0) continue;
    return fail(stop,
                "the sink is still running, as its group {} has members; stop the connector, and wait for "
                "its tasks to end",
                group);
  }
  return {};
}

// Gives it once every transaction that was open in it has ended, so that all that the sink sent can be read.
Result<kafka::Topic> settle(const std::string& control_topic, ingest::Environment environment) {
  const auto survey = [&] -> Result<kafka::Topic> {
    return in_context("the sink's control topic",
                      CALVE_TRY(environment.cluster.survey({control_topic})).at(control_topic));
  };
  const kafka::Topic first = CALVE_TRY(survey());
  const Duration deadline = environment.clock.uptime() + transaction_patience;
  for (kafka::Topic now = first;; now = CALVE_TRY(survey())) {
    const auto has_ended = [](const auto& pair) {
      return std::get<0>(pair).end <= std::get<1>(pair).stable_end;
    };
    if (std::ranges::all_of(std::views::zip(first.partitions, now.partitions), has_ended)) return now;
    if (environment.clock.uptime() > deadline) {
      return fail(ErrorKind::unavailable,
                  "a transaction is still open in {}; try again once it has timed out, which takes a minute",
                  control_topic);
    }
    environment.clock.sleep(100ms);
  }
}

Result<> plan_starts(Adoption& adoption, const kafka::Topics& surveyed, const kafka::Positions& committed) {
  for (const auto& [name, topic] : CALVE_TRY(ingest::require(surveyed, adoption.options.topics))) {
    const auto first = committed.lower_bound({name, 0});
    const bool has_records = std::ranges::any_of(
        topic.partitions, [](const kafka::PartitionBounds& bounds) { return bounds.end > 0; });
    // A topic's offsets expire together, so a partition that alone has none has never been read.
    if ((first == committed.end() || first->first.topic != name) && has_records && adoption.table.metadata &&
        adoption.table.metadata->current_snapshot() != nullptr) {
      return fail(stop,
                  "the group {} has no offsets in the topic {}: they have expired, or the sink read another. "
                  "Choose a start with `calve offsets set`",
                  adoption.sink.group, name);
    }
    table::SourceProgress& source = adoption.sources[ingest::source_of(name)];
    source.identity = ingest::identity_of(topic);
    for (const auto& [index, bounds] : std::views::enumerate(topic.partitions)) {
      const kafka::Partition partition{name, static_cast<int32_t>(index)};
      const int64_t next = committed.contains(partition) ? committed.at(partition).offset : bounds.start;
      if (next < bounds.start || next > bounds.end) {
        return fail(stop,
                    "the sink stopped at offset {} of {}, which now has {} to {}. Choose a start with `calve "
                    "offsets set`",
                    next, partition, bounds.start, bounds.end);
      }
      source.partitions[partition.index].position = {next};
      adoption.starts.push_back({.partition = partition, .to = {next}, .bounds = bounds});
    }
  }
  return {};
}

// Finds the files that the sink has announced for its tables and not committed to them.
class FileSearch {
 public:
  // `finished` is how far the coordinator had committed every table.
  FileSearch(const Sink& sink, kafka::Topic control, kafka::Positions finished)
      : sink_(sink), control_(std::move(control)), finished_(std::move(finished)) {}

  Result<> add(Adoption& adoption) {
    const std::optional<ControlOffsets> own = CALVE_TRY(control_offsets_of(*adoption.table.metadata, sink_));
    Sought sought{&adoption, own.has_value()};
    for (const auto& [number, bounds] : std::views::enumerate(control_.partitions)) {
      const kafka::Partition partition{sink_.control_topic, static_cast<int32_t>(number)};
      const int64_t finished = finished_.contains(partition) ? finished_.at(partition).offset : 0;
      const int64_t from = !own ? finished : own->contains(partition.index) ? own->at(partition.index) : 0;
      // What follows the last event that was read is its transaction's marker.
      if (std::max(from, finished) + 1 < bounds.start || from > bounds.end) {
        return fail(stop,
                    "{} no longer has the events that say whether the sink left files uncommitted; let the "
                    "sink run through one commit, and stop it again",
                    partition);
      }
      sought.from[partition.index] = std::max(from, bounds.start);
      adoption.control_ends[partition.index] = bounds.stable_end;
    }
    for (const auto& [index, from] : sought.from) {
      int64_t& start = starts_.try_emplace({sink_.control_topic, index}, from).first->second.offset;
      start = std::min(start, from);
    }
    uuids_[fold_case(format_as(adoption.options.name))] = fold_case(adoption.table.metadata->uuid);
    sought_.emplace(fold_case(adoption.table.metadata->uuid), std::move(sought));
    return {};
  }

  Result<> run(ingest::Environment environment) {
    return read_to_end(
        environment.cluster, starts_, environment.clock,
        [&](const kafka::Partition& partition, const kafka::Record& record) -> Result<> {
          const auto event = reader_.read(record.value);
          if (!event) {
            return fail(ErrorKind::unsupported,
                        "offset {} of {} is no event of Apache Iceberg's sink ({}); use `calve offsets set "
                        "--to group:NAME` after a clean stop",
                        record.offset, partition, event.error().message);
          }
          const auto sought =
              *event && (*event)->group == sink_.group ? sought_.find(uuid_of(**event)) : sought_.end();
          if (sought == sought_.end() || record.offset < sought->second.from.at(partition.index)) return {};
          Adoption& adoption = *sought->second.adoption;
          int64_t& end = adoption.control_ends[partition.index];
          end = std::max(end, record.offset + 1);
          if (adoption.verdict) adoption.verdict = take(**event, sought->second);
          return {};
        });
  }

 private:
  struct Sought {
    Adoption* adoption = nullptr;
    bool has_history = false;
    ControlOffsets from;
    std::set<std::string> locations;
  };

  // The name is as the connector's configuration spells it, and the table may have been renamed since.
  [[nodiscard]] std::string uuid_of(const Announcement& announcement) const {
    const auto named = uuids_.find(fold_case(format_as(announcement.table)));
    return announcement.table_uuid.empty() && named != uuids_.end() ? named->second : announcement.table_uuid;
  }

  static Result<> take(const Announcement& announcement, Sought& sought) {
    const catalog::Table& table = sought.adoption->table;
    const std::vector<iceberg::DataFile> files = CALVE_TRY(announcement.data_files(*table.metadata));
    if (announcement.has_delete_files || (!sought.has_history && !files.empty())) {
      return fail(
          stop,
          "the sink has announced {}; let it run through one commit, and stop it while the topic is quiet",
          announcement.has_delete_files
              ? "deletes that it has not committed"
              : "files, and the table's history is too short to say whether it committed them");
    }
    for (const iceberg::DataFile& file : files) {
      if (!sought.locations.insert(file.location).second) continue;
      CALVE_TRY(
          in_context("a file that the sink announced and did not commit", table.store->open(file.location)));
      sought.adoption->files.push_back(file);
    }
    return {};
  }

  const Sink& sink_;
  kafka::Topic control_;
  kafka::Positions finished_;
  kafka::Positions starts_;
  std::map<std::string, Sought> sought_;      // By UUID.
  std::map<std::string, std::string> uuids_;  // By folded name.
  SinkEventReader reader_;
};

bool is_same(const kafka::Positions& one, const kafka::Positions& other) {
  return std::ranges::equal(one, other, [](const auto& left, const auto& right) {
    return left.first == right.first && left.second.offset == right.second.offset;
  });
}

}  // namespace

Result<> plan_adoptions(std::span<Adoption*> adoptions, ingest::Environment environment) {
  kafka::Cluster& cluster = environment.cluster;
  const Sink& sink = adoptions.front()->sink;
  CALVE_TRY(check_is_stopped(sink, cluster));
  std::set<std::string> names;
  for (const Adoption* adoption : adoptions) add_all(names, adoption->options.topics);
  const kafka::Topics surveyed = CALVE_TRY(cluster.survey({names.begin(), names.end()}));
  ingest::TopicMap found;
  for (const auto& [name, topic] : surveyed) {
    if (topic) found[name] = *topic;
  }
  const auto group_offsets = [&] {
    return found.empty() ? kafka::Positions() : cluster.group_offsets(partitions_of(found), sink.group);
  };
  const kafka::Positions committed = CALVE_TRY(group_offsets());

  const kafka::Topic control = CALVE_TRY(settle(sink.control_topic, environment));
  FileSearch search(sink, control,
                    CALVE_TRY(cluster.group_offsets(partitions_of({{sink.control_topic, control}}),
                                                    coordinator_group(sink))));
  for (Adoption* adoption : adoptions) {
    adoption->verdict = plan_starts(*adoption, surveyed, committed);
    if (adoption->verdict && adoption->table.metadata) adoption->verdict = search.add(*adoption);
  }
  CALVE_TRY(search.run(environment));
  // Each announcement moves the offsets, so these are the offsets of just those that were read.
  if (!is_same(committed, CALVE_TRY(group_offsets())))
    return fail(stop, "the offsets of the group {} are still moving; stop the connector", sink.group);
  return check_is_stopped(sink, cluster);
}

Result<> adopt(const Adoption& adoption, ingest::Services services) {
  const ingest::TableOptions& options = adoption.options;
  const catalog::Table planned =
      adoption.table.metadata ? adoption.table : CALVE_TRY(ingest::create_table(services.catalog, options));
  const catalog::Table table = CALVE_TRY(ingest::set_up(services.catalog, planned, options));
  table::Commit commit{.table_uuid = planned.metadata->uuid,
                       .files = {.added = adoption.files},
                       .restart = table::Restart{0, adoption.sources}};
  if (adoption.table.metadata) {
    // In the sink's own terms, so that a coordinator that was only frozen does not add the same files again.
    commit.summary[adoption.sink.summary_key()] = to_json(adoption.control_ends);
    commit.precondition = [&](const catalog::Table& now) -> Result<bool> {
      return CALVE_TRY(control_offsets_of(*now.metadata, adoption.sink)) ==
             CALVE_TRY(control_offsets_of(*planned.metadata, adoption.sink));
    };
    commit.extras = [&](int64_t) {
      return iceberg::TableChange{.updates = {iceberg::SetProperties{{{std::string(ingest::adopted_property),
                                                                       adoption.sink.summary_key()}}}}};
    };
  }
  const table::Committed committed = CALVE_TRY(
      table::Committer(services.catalog, table.name, std::move(commit), services.clock, services.random)
          .run());
  if (committed.outcome != table::CommitOutcome::applied)
    return fail(ErrorKind::conflict, "it has been fed or cleaned up meanwhile; run `calve adopt` again");
  return services.control.claim(format_as(table.name), planned.metadata->uuid);
}

}  // namespace calve::operations
