#pragma once

#include <memory>

#include "gateway/settings.h"

namespace calve::gateway {

// The one way to reach a Trino cluster: its configured address, with the gateway's credentials. Thread-safe.
class Cluster {
 public:
  Cluster(ClusterSettings settings, std::shared_ptr<net::HttpClient> http);

  [[nodiscard]] const ClusterSettings& settings() const { return settings_; }
  [[nodiscard]] const std::string& name() const { return settings_.name; }
  // A name that is given another address is another cluster, which knows none of the first one's queries.
  [[nodiscard]] const std::string& id() const { return id_; }
  static std::string name_in(const std::string& id) { return id.substr(0, id.find('@')); }

  // `path` begins with a slash, and takes the place of the request's URL.
  Result<net::Response> send(const std::string& path, const std::string& user,
                             net::Request request = {}) const;

  // How many queries are queued or running there, if it is fit to take more.
  [[nodiscard]] Result<int64_t> check() const;
  // The user whose query it is; nothing if the cluster does not know it.
  [[nodiscard]] Result<std::optional<std::string>> owner_of(const std::string& query_id,
                                                            const std::string& asker) const;

 private:
  [[nodiscard]] Result<std::string> look_up(const std::string& path) const;

  ClusterSettings settings_;
  std::string id_;
  std::shared_ptr<net::HttpClient> http_;
};

using ClusterHandle = std::shared_ptr<const Cluster>;

std::vector<ClusterHandle> connect_clusters(const Settings& settings);

}  // namespace calve::gateway
