#pragma once

#include <filesystem>

#include "net/oauth.h"
#include "service/section.h"

// The keys that say how to reach an HTTP service. No complaint quotes a value, which may be a secret.
namespace calve::service {

// Keeps blanks, and may be empty.
Key secret_key(std::string name, std::string& target);

Result<std::string> parse_header_text(const std::string& text);
Result<std::string> parse_url(const std::string& text);
Result<std::string> parse_region(const std::string& text);
// The path of a file that can be read.
Key file_key(std::string name, std::string& target, const std::filesystem::path& base);

Result<> read_oauth(const YamlNode& node, net::OAuthClient& client, bool needs_token_url = true);
Result<> read_headers(const YamlNode& node, net::Headers& headers);
Result<> read_tls(const YamlNode& node, const std::filesystem::path& base, net::Tls& tls);

}  // namespace calve::service
