#include "service/registry_section.h"

#include "base/text.h"
#include "service/connection_keys.h"

namespace calve::service {
namespace {

using registry::ConfluentOptions;

Result<> read_urls(const YamlNode& node, ConfluentOptions& options) {
  std::string all;
  for (const YamlNode& item : CALVE_TRY(node.items())) all += CALVE_TRY(item.text()) + ",";
  return node.here(set_registry_urls(all, options));
}

Result<> read_glue(const YamlNode& node, registry::GlueOptions& glue) {
  CALVE_TRY(read_section(node, {parsed_key("region", glue.region, parse_region),
                                parsed_key("endpoint", glue.endpoint, parse_url)}));
  if (glue.region.empty()) return node.complain("'region' is missing; add one, such as 'region: eu-west-1'");
  return {};
}

}  // namespace

Result<> set_registry_urls(const std::string& text, ConfluentOptions& options) {
  options.urls.clear();
  for (const std::string& part : split(text, ',')) {
    if (trim(part).empty()) continue;
    const net::BaseUrl base = CALVE_TRY(net::parse_base_url(std::string(trim(part))));
    options.urls.push_back(base.url);
    if (base.basic) options.basic = base.basic;
  }
  if (options.urls.empty())
    return fail(ErrorKind::invalid, "no address is given; write one such as http://localhost:8081");
  return {};
}

Result<registry::Options> read_registry(const YamlNode& node, const std::filesystem::path& base) {
  registry::Options options{ConfluentOptions{}};
  ConfluentOptions& confluent = *options.confluent;
  if (!node.is_mapping()) return read_urls(node, confluent).transform([&] { return options; });

  net::UserPassword user;
  const auto parse_context = [](const std::string& text) -> Result<std::string> {
    if (text.contains(':'))
      return fail(ErrorKind::invalid, "write the context without colons, as in .staging");
    return text == "." ? "" : text.starts_with('.') ? text : "." + text;
  };
  CALVE_TRY(read_section(
      node, {{"url", [&](const YamlNode& value) { return read_urls(value, confluent); }},
             parsed_key("context", confluent.context, parse_context),
             text_key("username", user.user),
             secret_key("password", user.password),
             parsed_key("token", confluent.token, parse_header_text),
             {"oauth", [&](const YamlNode& value) { return read_oauth(value, confluent.oauth.emplace()); }},
             {"headers", [&](const YamlNode& value) { return read_headers(value, confluent.headers); }},
             {"tls", [&](const YamlNode& value) { return read_tls(value, base, confluent.tls); }},
             {"glue", [&](const YamlNode& value) { return read_glue(value, options.glue.emplace()); }}}));
  if (user.user.empty() && !user.password.empty()) return node.complain("'password' needs 'username'");
  if (!user.user.empty()) confluent.basic = user;
  if (std::ranges::count(
          std::array{confluent.basic.has_value(), !confluent.token.empty(), confluent.oauth.has_value()},
          true) > 1) {
    return node.complain("give only one of 'username', 'token' and 'oauth'");
  }
  if (confluent.urls.empty() && !options.glue)
    return node.complain("'url' is missing; add one, such as 'url: http://localhost:8081'");
  if (confluent.urls.empty()) options.confluent.reset();
  return options;
}

}  // namespace calve::service
