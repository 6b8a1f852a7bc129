#pragma once

#include <memory>
#include <set>
#include <string>

#include "storage/object_store.h"

namespace calve::gateway {

// The control records that a warehouse's gateways share. Thread-safe.
class Records {
 public:
  Records(std::shared_ptr<storage::ObjectStore> store, const std::string& warehouse)
      : store_(std::move(store)), folder_(warehouse + "/.calve/gateway") {}

  // What tickets are signed with. The first gateway to ask makes it.
  Result<std::string> secret();

  // A cluster's name must be safe in a path. Doing either twice changes nothing.
  Result<> drain(const std::string& cluster, Instant now);
  Result<> resume(const std::string& cluster);
  Result<std::set<std::string>> draining();

 private:
  [[nodiscard]] std::string drain_location(const std::string& cluster) const;

  std::shared_ptr<storage::ObjectStore> store_;
  std::string folder_;
};

}  // namespace calve::gateway
