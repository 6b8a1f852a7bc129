#pragma once

#include <map>
#include <memory>
#include <vector>

#include "ingest/table_task.h"
#include "kafka/cluster.h"

namespace calve::ingest {

// One fetcher, and the tables that each of its partitions is read for. A partition is read from the
// position of the table that is furthest behind, so no table can miss a record.
// For the coordinating thread only.
class Feed final : private kafka::Fetcher::Listener {
 public:
  using Routing = std::map<kafka::Partition, std::vector<TableTask*>>;

  // `quota` may be null.
  Feed(std::unique_ptr<kafka::Fetcher> fetcher, ByteQuota* quota)
      : fetcher_(std::move(fetcher)), quota_(quota) {}

  // Every table named has an intake. Call it again before poll() once any intake_version() changes.
  void route(Routing routing);
  // Hands out some records, unless one of the tables is congested or the quota is used up. True if there were
  // any.
  bool poll();

 private:
  struct Stream {
    std::vector<TableTask*> tables;
    table::Position position{-1};  // Where the fetcher goes on from; -1 if it has stopped.
  };

  // Whether a table may take what the stream has next, up to `end`.
  bool may_take(const Intake& intake, const kafka::Partition& partition, table::Position end);

  void on_records(const kafka::Partition& partition, std::span<const kafka::Record> records) override;
  void on_end(const kafka::Partition& partition, kafka::Position reached) override;
  void on_failure(const kafka::Partition& partition, const Error& error) override;

  std::unique_ptr<kafka::Fetcher> fetcher_;
  ByteQuota* quota_;
  std::map<kafka::Partition, Stream> streams_;
  std::vector<TableTask*> tables_;
  bool has_left_a_table_behind_ = false;
};

}  // namespace calve::ingest
