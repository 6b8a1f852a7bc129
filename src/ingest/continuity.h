#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ingest/options.h"
#include "table/progress.h"

// Decides whether a table can go on from its progress without skipping or repeating a record.
// Where it cannot, the error is `needs_decision`, and quotes the command that settles it.
namespace calve::ingest {

// The Kafka Connect Iceberg sink has a key that begins so in the summary of each of its commits. An adopted
// table's property holds the whole key of the sink that it was taken from.
constexpr std::string_view sink_offsets_prefix = "kafka.connect.offsets.";
constexpr std::string_view adopted_property = "calve.adopted-from";

// Fails with `needs_decision` if that sink has committed to the table since its offsets were last set.
Result<> check_sink_is_gone(const TableOptions& options, const iceberg::TableMetadata& table,
                            const table::Progress& progress);

using TopicMap = std::map<std::string, kafka::Topic>;

// A topic's name among the sources of a progress record, and back.
std::string source_of(std::string_view topic);
std::optional<std::string> topic_of(std::string_view source);

table::Identity identity_of(const kafka::Topic& topic);

// The named topics, or the error of the first that failed.
Result<TopicMap> require(const kafka::Topics& topics, const std::vector<std::string>& names);

// `calve offsets set TABLE ARGUMENTS`, with the flags that it needs, in backquotes.
std::string remedy(const TableOptions& options, std::string_view arguments);

// `claimed_uuid` was read before `table` was loaded; a null table does not exist.
Result<> check_table(const TableOptions& options, const iceberg::TableMetadata* table,
                     const std::optional<std::string>& claimed_uuid);

Result<> check_identities(const TableOptions& options, const table::Progress& progress,
                          const TopicMap& topics);

// `sign` says how it was noticed.
Error truncation(const TableOptions& options, const kafka::Partition& partition, std::string_view sign);

// `topics` was surveyed after `progress` was read. Topics that have no progress pass.
Result<> check_bounds(const TableOptions& options, const table::Progress& progress, const TopicMap& topics);

}  // namespace calve::ingest
