#pragma once

#include <map>
#include <string>
#include <vector>

#include "access/options.h"
#include "net/http_server.h"

namespace calve::gateway {

// Of a cluster that names none, and of a query that no rule matches.
constexpr const char* default_pool = "default";

struct ClusterSettings {
  std::string name;
  std::string url;
  std::vector<std::string> pools{default_pool};
  // Trino knows nothing of grants, so a client must hold all that the cluster can do on its behalf.
  std::vector<access::Grant> required_grants{{access::Level::admin}};
  // How the gateway signs in there.
  std::string user = "calve";
  std::string password;
  std::string token;
  net::Tls tls;
};

// Matches a query of which each condition that is not empty holds.
struct Rule {
  std::vector<std::string> users;   // Any of them.
  std::vector<std::string> groups;  // Any of them.
  net::Headers headers;             // All of them, by names in lower case.
  std::vector<std::string> pools;   // Where it goes: to the first that can take it.
};

using NameLists = std::map<std::string, std::vector<std::string>>;

struct Settings {
  // These three are used only at start.
  net::Endpoint listen{.port = 8080};
  net::Tls tls;
  access::Options access;

  std::string public_url;  // Empty: as each request's Host says.
  std::vector<ClusterSettings> clusters;
  std::vector<Rule> rules;
  NameLists groups;         // The users in each.
  NameLists impersonators;  // The users that each key may act as; "*" is all.
  Duration check_interval = 2s;
  Duration lost_after = 10s;
  Duration removal_grace = 10min;
  int requests_max = 128;
  bool logs_sql = true;
};

}  // namespace calve::gateway
