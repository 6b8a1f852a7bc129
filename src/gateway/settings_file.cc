#include "gateway/settings_file.h"

#include "base/text.h"
#include "gateway/protocol.h"
#include "service/access_section.h"
#include "service/connection_keys.h"
#include "service/text_file.h"

namespace calve::gateway {
namespace {

using service::Key;
using service::parsed_key;
using service::read_section;
using service::YamlNode;

// The HTTP server has 256 threads. The rest are for idle connections, refusals and /healthz.
constexpr int requests_ceiling = 200;

template <typename Item, typename Parser>
Result<> read_list(const YamlNode& node, std::vector<Item>& target, const Parser& parser) {
  target.clear();
  for (const YamlNode& item : CALVE_TRY(node.items())) target.push_back(CALVE_TRY(item.as(parser)));
  if (target.empty()) return node.complain("the list is empty; fill it, or take the key out");
  return {};
}

template <typename Parser>
Key list_key(std::string name, std::vector<std::string>& target, Parser parser) {
  return {std::move(name),
          [&target, parser](const YamlNode& node) { return read_list(node, target, parser); }};
}

Key name_lists_key(std::string name, NameLists& target) {
  return {std::move(name), [&target](const YamlNode& node) -> Result<> {
            for (const YamlNode& member : CALVE_TRY(node.members()))
              CALVE_TRY(read_list(member, target[member.key()], service::parse_header_text));
            return {};
          }};
}

Key duration_key(std::string name, Duration& target, Duration least, Duration most) {
  return parsed_key(std::move(name), target, [=](const std::string& text) -> Result<Duration> {
    const Duration duration = CALVE_TRY(parse_duration(text));
    if (duration >= least && duration <= most) return duration;
    return fail(ErrorKind::invalid, "it must be from {} to {}", format_duration(least),
                format_duration(most));
  });
}

// A cluster's also names a file.
Result<std::string> parse_plain_name(const std::string& text) {
  if (is_plain_word(text)) return text;
  return fail(ErrorKind::invalid, "'{}' is not a name, which has up to {} letters, digits, '_' and '-'",
              printable(excerpt(text)), word_bytes_max);
}

Result<int> parse_request_limit(const std::string& text) {
  const auto count = parse_number<int>(text);
  if (count >= 2 && count <= requests_ceiling) return *count;
  return fail(ErrorKind::invalid, "it must be from 2 to {}; for more, run more gateways", requests_ceiling);
}

Result<std::string> parse_bare_url(const std::string& text) {
  net::BaseUrl base = CALVE_TRY(net::parse_base_url(text));
  if (base.basic) return fail(ErrorKind::invalid, "take the user and the password out of the address");
  return std::move(base.url);
}

Result<ClusterSettings> read_cluster(const YamlNode& node, const std::filesystem::path& base) {
  ClusterSettings cluster{CALVE_TRY(node.here(parse_plain_name(node.key())))};
  const auto read_requirement = [&](const YamlNode& value) {
    if (value.text() != "any") return read_list(value, cluster.required_grants, access::Grant::parse);
    cluster.required_grants.clear();
    return Result<>();
  };
  if (!node.is_mapping()) return node.complain("expected 'url: https://HOST:PORT' indented beneath it");
  CALVE_TRY(read_section(
      node, {parsed_key("url", cluster.url, parse_bare_url),
             list_key("pools", cluster.pools, parse_plain_name),
             {"requires", read_requirement},
             parsed_key("user", cluster.user, service::parse_header_text),
             service::secret_key("password", cluster.password),
             parsed_key("token", cluster.token, service::parse_header_text),
             {"tls", [&](const YamlNode& value) { return service::read_tls(value, base, cluster.tls); }}}));
  if (cluster.url.empty()) return node.complain("'url' is missing; add 'url: https://HOST:PORT'");
  if (!cluster.password.empty() && !cluster.token.empty())
    return node.complain("give 'password' or 'token', not both");
  if (!(cluster.password + cluster.token).empty() && !net::is_private(cluster.url))
    return node.complain("a password or a token needs an https address");
  return cluster;
}

Result<> read_clusters(const YamlNode& node, const std::filesystem::path& base, Settings& settings) {
  for (const YamlNode& member : CALVE_TRY(node.members())) {
    ClusterSettings cluster = CALVE_TRY(read_cluster(member, base));
    // Draining one of the two would leave the cluster in use.
    const auto twin = std::ranges::find(settings.clusters, cluster.url, &ClusterSettings::url);
    if (twin != settings.clusters.end()) {
      return member.complain(
          fmt::format("{} has the same address; list a cluster once, with all its 'pools'", twin->name));
    }
    settings.clusters.push_back(std::move(cluster));
  }
  return {};
}

Result<Rule> read_rule(const YamlNode& node, const Settings& settings) {
  std::vector<std::string> pools;
  for (const ClusterSettings& cluster : settings.clusters)
    pools.insert(pools.end(), cluster.pools.begin(), cluster.pools.end());
  const auto parse_pool = [&](const std::string& name) -> Result<std::string> {
    if (std::ranges::contains(pools, name)) return name;
    return fail(ErrorKind::invalid, "no cluster has '{}' among its 'pools'; did you mean '{}'?",
                excerpt(name), nearest(name, pools));
  };
  const auto parse_group = [&](const std::string& name) -> Result<std::string> {
    if (settings.groups.contains(name) || settings.access.oidc) return name;
    return fail(ErrorKind::invalid, "there is no group '{}'; list its users under 'groups'", excerpt(name));
  };
  Rule rule;
  net::Headers headers;
  CALVE_TRY(
      read_section(node, {list_key("user", rule.users, service::parse_header_text),
                          list_key("group", rule.groups, parse_group),
                          {"header", [&](const YamlNode& value) { return read_headers(value, headers); }},
                          list_key("to", rule.pools, parse_pool)}));
  for (const auto& [name, value] : headers) rule.headers[fold_case(name)] = value;
  if (rule.pools.empty()) return node.complain("'to' is missing; add 'to: POOL'");
  return rule;
}

Result<> read_gateway(const YamlNode& node, const std::filesystem::path& base, Settings& settings) {
  const auto read_rules = [&](const YamlNode& value) -> Result<> {
    for (const YamlNode& item : CALVE_TRY(value.items()))
      settings.rules.push_back(CALVE_TRY(read_rule(item, settings)));
    return {};
  };
  CALVE_TRY(read_section(
      node, {parsed_key("listen", settings.listen, net::Endpoint::parse),
             {"tls", [&](const YamlNode& value) { return read_server_tls(value, base, settings.tls); }},
             parsed_key("public_url", settings.public_url, parse_bare_url),
             {"clusters", [&](const YamlNode& value) { return read_clusters(value, base, settings); }},
             name_lists_key("groups", settings.groups),
             name_lists_key("impersonators", settings.impersonators),
             {"rules", read_rules},
             duration_key("check_interval", settings.check_interval, 100ms, 1min),
             // Clients give a request 30 seconds.
             duration_key("lost_after", settings.lost_after, 0s, 20s),
             duration_key("removal_grace", settings.removal_grace, 0s, 24h),
             parsed_key("max_requests", settings.requests_max, parse_request_limit),
             service::switch_key("log_sql", settings.logs_sql)}));
  if (settings.clusters.empty())
    return node.complain("it has no 'clusters'; add one, as in 'clusters: {main: {url: https://HOST:PORT}}'");
  return {};
}

}  // namespace

Result<Settings> parse_settings(const std::string& text, const std::filesystem::path& file) {
  const std::vector<YamlNode> sections = CALVE_TRY(CALVE_TRY(YamlNode::parse(text, file.string())).members());
  Settings settings;
  if (const auto access = std::ranges::find(sections, "access", &YamlNode::key); access != sections.end())
    CALVE_TRY(read_access(*access, file.parent_path(), settings.access));
  const auto own = std::ranges::find(sections, "gateway", &YamlNode::key);
  if (own == sections.end()) {
    return fail(ErrorKind::invalid,
                "{} has no 'gateway'; add 'gateway: {{clusters: {{main: {{url: https://HOST:PORT}}}}}}'",
                file.string());
  }
  CALVE_TRY(read_gateway(*own, file.parent_path(), settings));
  return settings;
}

Result<Settings> load_settings(const std::filesystem::path& file) {
  return parse_settings(CALVE_TRY(service::read_small_file(file)), file);
}

}  // namespace calve::gateway
