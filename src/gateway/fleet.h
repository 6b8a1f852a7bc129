#pragma once

#include <mutex>
#include <set>
#include <span>

#include "gateway/caller.h"
#include "gateway/cluster.h"

namespace calve::gateway {

// What one gateway knows of its clusters, and the choice among them. It never waits. Thread-safe.
class Fleet {
 public:
  explicit Fleet(const Clock& clock) : clock_(clock) {}

  // A new cluster takes queries once it has passed a check. One that is left out takes none, but can be found
  // for `removal_grace` more, so that what runs there can end.
  void configure(const std::vector<ClusterHandle>& clusters, Duration removal_grace);
  void set_draining(std::set<std::string> names);
  // It takes two failures in a row to put a cluster down, as one may be a pause for garbage collection.
  void record_check(const Cluster& cluster, const Result<int64_t>& load);
  // It is down until it passes a check.
  void record_unreachable(const Cluster& cluster, const std::string& cause);

  // The least loaded cluster of the first pool that has one for this caller, which is charged with the query
  // at once. Equals take turns.
  Attempt<ClusterHandle> assign(const Caller& caller, std::span<const std::string> pools,
                                std::span<const ClusterHandle> tried = {});
  // Between checks, load is what the last one found, and the queries begun and ended here since.
  void add_load(const std::string& cluster_id, int queries);

  // Null if it is unknown, or past its grace.
  [[nodiscard]] ClusterHandle find(const std::string& cluster_id) const;
  // Zero unless it is down.
  [[nodiscard]] Duration down_for(const std::string& cluster_id) const;
  [[nodiscard]] std::vector<ClusterHandle> configured() const;
  // All that can be found and are not down.
  [[nodiscard]] std::vector<ClusterHandle> reachable() const;
  [[nodiscard]] bool takes_queries() const;

 private:
  struct Member {
    ClusterHandle cluster;
    std::optional<Duration> forgotten_at;  // Only once it is removed.
    bool is_up = false;
    std::optional<Duration> failing_since;
    bool is_logged_as_down = false;
    int64_t load = 0;
    int64_t last_turn = 0;
  };

  [[nodiscard]] bool is_known(const Member& member) const;
  [[nodiscard]] bool is_open(const Member& member) const;
  [[nodiscard]] Failure explain_refusal(const Caller& caller, std::span<const std::string> pools) const;
  void put_down(Member& member, const std::string& cause) const;

  const Clock& clock_;
  mutable std::mutex mutex_;
  std::map<std::string, Member> members_;  // By id.
  std::set<std::string> draining_;         // By name.
  int64_t turns_ = 0;
};

}  // namespace calve::gateway
