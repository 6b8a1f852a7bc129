#include "service/connection_keys.h"

#include "base/text.h"
#include "service/settings.h"
#include "service/text_file.h"

namespace calve::service {

Key secret_key(std::string name, std::string& target) {
  return {std::move(name), [&](const YamlNode& node) {
            return node.exact_text().transform([&](std::string text) { target = std::move(text); });
          }};
}

Result<std::string> parse_header_text(const std::string& text) {
  if (net::is_header_safe(text)) return text;
  return fail(ErrorKind::invalid,
              "it has a line break or a control character, which no HTTP header can hold");
}

Result<std::string> parse_url(const std::string& text) {
  return net::parse_base_url(text).transform([](const net::BaseUrl& base) { return base.url; });
}

Result<std::string> parse_region(const std::string& text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '-'; }))
    return text;
  return fail(ErrorKind::invalid, "'{}' is not a region, such as eu-west-1", excerpt(text));
}

Key file_key(std::string name, std::string& target, const std::filesystem::path& base) {
  return parsed_key(std::move(name), target, [base](const std::string& text) {
    const std::filesystem::path path = resolve_path(text, base);
    return read_small_file(path).transform([&](const std::string&) { return path.string(); });
  });
}

Result<> read_oauth(const YamlNode& node, net::OAuthClient& client, bool needs_token_url) {
  CALVE_TRY(read_section(
      node, {parsed_key("token_url", client.token_url, parse_url), text_key("client_id", client.id),
             secret_key("client_secret", client.secret), text_key("scope", client.scope)}));
  if ((needs_token_url && client.token_url.empty()) || client.id.empty()) {
    return node.complain(
        fmt::format("it needs {}'client_id' and 'client_secret'", needs_token_url ? "'token_url', " : ""));
  }
  return {};
}

Result<> read_headers(const YamlNode& node, net::Headers& headers) {
  for (const YamlNode& member : CALVE_TRY(node.members())) {
    if (member.key().find_first_of(": ") != std::string::npos)
      return member.complain("a header's name has no colon or blank");
    headers[CALVE_TRY(member.here(parse_header_text(member.key())))] =
        CALVE_TRY(member.as(parse_header_text));
  }
  return {};
}

Result<> read_tls(const YamlNode& node, const std::filesystem::path& base, net::Tls& tls) {
  return read_section(
      node, {file_key("ca_file", tls.ca_file, base), file_key("certificate_file", tls.certificate_file, base),
             file_key("key_file", tls.key_file, base), secret_key("key_password", tls.key_password)});
}

}  // namespace calve::service
