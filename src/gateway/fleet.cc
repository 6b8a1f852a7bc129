#include "gateway/fleet.h"

#include <algorithm>
#include <ranges>

#include <fmt/ranges.h>

#include "base/log.h"

namespace calve::gateway {

void Fleet::configure(const std::vector<ClusterHandle>& clusters, Duration removal_grace) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(members_, [&](const auto& entry) { return !is_known(entry.second); });
  for (const ClusterHandle& cluster : clusters) {
    Member& member = members_[cluster->id()];
    member.cluster = cluster;
    if (std::exchange(member.forgotten_at, std::nullopt)) member.is_up = false;
  }
  const Duration end = clock_.uptime() + removal_grace;
  for (Member& member : members_ | std::views::values) {
    if (std::ranges::contains(clusters, member.cluster)) continue;
    if (!member.forgotten_at) {
      log::info("cluster {} at {} is removed; its queries and transactions have {} to end",
                member.cluster->name(), member.cluster->settings().url, format_duration(removal_grace));
    }
    member.forgotten_at = std::min(member.forgotten_at.value_or(end), end);
  }
}

void Fleet::set_draining(std::set<std::string> names) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& name : names) {
    if (!draining_.contains(name)) log::info("cluster {} is draining", name);
  }
  for (const std::string& name : draining_) {
    if (!names.contains(name)) log::info("cluster {} is resumed", name);
  }
  draining_ = std::move(names);
}

void Fleet::put_down(Member& member, const std::string& cause) const {
  member.is_up = false;
  if (!member.failing_since) member.failing_since = clock_.uptime();
  if (!std::exchange(member.is_logged_as_down, true))
    log::warning("cluster {} is down: {}", member.cluster->name(), cause);
}

void Fleet::record_check(const Cluster& cluster, const Result<int64_t>& load) {
  const std::scoped_lock lock(mutex_);
  const auto found = members_.find(cluster.id());
  if (found == members_.end()) return;
  Member& member = found->second;
  if (load) {
    if (!std::exchange(member.is_up, true)) log::info("cluster {} is up", cluster.name());
    member.failing_since.reset();
    member.is_logged_as_down = false;
    member.load = *load;
  } else if (member.is_up && !member.failing_since) {
    member.failing_since = clock_.uptime();
  } else {
    put_down(member, load.error().message);
  }
}

void Fleet::record_unreachable(const Cluster& cluster, const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = members_.find(cluster.id()); found != members_.end()) put_down(found->second, cause);
}

bool Fleet::is_known(const Member& member) const {
  return !member.forgotten_at || clock_.uptime() < *member.forgotten_at;
}

bool Fleet::is_open(const Member& member) const {
  return member.is_up && !member.forgotten_at && !draining_.contains(member.cluster->name());
}

Attempt<ClusterHandle> Fleet::assign(const Caller& caller, std::span<const std::string> pools,
                                     std::span<const ClusterHandle> tried) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& pool : pools) {
    Member* best = nullptr;
    for (auto& [id, member] : members_) {
      const ClusterSettings& settings = member.cluster->settings();
      if (!is_open(member) || !std::ranges::contains(settings.pools, pool) || !caller.may_use(settings) ||
          std::ranges::contains(tried, id, &Cluster::id))
        continue;
      if (best == nullptr || std::tie(member.load, member.last_turn) < std::tie(best->load, best->last_turn))
        best = &member;
    }
    if (best == nullptr) continue;
    ++best->load;
    best->last_turn = ++turns_;
    return best->cluster;
  }
  return std::unexpected(explain_refusal(caller, pools));
}

Failure Fleet::explain_refusal(const Caller& caller, std::span<const std::string> pools) const {
  std::vector<std::string> states;
  const ClusterSettings* forbidden = nullptr;
  for (const Member& member : members_ | std::views::values) {
    const ClusterSettings& settings = member.cluster->settings();
    if (member.forgotten_at || std::ranges::find_first_of(settings.pools, pools) == settings.pools.end())
      continue;
    if (!caller.may_use(settings)) {
      forbidden = &settings;
      continue;
    }
    const char* state = draining_.contains(settings.name) ? "draining" : member.is_up ? "busy" : "down";
    states.push_back(fmt::format("{} is {}", settings.name, state));
  }
  if (!states.empty()) {
    return {no_nodes_available,
            fmt::format("no cluster can take the query: {}. It was not run; try again later",
                        fmt::join(states, ", "))};
  }
  if (forbidden == nullptr) {
    return {permission_denied,
            fmt::format("no rule sends this query of '{}' to a cluster; add one under gateway.rules",
                        caller.user)};
  }
  if (forbidden->required_grants.empty())
    return {permission_denied, fmt::format("{} has no grant; give it one", caller.client.name)};
  return {permission_denied,
          fmt::format("{} lacks {}, which cluster {} requires since Trino does not enforce Calve's grants; "
                      "grant that, or change the cluster's 'requires'",
                      caller.client.name, fmt::join(forbidden->required_grants, " and "), forbidden->name)};
}

void Fleet::add_load(const std::string& cluster_id, int queries) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = members_.find(cluster_id); found != members_.end())
    found->second.load = std::max<int64_t>(found->second.load + queries, 0);
}

ClusterHandle Fleet::find(const std::string& cluster_id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = members_.find(cluster_id);
  return found != members_.end() && is_known(found->second) ? found->second.cluster : nullptr;
}

Duration Fleet::down_for(const std::string& cluster_id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = members_.find(cluster_id);
  if (found == members_.end() || found->second.is_up || !found->second.failing_since) return {};
  return clock_.uptime() - *found->second.failing_since;
}

std::vector<ClusterHandle> Fleet::configured() const {
  const std::scoped_lock lock(mutex_);
  std::vector<ClusterHandle> clusters;
  for (const Member& member : members_ | std::views::values) {
    if (!member.forgotten_at) clusters.push_back(member.cluster);
  }
  return clusters;
}

std::vector<ClusterHandle> Fleet::reachable() const {
  const std::scoped_lock lock(mutex_);
  std::vector<ClusterHandle> clusters;
  for (const Member& member : members_ | std::views::values) {
    if (member.is_up && is_known(member)) clusters.push_back(member.cluster);
  }
  return clusters;
}

bool Fleet::takes_queries() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(members_ | std::views::values,
                             [&](const Member& each) { return is_open(each); });
}

}  // namespace calve::gateway
