#include "gateway/caller.h"

#include <algorithm>

#include "base/text.h"

namespace calve::gateway {
namespace {

bool may_act_as(const Settings& settings, const access::Client& client, std::string_view user) {
  const auto allowed = settings.impersonators.find(client.user);
  return client.has_key && allowed != settings.impersonators.end() &&
         (std::ranges::contains(allowed->second, user) || std::ranges::contains(allowed->second, "*"));
}

// A list, such as X-Trino-Client-Tags, matches by any of its items.
bool has_value(std::string_view header, std::string_view wanted) {
  return header == wanted || std::ranges::any_of(split(header, ','), [&](const std::string& item) {
           return trim(item) == wanted;
         });
}

bool matches(const Rule& rule, const Caller& caller, const net::Headers& headers) {
  const auto is_member = [&](const std::string& group) {
    return std::ranges::contains(caller.groups, group);
  };
  const auto is_sent = [&](const auto& header) {
    return has_value(header_in(headers, header.first), header.second);
  };
  return (rule.users.empty() || std::ranges::contains(rule.users, caller.user)) &&
         (rule.groups.empty() || std::ranges::any_of(rule.groups, is_member)) &&
         std::ranges::all_of(rule.headers, is_sent);
}

}  // namespace

bool Caller::may_use(const ClusterSettings& cluster) const {
  const auto is_held = [&](const access::Grant& grant) {
    return grant.table.empty() ? client.may_in(grant.level, grant.space)
                               : client.may(grant.level, {grant.space, grant.table});
  };
  // An issuer also gives tokens to people who have nothing to do with this warehouse.
  return !client.grants.empty() && std::ranges::all_of(cluster.required_grants, is_held);
}

Attempt<Caller> identify_caller(const Settings& settings, const access::Client& client,
                                const net::Headers& headers) {
  const std::string_view named = header_in(headers, user_header);
  Caller caller{client, std::string(named.empty() ? client.user : named)};
  // Trino trims a name, and takes an empty one for the gateway's own.
  if (client.user.empty() || trim(caller.user) != caller.user || !net::is_header_safe(caller.user))
    return fail_query(permission_denied, "{} names no user that Trino could take", client.name);
  if (caller.user == client.user) {
    caller.groups = client.groups;
  } else if (!may_act_as(settings, client, caller.user)) {
    return fail_query(
        permission_denied,
        "{} may not act as '{}'; set the user to '{}', or list the key under gateway.impersonators",
        client.name, excerpt(caller.user), client.user);
  }
  for (const auto& [group, users] : settings.groups) {
    if (std::ranges::contains(users, caller.user)) caller.groups.push_back(group);
  }
  return caller;
}

std::vector<std::string> pools_for(const Settings& settings, const Caller& caller,
                                   const net::Headers& headers) {
  const auto rule =
      std::ranges::find_if(settings.rules, [&](const Rule& each) { return matches(each, caller, headers); });
  return rule == settings.rules.end() ? std::vector<std::string>{default_pool} : rule->pools;
}

}  // namespace calve::gateway
