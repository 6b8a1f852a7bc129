#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_quota.h"
#include "base/random.h"
#include "base/units.h"
#include "catalog/catalog.h"
#include "control/control.h"

#include "kafka/cluster.h"
#include "refine/options.h"
#include "registry/registry.h"
#include "shape/options.h"
#include "upsert/options.h"

namespace calve::ingest {

// Where a table begins to read a topic that it has never read.
struct Start {
  enum class Kind { earliest, latest, time };
  Kind kind = Kind::earliest;
  Instant time;
};

enum class OnError { dead_letter, stop };

// The span of records over which dead letters are judged to be a flood.
constexpr int64_t flood_window = 1000;

struct RouteOptions;

struct TableOptions {
  catalog::TableName name;
  std::vector<std::string> topics;
  Start start;
  Duration freshness = 10s;
  // Nothing: a new append table gets day(_ingested_at), a new mirror none, and an existing one keeps what it
  // has.
  std::optional<std::vector<iceberg::PartitionTerm>> partition_by;
  std::optional<std::vector<iceberg::SortTerm>> sort_by;  // Nothing: the table keeps its order.
  shape::Options shaping;
  upsert::Options keying;
  refine::Options refining;
  bool keeps_history = false;  // In a table of its own, which history_of() describes.
  bool keeps_raw = false;
  bool replaces_rows = false;    // It is for a load that keeps none of those that are there.
  bool publishes_delta = false;  // Only for `calve check`, which tries its columns.
  Duration idempotency_window = 24h;
  OnError on_error = OnError::dead_letter;
  int64_t dead_letters_max = flood_window / 2;  // In the window.
  iceberg::Properties properties;
  // What a command quoted in a message needs to find this table, such as " -c shop.yaml".
  std::string command_flags;
  // If set, it is asked about each version of the table that is to be set up or get pushed rows. For options
  // that were chosen for an earlier version.
  std::function<Result<>(const iceberg::TableMetadata&)> check_still_suit;

  // Set if the table is this route's ledger, and gets no rows itself.
  std::shared_ptr<const RouteOptions> route;
  bool is_routed = false;  // It gets only the records that a route hands it.
};

// One worker reads all its partitions.
bool has_one_writer(const TableOptions& options);

// Sets what follows from `keying` for the rest of the options.
void apply_keying(TableOptions& options);

// The append table that gets every change of a Debezium mirror. This property of it names the mirror.
constexpr std::string_view history_property = "calve.history-of";
TableOptions history_of(const TableOptions& mirror);

constexpr const char* dead_letter_suffix = "_dlq";

inline catalog::TableName dead_letter_table(const catalog::TableName& table) {
  return {table.space, table.name + dead_letter_suffix};
}

// The outside world of one table, but for Kafka. All of it is thread-safe, and outlives the work that uses
// it.
struct Services {
  catalog::Catalog& catalog;
  control::Control& control;
  registry::Registry& registry;
  Clock& clock;
  Random& random;
};

struct Environment : Services {
  kafka::Cluster& cluster;
};

// A namespace, with those within it, whose tables are read apart from the others.
struct Tenant {
  std::string space;
  double share = 1;                    // Of the threads, while others want them too.
  std::shared_ptr<ByteQuota> quota{};  // Null if it has none.
};
// The position of the innermost one that has the table; or, for a table that has none, their count.
size_t tenant_of(std::span<const Tenant> tenants, const catalog::TableName& table);

// How a worker's memory and cores are spent.
struct Limits {
  // For all tables together: records, rows and open files.
  size_t buffer_bytes = 192_MiB;
  size_t parallelism = 1;
  // Records are decoded in chunks of this size, which fit a core's cache.
  size_t chunk_bytes = 1_MiB;
  // Tables whose positions in a partition are this close share one read of it.
  int64_t shared_read_gap_max = 20'000;
  upsert::IndexLimits index{};
  bool is_remote = false;  // Requests are slow and may be paid for, so idle tables are looked at less often.
  std::vector<Tenant> tenants{};

  // Each core may be writing one row group while the next fills.
  [[nodiscard]] size_t row_group_bytes() const {
    return std::min(buffer_bytes / (2 * parallelism + 2), 64_MiB);
  }
};

}  // namespace calve::ingest
