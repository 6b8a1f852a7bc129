#include "service/access_section.h"

#include "base/text.h"
#include "service/connection_keys.h"

namespace calve::service {
namespace {

// Whoever can change what it answers can make any token. The text stays as it is, since tokens must match it.
Result<std::string> parse_trusted_url(const std::string& text) {
  if (net::is_private(text)) return text;
  return fail(ErrorKind::invalid, "expected an address that begins with https://");
}

Result<Duration> parse_lifetime(const std::string& text) {
  const Duration lifetime = CALVE_TRY(parse_duration(text));
  if (lifetime < 1s || lifetime > std::chrono::days(30))
    return fail(ErrorKind::invalid, "it must be from 1s to 30d");
  return lifetime;
}

Result<> read_oidc(const YamlNode& node, const std::filesystem::path& base, access::OidcOptions& oidc) {
  const auto read_grants = [&](const YamlNode& value) -> Result<> {
    for (const YamlNode& member : CALVE_TRY(value.members())) {
      for (const YamlNode& item : CALVE_TRY(member.items()))
        oidc.grants[member.key()].push_back(CALVE_TRY(item.as(access::Grant::parse)));
    }
    return {};
  };
  CALVE_TRY(read_section(node, {parsed_key("issuer", oidc.issuer, parse_trusted_url),
                                text_key("audience", oidc.audience),
                                parsed_key("jwks_url", oidc.jwks_url, parse_trusted_url),
                                text_key("claim", oidc.claim),
                                {"grants", read_grants},
                                file_key("ca_file", oidc.tls.ca_file, base)}));
  if (oidc.issuer.empty() || oidc.audience.empty() || oidc.grants.empty())
    return node.complain("it needs 'issuer', 'audience' and 'grants'");
  return {};
}

}  // namespace

Result<> set_listen(const std::string& text, ListenConfig& listen) {
  listen.is_stated = true;
  listen.endpoint.reset();
  if (const std::string word = fold_case(text); word != "off" && word != "false")
    listen.endpoint = CALVE_TRY(net::Endpoint::parse(text));
  return {};
}

Result<> read_server_tls(const YamlNode& node, const std::filesystem::path& base, net::Tls& tls) {
  CALVE_TRY(read_section(
      node,
      {file_key("certificate_file", tls.certificate_file, base), file_key("key_file", tls.key_file, base),
       secret_key("key_password", tls.key_password), file_key("client_ca_file", tls.ca_file, base)}));
  if (tls.certificate_file.empty() || tls.key_file.empty())
    return node.complain("it needs 'certificate_file' and 'key_file'");
  return {};
}

Result<> read_access(const YamlNode& node, const std::filesystem::path& base, access::Options& options) {
  return read_section(
      node,
      {switch_key("require_key", options.requires_key),
       parsed_key("token_lifetime", options.token_lifetime, parse_lifetime),
       {"oidc", [&](const YamlNode& value) { return read_oidc(value, base, options.oidc.emplace()); }}});
}

}  // namespace calve::service
