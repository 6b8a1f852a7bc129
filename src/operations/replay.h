#pragma once

#include <optional>
#include <string>

#include "kafka/client.h"
#include "operations/raw_log.h"

namespace calve::operations {

struct ReplayRequest {
  std::string to_topic;
  std::optional<std::string> from_topic;  // Needed only if the table has several.
  bool appends = false;                   // The topic may have other records.
};

struct Replayed {
  int64_t records = 0;
  int32_t partitions = 0;
  bool has_created_topic = false;
  bool has_resumed = false;
};

// Writes each record to the partition of its own number. How far it has got commits in Kafka with the
// records, so a replay that is interrupted or repeated goes on from there, and readers of committed records
// get each once.
Result<Replayed> replay(const RawLog& log, const ReplayRequest& request, const kafka::ClientOptions& client,
                        Clock& clock);

}  // namespace calve::operations
