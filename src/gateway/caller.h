#pragma once

#include <string>
#include <vector>

#include "gateway/protocol.h"
#include "gateway/settings.h"

// Who a query is from, and where it may go.
namespace calve::gateway {

struct Caller {
  access::Client client;
  std::string user;  // As whom it runs in Trino.
  std::vector<std::string> groups;

  [[nodiscard]] bool may_use(const ClusterSettings& cluster) const;
};

// The user is the client's own, unless it is an impersonator. A header that names another is refused, since
// to ignore it would run a query with more rights than it asked for.
Attempt<Caller> identify_caller(const Settings& settings, const access::Client& client,
                                const net::Headers& headers);

// Those of the first rule that matches, in order of preference.
std::vector<std::string> pools_for(const Settings& settings, const Caller& caller,
                                   const net::Headers& headers);

}  // namespace calve::gateway
