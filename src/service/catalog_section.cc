#include "service/catalog_section.h"

#include "base/ranges.h"
#include "base/text.h"
#include "service/connection_keys.h"
#include "service/settings.h"

namespace calve::service {
namespace {

using Type = CatalogConfig::Type;

// Well within what Glue allows an account, which its other users share.
constexpr double glue_requests_per_second = 20;

Result<double> parse_rate(const std::string& text) {
  const std::optional<double> rate = parse_number<double>(text);
  if (rate >= 0.1 && rate <= 100'000) return *rate;
  return fail(ErrorKind::invalid, "it must be a number from 0.1 to 100000");
}

Result<> default_region(const YamlNode& node, std::string& region) {
  if (region.empty()) region = net::find_aws_region();
  if (region.empty()) return node.complain("'region' is missing; add one, such as 'region: eu-west-1'");
  return {};
}

std::vector<Key> sql_keys(const std::filesystem::path& base, CatalogConfig& catalog) {
  const auto read_locations = [&](const YamlNode& node) -> Result<> {
    for (const YamlNode& item : CALVE_TRY(node.items())) {
      catalog.locations.push_back(
          CALVE_TRY(item.as([&](const std::string& text) { return parse_location(text, base); })));
    }
    return {};
  };
  std::vector<Key> keys{text_key("name", catalog.name),
                        parsed_key("keep_dropped", catalog.keeps_dropped, parse_duration),
                        {"locations", read_locations}};
  if (catalog.type == Type::sqlite) {
    keys.push_back(parsed_key("path", catalog.path, [&](const std::string& text) {
      return Result<std::filesystem::path>(resolve_path(text, base));
    }));
    return keys;
  }
  const auto parse_database = [](const std::string& text) {
    // As it stands in Java's configurations.
    std::string url = text.starts_with("jdbc:") ? text.substr(5) : text;
    return catalog::describe_postgres(url).transform([&](const std::string&) { return url; });
  };
  add_all(keys, std::array{parsed_key("url", catalog.postgres.url, parse_database),
                           secret_key("password", catalog.postgres.password)});
  return keys;
}

Result<> read_signing(const YamlNode& node, catalog::RestOptions::Signing& signing) {
  CALVE_TRY(read_section(node, {parsed_key("region", signing.region, parse_region),
                                parsed_key("service", signing.service, parse_region)}));
  return default_region(node, signing.region);
}

std::vector<Key> rest_keys(const std::filesystem::path& base, catalog::RestOptions& rest) {
  const auto parse_catalog_url = [](const std::string& text) {
    return parse_url(text).transform(
        [](const std::string& url) { return url.ends_with("/v1") ? url.substr(0, url.size() - 3) : url; });
  };
  return {parsed_key("url", rest.url, parse_catalog_url),
          text_key("warehouse", rest.warehouse),
          parsed_key("token", rest.token, parse_header_text),
          {"oauth",
           [&](const YamlNode& value) {
             return read_oauth(value, rest.oauth.emplace(), /*needs_token_url=*/false);
           }},
          {"sigv4", [&](const YamlNode& value) { return read_signing(value, rest.signing.emplace()); }},
          {"headers", [&](const YamlNode& value) { return read_headers(value, rest.headers); }},
          {"tls", [&](const YamlNode& value) { return read_tls(value, base, rest.tls); }},
          switch_key("vended_credentials", rest.asks_for_credentials)};
}

std::vector<Key> glue_keys(catalog::GlueOptions& glue) {
  return {parsed_key("region", glue.region, parse_region), parsed_key("endpoint", glue.endpoint, parse_url),
          text_key("catalog_id", glue.catalog_id)};
}

}  // namespace

Result<CatalogConfig> read_catalog(const YamlNode& node, const std::filesystem::path& base) {
  CatalogConfig catalog;
  for (const YamlNode& member : CALVE_TRY(node.members())) {
    if (member.key() == "type")
      catalog.type = static_cast<Type>(CALVE_TRY(member.choice({"sqlite", "postgres", "rest", "glue"})));
  }
  if (catalog.type == Type::glue) catalog.requests_per_second = glue_requests_per_second;
  std::vector<Key> keys = catalog.type == Type::glue   ? glue_keys(catalog.glue)
                          : catalog.type == Type::rest ? rest_keys(base, catalog.rest)
                                                       : sql_keys(base, catalog);
  if (catalog.is_outside())
    keys.push_back(parsed_key("requests_per_second", catalog.requests_per_second, parse_rate));
  keys.push_back({"type", [](const YamlNode&) { return Result<>(); }});
  CALVE_TRY(read_section(node, keys));

  const catalog::RestOptions& rest = catalog.rest;
  if (catalog.type == Type::glue) CALVE_TRY(default_region(node, catalog.glue.region));
  if (catalog.type == Type::postgres && catalog.postgres.url.empty())
    return node.complain("'url' is missing; add one, such as 'url: postgresql://USER@HOST:5432/DATABASE'");
  if (catalog.type == Type::rest && rest.url.empty())
    return node.complain("'url' is missing; add one, such as 'url: https://HOST/api/catalog'");
  if (std::ranges::count(std::array{!rest.token.empty(), rest.oauth.has_value(), rest.signing.has_value()},
                         true) > 1) {
    return node.complain("give only one of 'token', 'oauth' and 'sigv4'");
  }
  return catalog;
}

}  // namespace calve::service
