#include "operations/sink_history.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "ingest/continuity.h"

namespace calve::operations {
namespace {

Result<ControlOffsets> parse_offsets(const std::string& text) {
  const auto stored = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto damaged = [&] {
    return fail(ErrorKind::corrupt, "the sink's offsets in its history cannot be read: {}",
                printable(excerpt(text)));
  };
  if (!stored.is_object()) return damaged();
  ControlOffsets offsets;
  for (const auto& [key, offset] : stored.items()) {
    const std::optional<int32_t> partition = parse_number<int32_t>(key);
    if (!partition || !offset.is_number_integer()) return damaged();
    offsets[*partition] = offset.get<int64_t>();
  }
  return offsets;
}

}  // namespace

std::string Sink::summary_key() const {
  return fmt::format("{}{}.{}", ingest::sink_offsets_prefix, control_topic, group);
}

std::string to_json(const ControlOffsets& offsets) {
  nlohmann::json stored = nlohmann::json::object();
  for (const auto& [partition, offset] : offsets) stored[std::to_string(partition)] = offset;
  return stored.dump();
}

std::set<Sink> sinks_of(const iceberg::TableMetadata& table, std::span<const std::string> topics) {
  std::set<std::string> pairs;
  for (const auto& snapshot : table.snapshots) {
    for (const std::string& key : snapshot->summary | std::views::keys) {
      if (key.starts_with(ingest::sink_offsets_prefix))
        pairs.insert(key.substr(ingest::sink_offsets_prefix.size()));
    }
  }
  std::set<Sink> sinks;
  for (const std::string& pair : pairs) {
    size_t dot = pair.find('.');
    for (const std::string& topic : topics) {
      if (pair.starts_with(topic + ".")) dot = std::max(dot, topic.size());
    }
    if (dot != std::string::npos) sinks.insert({pair.substr(0, dot), pair.substr(dot + 1)});
  }
  return sinks;
}

Result<std::optional<ControlOffsets>> control_offsets_of(const iceberg::TableMetadata& table,
                                                         const Sink& sink) {
  const std::string key = sink.summary_key();
  const iceberg::Snapshot* last = nullptr;
  for (const auto& snapshot : table.snapshots) {
    if (snapshot->summary.contains(key) &&
        (last == nullptr || snapshot->sequence_number > last->sequence_number))
      last = snapshot.get();
  }
  const iceberg::Snapshot* head = table.current_snapshot();
  const std::vector<const iceberg::Snapshot*> line =
      head == nullptr ? std::vector<const iceberg::Snapshot*>() : table.ancestry(head->id);
  // Some engines clear a parent that they expire, so only the sequence number shows a first snapshot.
  const bool is_whole = line.empty() || line.back()->sequence_number == 1;
  if (last == nullptr) return is_whole ? std::optional(ControlOffsets()) : std::nullopt;
  if (std::ranges::contains(line, last)) return CALVE_TRY(parse_offsets(last->summary.at(key)));
  // A tag may keep one from before a gap in the history.
  if (!is_whole && last->sequence_number < line.back()->sequence_number) return std::nullopt;
  return fail(ErrorKind::needs_decision,
              "the sink's last commit, snapshot {}, is on another branch or was rolled back, so main lacks "
              "records that the group has read; "
              "bring main up to it, or choose a start with `calve offsets set`",
              last->id);
}

}  // namespace calve::operations
