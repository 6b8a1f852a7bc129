#pragma once

#include <condition_variable>
#include <map>

#include "push/lander.h"

namespace calve::push {

// Gathers the requests that threads bring for each table, so that they share commits. It has no threads of
// its own: one of those that wait commits for the rest. Thread-safe.
class Desk {
 public:
  struct Options {
    OptionsFor options_for;
    upsert::IndexLimits index_limits;
    size_t row_group_bytes = 16_MiB;  // A commit that has this much waits for no more.
    bool is_remote = false;           // Commits are slow and may be paid for, so they are fewer.
  };
  struct Line {
    std::string_view text;
    int64_t number;
  };

  Desk(Options options, ingest::Services services);

  // Copies the records, and does the work on them that needs no waiting.
  Request prepare(const catalog::TableName& table, Idempotency idempotency, std::span<const Line> records);
  // Returns once the request has been committed, or cannot be.
  Result<Answer> submit(const catalog::TableName& table, Request request);

 private:
  struct Counter {
    Counter(const catalog::TableName& table, const Desk& desk);

    Lander lander;
    // With the partition, which is random, these tell each record from all others.
    kafka::Partition partition;
    std::atomic<int64_t> next_offset = 0;

    std::mutex mutex;
    std::condition_variable has_changed;
    std::condition_variable is_full;
    std::vector<Request*> queue;
    size_t queued_bytes = 0;
    uint64_t groups_taken = 0;
    uint64_t groups_landed = 0;
    bool has_leader = false;
    Duration next_commit_at{};
  };

  std::shared_ptr<Counter> counter_for(const catalog::TableName& table);
  void lead(Counter& counter, std::unique_lock<std::mutex>& lock) const;

  Options options_;
  ingest::Services services_;
  std::mutex mutex_;
  std::map<catalog::TableName, std::pair<std::shared_ptr<Counter>, Duration>>
      counters_;  // And when last used.
  Duration next_sweep_at_{};
};

}  // namespace calve::push
