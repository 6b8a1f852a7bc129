#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "kafka/cluster.h"
#include "operations/reviser.h"

// Reading a table of dead letters.
namespace calve::operations {

// Which record a letter is. Its time tells it from one at the same offset of an earlier topic of that name.
struct LetterId {
  kafka::Partition partition;
  int64_t offset = 0;
  int64_t timestamp_ms = -1;

  // It came by HTTP or from a file, so no progress has a position for it. No Kafka topic has a colon.
  [[nodiscard]] bool is_pushed() const { return partition.topic.contains(':'); }
  auto operator<=>(const LetterId&) const = default;
};

// Its views last for one visit.
struct Letter {
  LetterId id;
  kafka::Record record;
  std::string_view code;
  std::string_view error;
};

// What is left out admits any.
struct LetterFilter {
  [[nodiscard]] bool admits(const Letter& letter) const;

  std::vector<std::string> codes;
  std::optional<std::string> topic;
  std::optional<int32_t> partition;
  std::optional<int64_t> offset;
};

// Oldest first, until `visit` says false.
Result<> for_each_letter(const catalog::Table& letters, const std::function<bool(const Letter&)>& visit);

// One for each row of a batch that has the column `_kafka`.
std::vector<LetterId> letter_ids(const arrow::RecordBatch& rows);

}  // namespace calve::operations
