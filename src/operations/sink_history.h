#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "iceberg/table_metadata.h"

// What the Kafka Connect Iceberg sink leaves in the tables that it writes.
namespace calve::operations {

// One connector. Its tasks announce their files on the control topic, in the transaction that commits the
// group's offsets, and its coordinator adds them to the tables later.
struct Sink {
  std::string control_topic;
  std::string group;

  [[nodiscard]] std::string summary_key() const;
  auto operator<=>(const Sink&) const = default;
};

using ControlOffsets = std::map<int32_t, int64_t>;  // By partition.
std::string to_json(const ControlOffsets& offsets);

// Those that have committed to the table. Both names may have dots, so `topics` says where the first ends.
std::set<Sink> sinks_of(const iceberg::TableMetadata& table, std::span<const std::string> topics);

// How far the table has the sink's announcements: empty if it has none, and nothing if its history is too
// short to say. If the sink's last commit is not in main, that is `needs_decision`.
Result<std::optional<ControlOffsets>> control_offsets_of(const iceberg::TableMetadata& table,
                                                         const Sink& sink);

}  // namespace calve::operations
