#include "server/gate.h"

#include "base/encoding.h"
#include "base/log.h"
#include "base/text.h"
#include "iceberg/json.h"

namespace calve::server {
namespace {

constexpr size_t form_bytes_max = 16_KiB;

std::string value_in(const std::map<std::string, std::string>& values, const char* name) {
  const auto found = values.find(name);
  return found == values.end() ? "" : found->second;
}

// What follows the scheme in an Authorization header, if it is this one.
std::optional<std::string> after_scheme(std::string_view header, std::string_view scheme) {
  const size_t blank = header.find(' ');
  if (blank == std::string_view::npos || fold_case(header.substr(0, blank)) != scheme) return std::nullopt;
  return std::string(trim(header.substr(blank)));
}

net::UserPassword split_pair(const std::string& text) {
  const size_t colon = text.find(':');
  return {text.substr(0, colon), colon == std::string::npos ? "" : text.substr(colon + 1)};
}

std::optional<net::UserPassword> basic_in(std::string_view header) {
  return after_scheme(header, "basic").transform([](const std::string& text) {
    return split_pair(from_base64(text).value_or(""));
  });
}

// A stranger is not told where the keys are kept.
constexpr const char* cannot_check = "credentials cannot be checked just now; the server's log says why";

net::Response oauth_error(int status, std::string_view code, std::string_view description) {
  return json_response(
      fmt::format(R"({{"error":"{}","error_description":{}}})", code, iceberg::json::quote(description)),
      status);
}

}  // namespace

Gate::Gate(const access::Options& options, bool admits_strangers, control::Control& control,
           const Clock& clock)
    : admits_strangers_(admits_strangers), token_lifetime_(options.token_lifetime), keyring_(control, clock) {
  if (options.oidc) oidc_.emplace(*options.oidc, net::make_http_client(options.oidc->tls), clock);
}

Outcome<> Gate::check_source(const net::IncomingRequest& request) const {
  const std::string host = value_in(request.headers, "host");
  // Any other name may be a page's own, which its owner has pointed at this machine.
  if (admits_strangers_) {
    const Result<net::Endpoint> named =
        net::Endpoint::parse(host.contains(':') && !host.ends_with(']') ? host : host + ":0");
    if (!named || !net::is_loopback(named->host)) {
      return refuse(403, "ForbiddenException",
                    "without keys, Calve answers only as localhost; behind a proxy, set access.require_key");
    }
  }
  const auto origin = request.headers.find("origin");
  if (origin == request.headers.end() || origin->second == "http://" + host ||
      origin->second == "https://" + host)
    return {};
  return refuse(403, "ForbiddenException", "requests from other sites' pages are refused");
}

Result<access::Client> Gate::check_credentials(const std::string& header) {
  if (const auto basic = basic_in(header)) return keyring_.check_secret(basic->user, basic->password);
  const std::string token = after_scheme(header, "bearer").value_or("");
  if (access::Keyring::looks_like_token(token)) return keyring_.check_token(token);
  // For engines that can send only a fixed token.
  if (const auto [key, secret] = split_pair(token); !secret.empty() || !oidc_)
    return keyring_.check_secret(key, secret);
  return oidc_->check_token(token);
}

Outcome<access::Client> Gate::identify(const net::IncomingRequest& request) {
  const auto header = request.headers.find("authorization");
  // PyIceberg sends this when it has no token.
  if (header == request.headers.end() || header->second == "Bearer None") {
    if (admits_strangers_) return access::Client{"a local client", {{access::Level::admin}}};
    return refuse(401, "NotAuthorizedException",
                  "this needs a key, which `calve keys create` makes, or a token");
  }
  Result<access::Client> client = check_credentials(header->second);
  if (client) return *std::move(client);
  if (client.error().kind == ErrorKind::denied)
    return refuse(401, "NotAuthorizedException", "{}", client.error().message);
  log::warning("cannot check a client's credentials: {}", client.error().message);
  return refuse(503, "ServiceUnavailableException", cannot_check);
}

net::Response Gate::issue_token(const net::IncomingRequest& request) {
  const Result<std::string> body = request.read_body(form_bytes_max);
  if (!body) return oauth_error(400, "invalid_request", body.error().message);
  const net::Form form = net::parse_form(*body);
  // Java renews by an exchange, and adds the secret once that is refused without it. No token can be renewed
  // by itself, so one that is stolen runs out.
  const std::string grant = value_in(form, "grant_type");
  if (grant != "client_credentials" && grant != "urn:ietf:params:oauth:grant-type:token-exchange") {
    return oauth_error(400, "unsupported_grant_type", "use client_credentials");
  }
  net::UserPassword key =
      basic_in(value_in(request.headers, "authorization"))
          .value_or(net::UserPassword{value_in(form, "client_id"), value_in(form, "client_secret")});
  const Result<std::string> token = keyring_.issue_token(key.user, key.password, token_lifetime_);
  if (!token && token.error().kind == ErrorKind::denied)
    return oauth_error(401, "invalid_client", token.error().message);
  if (!token) {
    log::warning("cannot check a client's credentials: {}", token.error().message);
    return oauth_error(503, "temporarily_unavailable", cannot_check);
  }
  return json_response(fmt::format(
      R"({{"access_token":"{}","token_type":"bearer","expires_in":{},"issued_token_type":"urn:ietf:params:oauth:token-type:access_token"}})",
      *token, token_lifetime_ / 1s));
}

}  // namespace calve::server
