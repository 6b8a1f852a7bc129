#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingest/continuity.h"
#include "ingest/departure.h"
#include "ingest/options.h"

// Choosing a table's offsets: at its first start, and on a person's decision. Nothing here writes.
namespace calve::ingest {

struct OffsetTarget {
  enum class Kind {
    earliest,
    latest,
    time,
    offset,
    group,    // What a consumer group has committed.
    history,  // What main's newest snapshot by Calve had read.
    current,  // Where the table stands, or the nearest offset from which the log goes on.
  };
  Kind kind = Kind::earliest;
  Instant time;
  int64_t offset = 0;
  std::string group;
  std::optional<int32_t> partition;  // Nothing: all of them.
  bool leaves_out_topics = false;    // The table reads more than those being moved.
};

// "earliest", "latest", "history", "current", "group:NAME", an offset or a time.
Result<OffsetTarget> parse_offset_target(std::string_view text, Instant now);

struct OffsetMove {
  kafka::Partition partition;
  // Nothing if the table has no offset here that compares: none yet, or one in another log.
  std::optional<int64_t> from;
  table::Position to;
  kafka::PartitionBounds bounds;
  // How far records have been read, which for a route may be past `from`.
  int64_t furthest = 0;
  // Where the log was truncated, if that is among them.
  std::optional<int64_t> cut;
  // The table has no epoch to ask the brokers by, so `cut` is only where the log now ends.
  bool may_be_cut_earlier = false;
  // Where the rows end that a rollback has left, if that is before `to`: those between never come back.
  std::optional<int64_t> undone_from;
};

struct OffsetPlan {
  // For the topics of `options`. A null table does not exist.
  static Result<OffsetPlan> make(Environment environment, const catalog::Table* table,
                                 const TableOptions& options, const OffsetTarget& target);

  table::Progress progress;
  std::optional<table::Progress> lost;  // What that was before another engine removed it, if known.
  table::Progress history;              // Only for the target of that name.
  std::optional<Departure> departure;
  TopicMap topics;
  std::vector<OffsetMove> moves;
  table::Sources sources;  // Those that change, as they will be.
};

// The sources of a table's first commit for these topics.
Result<table::Sources> starting_sources(kafka::Cluster& cluster, const TopicMap& topics, const Start& start);

}  // namespace calve::ingest
