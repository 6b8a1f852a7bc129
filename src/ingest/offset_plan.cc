#include "ingest/offset_plan.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/time_text.h"
#include "ingest/ledger.h"
#include "table/committer.h"
#include "table/lost_properties.h"

namespace calve::ingest {
namespace {

using Kind = OffsetTarget::Kind;

bool is_same_log(const table::Progress& progress, const std::string& name, const kafka::Topic& topic) {
  return progress.sources.contains(source_of(name)) && check_identities({}, progress, {{name, topic}});
}

Result<table::Position> choose(const OffsetMove& move, const OffsetTarget& target, const OffsetPlan& plan,
                               const kafka::Positions& looked_up) {
  const kafka::Partition& partition = move.partition;
  const kafka::PartitionBounds& bounds = move.bounds;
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
      if (is_same_log(plan.history, partition.topic, plan.topics.at(partition.topic))) {
        return plan.history.position(source_of(partition.topic), partition.index);
      }
      return fail(
          ErrorKind::invalid,
          "the history of main has no offsets in the present topic {}; use --to earliest, latest or a time{}",
          partition.topic,
          plan.history.sources.empty() ? ". The table's rows stay, so earliest may double them" : "");
    case Kind::current:
      if (move.from && *move.from < bounds.start) return table::Position{bounds.start};
      if (move.from) return plan.progress.position(source_of(partition.topic), partition.index);
      return fail(ErrorKind::invalid,
                  "the table has no offsets in the present topic {}; use --to earliest, latest or a time",
                  partition.topic);
  }
  std::unreachable();
}

Result<std::vector<OffsetMove>> plan_moves(kafka::Cluster& cluster, const OffsetPlan& plan,
                                           const OffsetTarget& target) {
  std::vector<OffsetMove> moves;
  std::vector<kafka::Partition> partitions;
  for (const auto& [name, topic] : plan.topics) {
    const bool compares = is_same_log(plan.progress, name, topic);
    if (target.partition && !compares) {
      return fail(ErrorKind::invalid,
                  "the table has no offsets in the present topic {}, so set all its partitions first", name);
    }
    for (int32_t index = 0; index < std::ssize(topic.partitions); ++index) {
      if (target.partition.value_or(index) != index) continue;
      OffsetMove& move =
          moves.emplace_back(OffsetMove{.partition = {name, index}, .bounds = topic.partitions[index]});
      if (compares) {
        move.from = plan.progress.position(source_of(name), index).next;
        move.furthest = std::max(*move.from, plan.progress.position(decided_source_of(name), index).next);
      }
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
    move.to = CALVE_TRY(choose(move, target, plan, looked_up));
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

// What was written since a truncation has offsets that the table has passed. Positions keep their epochs, so
// a later truncation is noticed too.
Result<> go_back_to_cuts(kafka::Cluster& cluster, OffsetPlan& plan) {
  kafka::Positions asked;
  for (OffsetMove& move : plan.moves) {
    const table::Position decided =
        plan.progress.position(decided_source_of(move.partition.topic), move.partition.index);
    const table::Position furthest = decided.next > move.to.next ? decided : move.to;
    if (furthest.next > move.bounds.end) move.cut = move.bounds.end;
    move.may_be_cut_earlier = move.cut > move.bounds.start && furthest.epoch < 0;
    if (const int64_t next = move.cut.value_or(furthest.next); next > move.bounds.start)
      asked[move.partition] = {next, furthest.epoch};
  }
  const auto cuts = CALVE_TRY(cluster.find_cuts(asked));
  for (OffsetMove& move : plan.moves) {
    if (cuts.contains(move.partition)) move.cut = cuts.at(move.partition);
    if (move.cut) move.to.next = std::min(move.to.next, *move.cut);
  }
  return {};
}

// `rows` is the record of the snapshot that another engine has gone back to.
void note_undone_rows(const table::Progress& rows, OffsetPlan& plan) {
  for (OffsetMove& move : plan.moves) {
    const auto& [topic, index] = move.partition;
    const int64_t end =
        is_same_log(rows, topic, plan.topics.at(topic)) ? rows.position(source_of(topic), index).next : 0;
    if (move.from && end < std::min(*move.from, move.to.next)) move.undone_from = end;
  }
}

// Older files have values in columns that are gone, and no offsets would bring those back.
Result<> check_rows_are_migrated(const catalog::Table& table, const table::Progress& rows,
                                 const table::Progress& progress) {
  if (rows.sequence >= table::last_migration(*table.metadata)) return {};
  const char* trouble = "the table was rolled back to before a migration, so old rows may lack values";
  if (table.metadata->find_snapshot(progress.snapshot_id) != nullptr) {
    return fail(ErrorKind::needs_decision, "{}. Undo that with `calve rollback {} --to {} --skip`", trouble,
                table.name, progress.snapshot_id);
  }
  log::warning("{}: {}; `calve rebuild` makes them anew", table.name, trouble);
  return {};
}

// That takes an offset to go back to and, for a routed table, a move of its route.
Result<> check_unlisted_topics_go_back(const TableOptions& options, const OffsetPlan& plan) {
  for (const auto& [name, source] : plan.progress.sources) {
    const std::optional<std::string> topic = topic_of(name);
    if (!topic || std::ranges::contains(options.topics, *topic) ||
        (!options.is_routed && plan.history.sources.contains(name)))
      continue;
    for (const auto& [index, partition] : source.partitions) {
      if (partition.outcomes == plan.history.at(name, index).outcomes) continue;
      return fail(ErrorKind::invalid,
                  "rows of the topic {} were undone too; list it again first, or use --to current to go on "
                  "without them",
                  *topic);
    }
  }
  return {};
}

Result<> read_history(const catalog::Table& table, const TableOptions& options, OffsetPlan& plan) {
  const bool has_lost_progress = plan.progress.sequence == 0;
  if (options.route && !has_lost_progress && !table::check_history(*table.metadata, plan.progress)) {
    return fail(
        ErrorKind::invalid,
        "a route's tables were not rolled back with it, so their rows would double; use --to current");
  }
  const iceberg::Snapshot* head = table.metadata->current_snapshot();
  CALVE_TRY(table::check_nothing_picked(*table.metadata, head));
  plan.history = CALVE_TRY(table::read_progress_from_history(table, head)).value_or(table::Progress{});
  // A route's tables may be past its floor, and must stay there. A routed table that may have been rolled
  // back too has it lowered, as a new one.
  if (options.is_routed ? plan.lost && table::check_history(*table.metadata, *plan.lost) : has_lost_progress)
    plan.progress.sources = plan.history.sources;
  return check_unlisted_topics_go_back(options, plan);
}

// A topic that was listed after the snapshot has no rows left, and begins as it did then.
void start_later_topics(const TableOptions& options, OffsetPlan& plan) {
  if (options.is_routed || options.start.kind != Start::Kind::earliest || !plan.history.follows_a_topic())
    return;
  for (const auto& [name, topic] : plan.topics) {
    const auto [source, is_later] = plan.history.sources.try_emplace(source_of(name), identity_of(topic));
    for (int32_t index = 0; is_later && index < std::ssize(topic.partitions); ++index)
      source->second.partitions[index].position = {topic.partitions[index].start};
  }
}

// A rollback is settled for all topics at once, and no one target suits a new log and the others too. So that
// is left for a stop of its own.
void leave_out_new_logs(const table::Progress& known, TopicMap& topics) {
  TopicMap others = topics;
  std::erase_if(others, [&](const auto& topic) { return !check_identities({}, known, {topic}); });
  if (!others.empty()) topics = std::move(others);
}

// Counts carry on, since the rows stay; after a rollback they are those of the rows that are left.
table::Sources sources_after(const OffsetPlan& plan, const OffsetTarget& target) {
  table::Sources sources;
  for (const auto& [name, topic] : plan.topics) {
    table::SourceProgress& source = sources[source_of(name)];
    if (const auto old = plan.progress.sources.find(source_of(name)); old != plan.progress.sources.end()) {
      source = old->second;
    }
    const bool is_new_log = std::exchange(source.identity, identity_of(topic)) != identity_of(topic);
    for (auto& [index, partition] : source.partitions) {
      if (is_new_log) partition.undone_end = 0;
      if (index >= std::ssize(topic.partitions)) partition.position = {};
    }
  }
  // The rows of a topic that is no longer listed have gone back too.
  for (const auto& [name, source] : plan.history.sources) {
    if (topic_of(name) && !target.leaves_out_topics) sources.try_emplace(name, source);
  }
  for (const OffsetMove& move : plan.moves) {
    const std::string source = source_of(move.partition.topic);
    table::PartitionProgress& partition = sources[source].partitions[move.partition.index];
    if (target.kind == Kind::history) {
      const table::PartitionProgress earlier = plan.history.at(source, move.partition.index);
      partition.outcomes = earlier.outcomes;
      if (!move.from) partition.undone_end = earlier.undone_end;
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

Result<OffsetPlan> OffsetPlan::make(Environment environment, const catalog::Table* table,
                                    const TableOptions& options, const OffsetTarget& target) {
  OffsetPlan plan;
  if (table != nullptr) {
    plan.progress = CALVE_TRY(table::read_or_recover_progress(*table));
    plan.lost = CALVE_TRY(table::find_lost_progress(*table));
    plan.departure = CALVE_TRY(Departure::of(*table, options, environment.catalog));
    if (plan.departure) rise_to_floor(plan.departure->floor, plan.progress.sources);
    if (target.kind == Kind::history) CALVE_TRY(read_history(*table, options, plan));
  }
  const bool is_rolled_back = table != nullptr && !table::check_history(*table->metadata, plan.progress);
  // Any move accepts the history as it is, for the partitions that it leaves out too.
  if (is_rolled_back && (target.partition || target.leaves_out_topics)) {
    return fail(
        ErrorKind::invalid,
        "the table was rolled back, which concerns all its partitions; leave out --topic and --partition");
  }
  const bool goes_on = target.kind == Kind::current || target.kind == Kind::history;
  plan.topics = CALVE_TRY(require(CALVE_TRY(environment.cluster.survey(options.topics)), options.topics));
  if (is_rolled_back && target.kind == Kind::history) start_later_topics(options, plan);
  if (is_rolled_back && goes_on)
    leave_out_new_logs(target.kind == Kind::history ? plan.history : plan.progress, plan.topics);
  plan.moves = CALVE_TRY(plan_moves(environment.cluster, plan, target));
  if (goes_on) CALVE_TRY(go_back_to_cuts(environment.cluster, plan));
  // No later stop would tell a routed table what retention has taken.
  for (OffsetMove& move : plan.moves) {
    const int64_t oldest = std::min(move.from.value_or(0), move.bounds.start);
    if (options.is_routed && move.to.next < oldest) move.to = {oldest};
  }
  if (is_rolled_back && !options.route) {
    const auto rows = table::read_progress_from_history(*table, table->metadata->current_snapshot());
    if (rows && *rows) CALVE_TRY(check_rows_are_migrated(*table, **rows, plan.lost.value_or(plan.progress)));
    if (rows) note_undone_rows(rows->value_or(table::Progress{}), plan);
  }
  plan.sources = sources_after(plan, target);
  return plan;
}

Result<table::Sources> starting_sources(kafka::Cluster& cluster, const TopicMap& topics, const Start& start) {
  OffsetPlan plan{.topics = topics};
  const OffsetTarget target{.kind = start.kind == Start::Kind::earliest ? Kind::earliest
                                    : start.kind == Start::Kind::latest ? Kind::latest
                                                                        : Kind::time,
                            .time = start.time};
  plan.moves = CALVE_TRY(plan_moves(cluster, plan, target));
  return sources_after(plan, target);
}

}  // namespace calve::ingest
