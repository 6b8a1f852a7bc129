#include "ingest/offsets.h"

#include <algorithm>

#include "base/text.h"
#include "base/time_text.h"
#include "ingest/departure.h"
#include "ingest/route_offsets.h"
#include "ingest/route_options.h"
#include "ingest/table_setup.h"
#include "table/committer.h"
#include "table/rewind.h"

namespace calve::ingest {
namespace {

using Kind = OffsetTarget::Kind;

constexpr int restarts_max = 20;

// What a choice of offsets may draw on.
struct Basis {
  table::Progress progress;
  table::Progress history;
  TopicMap topics;
};

bool is_same_log(const table::Progress& progress, const std::string& name, const kafka::Topic& topic) {
  return progress.sources.contains(source_of(name)) && check_identities({}, progress, {{name, topic}});
}

Result<table::Position> choose(const OffsetMove& move, const OffsetTarget& target, const Basis& basis,
                               const kafka::Positions& looked_up) {
  const auto& [partition, from, unset, bounds] = move;
  const auto found = looked_up.find(partition);
  switch (target.kind) {
    case Kind::earliest: return table::Position{bounds.start};
    case Kind::latest: return table::Position{bounds.stable_end};
    case Kind::offset: return table::Position{target.offset};
    case Kind::time:
      return table::Position{found == looked_up.end() ? bounds.stable_end : found->second.offset};
    case Kind::group:
      if (found != looked_up.end()) return table::Position{found->second.offset};
      if (bounds.start == bounds.end) return table::Position{bounds.start};
      return fail(
          ErrorKind::invalid,
          "the group '{}' has committed no offset in {}; check its name, or set the partitions one by one",
          target.group, partition);
    case Kind::history:
      if (is_same_log(basis.history, partition.topic, basis.topics.at(partition.topic))) {
        return basis.history.position(source_of(partition.topic), partition.index);
      }
      return fail(
          ErrorKind::invalid,
          "the history of main has no offsets in the present topic {}; use --to earliest, latest or a time",
          partition.topic);
    case Kind::current:
      if (from && *from < bounds.start) return table::Position{bounds.start};
      // The epoch lets a worker notice what was written before this offset since a truncation.
      if (from) {
        return table::Position{std::min(*from, bounds.end),
                               basis.progress.position(source_of(partition.topic), partition.index).epoch};
      }
      return fail(ErrorKind::invalid,
                  "the table has no offsets in the present topic {}; use --to earliest, latest or a time",
                  partition.topic);
  }
  std::unreachable();
}

Result<std::vector<OffsetMove>> plan_moves(kafka::Cluster& cluster, const Basis& basis,
                                           const OffsetTarget& target) {
  std::vector<OffsetMove> moves;
  std::vector<kafka::Partition> partitions;
  for (const auto& [name, topic] : basis.topics) {
    const bool compares = is_same_log(basis.progress, name, topic);
    if (target.partition && !compares) {
      return fail(ErrorKind::invalid,
                  "the table has no offsets in the present topic {}, so set all its partitions first", name);
    }
    for (int32_t index = 0; index < std::ssize(topic.partitions); ++index) {
      if (target.partition.value_or(index) != index) continue;
      OffsetMove& move =
          moves.emplace_back(OffsetMove{.partition = {name, index}, .bounds = topic.partitions[index]});
      if (compares) move.from = basis.progress.position(source_of(name), index).next;
      partitions.push_back(move.partition);
    }
  }
  if (moves.empty()) {
    return fail(ErrorKind::invalid, "there is no partition {}", target.partition.value_or(0));
  }

  kafka::Positions looked_up;
  if (target.kind == Kind::time) looked_up = CALVE_TRY(cluster.offsets_at(partitions, target.time));
  if (target.kind == Kind::group) looked_up = CALVE_TRY(cluster.group_offsets(partitions, target.group));
  for (OffsetMove& move : moves) {
    move.to = CALVE_TRY(choose(move, target, basis, looked_up));
    // A look-up may be past the end that was surveyed before it. History may have been lost to
    // retention since, which is then a stop of its own.
    const bool is_typed = target.kind == Kind::offset || target.kind == Kind::group;
    if (is_typed && (move.to.next < move.bounds.start ||
                     (target.kind == Kind::offset && move.to.next > move.bounds.end))) {
      return fail(ErrorKind::invalid, "offset {} is outside {}, which has {} to {}", move.to.next,
                  move.partition, move.bounds.start, move.bounds.end);
    }
  }
  return moves;
}

// That takes an offset to go back to and, for a routed table, a move of its route.
Result<> check_unlisted_topics_go_back(const TableOptions& options, const Basis& basis) {
  for (const auto& [name, source] : basis.progress.sources) {
    const std::optional<std::string> topic = topic_of(name);
    if (!topic || std::ranges::contains(options.topics, *topic) ||
        (!options.is_routed && basis.history.sources.contains(name)))
      continue;
    for (const auto& [index, partition] : source.partitions) {
      if (partition.outcomes == basis.history.at(name, index).outcomes) continue;
      return fail(ErrorKind::invalid,
                  "rows of the topic {} were undone too; list it again first, or use --to current to go on "
                  "without them",
                  *topic);
    }
  }
  return {};
}

// Counts carry on, since the rows stay; after a rollback they are those of the rows that are left.
table::Sources sources_after(const Basis& basis, const OffsetTarget& target,
                             std::span<const OffsetMove> moves) {
  table::Sources sources;
  for (const auto& [name, topic] : basis.topics) {
    table::SourceProgress& source = sources[source_of(name)];
    if (const auto old = basis.progress.sources.find(source_of(name)); old != basis.progress.sources.end()) {
      source = old->second;
    }
    const bool is_new_log = std::exchange(source.identity, identity_of(topic)) != identity_of(topic);
    for (auto& [index, partition] : source.partitions) {
      if (is_new_log) partition.undone_end = 0;
      if (index >= std::ssize(topic.partitions)) partition.position = {};
    }
  }
  // The rows of a topic that is no longer listed have gone back too.
  for (const auto& [name, source] : basis.history.sources) {
    if (topic_of(name) && !target.leaves_out_topics) sources.try_emplace(name, source);
  }
  for (const OffsetMove& move : moves) {
    const std::string source = source_of(move.partition.topic);
    table::PartitionProgress& partition = sources[source].partitions[move.partition.index];
    if (target.kind == Kind::history) {
      const auto& earlier = basis.history.sources.at(source).partitions;
      partition.outcomes = earlier.contains(move.partition.index) ? earlier.at(move.partition.index).outcomes
                                                                  : table::Outcomes{};
    }
    partition.position = move.to;
  }
  return sources;
}

}  // namespace

Result<OffsetTarget> parse_offset_target(std::string_view text, Instant now) {
  if (text == "earliest") return OffsetTarget{Kind::earliest};
  if (text == "latest") return OffsetTarget{Kind::latest};
  if (text == "history") return OffsetTarget{Kind::history};
  if (text == "current") return OffsetTarget{Kind::current};
  if (text.starts_with("group:") && text.size() > 6) {
    return OffsetTarget{.kind = Kind::group, .group = std::string(text.substr(6))};
  }
  if (const auto offset = parse_number<int64_t>(text)) {
    return OffsetTarget{.kind = Kind::offset, .offset = *offset};
  }
  if (const auto time = parse_instant(text, now)) return OffsetTarget{.kind = Kind::time, .time = *time};
  return fail(ErrorKind::invalid,
              "'{}' is none of earliest, latest, current, history, group:NAME, an offset, or a time like "
              "2026-01-05T09:30:00Z",
              excerpt(text));
}

Result<table::Sources> starting_sources(kafka::Cluster& cluster, const TopicMap& topics, const Start& start) {
  const Basis basis{.topics = topics};
  const OffsetTarget target{.kind = start.kind == Start::Kind::earliest ? Kind::earliest
                                    : start.kind == Start::Kind::latest ? Kind::latest
                                                                        : Kind::time,
                            .time = start.time};
  return sources_after(basis, target, CALVE_TRY(plan_moves(cluster, basis, target)));
}

Result<std::vector<OffsetMove>> set_offsets(Environment environment, const TableOptions& options,
                                            const OffsetTarget& target, bool dry_run) {
  // Workers that are still committing make this lose races, and each time it looks again.
  for (int attempts = 0; attempts < restarts_max; ++attempts) {
    Result<catalog::Table> table = environment.catalog.load(options.name);
    if (!table && table.error().kind != ErrorKind::not_found) return std::unexpected(table.error());
    Basis basis;
    if (table) basis.progress = CALVE_TRY(table::read_progress(*table->metadata));
    const auto departure =
        table ? CALVE_TRY(Departure::of(*table, options, environment.catalog)) : std::nullopt;
    if (departure) rise_to_floor(departure->floor, basis.progress.sources);
    if (table && target.kind == Kind::history) {
      const bool has_lost_progress = basis.progress.sequence == 0;
      if (options.route && !has_lost_progress && !table::check_history(*table->metadata, basis.progress)) {
        return fail(
            ErrorKind::invalid,
            "a route's tables were not rolled back with it, so their rows would double; use --to current");
      }
      CALVE_TRY(table::check_nothing_picked(*table->metadata, table->metadata->current_snapshot()));
      basis.history =
          CALVE_TRY(table::read_progress_from_history(*table, table->metadata->current_snapshot()))
              .value_or(table::Progress{});
      // Its tables may be past its floor, and must stay there.
      if (options.route && has_lost_progress) basis.progress.sources = basis.history.sources;
      CALVE_TRY(check_unlisted_topics_go_back(options, basis));
    }
    // Any move accepts the history as it is, for the partitions that it leaves out too.
    if (table && (target.partition || target.leaves_out_topics) &&
        !table::check_history(*table->metadata, basis.progress)) {
      return fail(
          ErrorKind::invalid,
          "the table was rolled back, which concerns all its partitions; leave out --topic and --partition");
    }
    basis.topics = CALVE_TRY(require(CALVE_TRY(environment.cluster.survey(options.topics)), options.topics));
    std::vector<OffsetMove> moves = CALVE_TRY(plan_moves(environment.cluster, basis, target));
    const auto route = options.is_routed
                           ? catalog::TableName::parse(options.properties.find(route_property)->second)
                           : options.name;
    const bool is_new = std::ranges::any_of(moves, [](const OffsetMove& move) { return !move.from; });
    if ((options.route || options.is_routed) && (goes_back(moves) || (options.is_routed && is_new))) {
      CALVE_TRY(check_not_running(environment, *route));
    }
    if (options.route && target.kind != Kind::current) CALVE_TRY(check_nothing_owed(basis.progress, moves));
    if (dry_run) return moves;
    if (options.is_routed) CALVE_TRY(lower_floor(environment, *route, options.name, moves));

    if (!table) {
      table = CALVE_TRY(
          set_up(environment.catalog, CALVE_TRY(create_table(environment.catalog, options)), options));
    }
    table::Commit commit{
        .table_uuid = table->metadata->uuid,
        .restart = table::Restart{basis.progress.sequence, sources_after(basis, target, moves)},
        .accepts_any_history = true};
    table::note_undone(basis.progress.sources, commit.restart->sources);
    if (target.kind == Kind::history) {
      commit.removals_before = basis.history.removals;
      const iceberg::Snapshot* last = table->metadata->find_snapshot(basis.history.snapshot_id);
      if (last != nullptr && goes_back(moves)) table::forget_later_deletes(commit, *last);
    }
    if (departure) {
      commit.restart->sources.insert(basis.progress.sources.begin(), basis.progress.sources.end());
      departure->settle_in(commit);
    }
    if (options.route) keep_decisions(basis.progress, moves, commit.restart->sources);
    const table::Committed committed =
        CALVE_TRY(table::Committer(environment.catalog, options.name, std::move(commit), environment.clock,
                                   environment.random)
                      .run());
    if (committed.outcome != table::CommitOutcome::applied) continue;
    CALVE_TRY(environment.control.claim(format_as(options.name), table->metadata->uuid));
    if (options.route) CALVE_TRY(move_tables_after(environment, options.name));
    return moves;
  }
  return fail(ErrorKind::conflict, "the table's offsets keep moving; stop its workers and try again");
}

}  // namespace calve::ingest
