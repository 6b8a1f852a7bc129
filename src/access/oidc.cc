#include "access/oidc.h"

#include <jwt-cpp/traits/nlohmann-json/defaults.h>

#include "base/log.h"
#include "base/ranges.h"
#include "base/text.h"
#include "iceberg/json.h"

namespace calve::access {
namespace {

using nlohmann::json;
using Token = jwt::decoded_jwt<jwt::traits::nlohmann_json>;

constexpr Duration keys_lifetime = 10min;
// A token with an unknown key is how a rotation shows, but anyone can send one.
constexpr Duration rest_between_fetches = 5s;
constexpr size_t clock_leeway_seconds = 60;

struct JwtClock {
  [[nodiscard]] jwt::date now() const { return clock->now(); }
  const Clock* clock;
};

// Empty if it is not a key that Calve can check signatures with.
std::string pem_of(const json& key) try {
  if (key.value("use", "sig") != "sig") return "";
  if (key.at("kty") == "RSA")
    return jwt::helper::create_public_key_from_rsa_components(key.at("n"), key.at("e"));
  if (key.at("kty") == "EC")
    return jwt::helper::create_public_key_from_ec_components(key.at("crv"), key.at("x"), key.at("y"));
  return "";
} catch (const std::exception&) {
  return "";
}

// Only algorithms with a public key: with "none" or HMAC, a token could vouch for itself.
bool allow(auto& verifier, const std::string& name, const std::string& pem) {
  const auto allow_if = [&]<typename Algorithm>(std::string_view own_name) {
    if (name == own_name) verifier.allow_algorithm(Algorithm(pem));
    return name == own_name;
  };
  return allow_if.template operator()<jwt::algorithm::rs256>("RS256") ||
         allow_if.template operator()<jwt::algorithm::rs384>("RS384") ||
         allow_if.template operator()<jwt::algorithm::rs512>("RS512") ||
         allow_if.template operator()<jwt::algorithm::ps256>("PS256") ||
         allow_if.template operator()<jwt::algorithm::es256>("ES256") ||
         allow_if.template operator()<jwt::algorithm::es384>("ES384");
}

Result<> verify(const Token& token, const std::string& pem, const OidcOptions& options,
                const Clock& clock) try {
  auto verifier = jwt::verify<JwtClock, jwt::traits::nlohmann_json>({&clock});
  verifier.with_issuer(options.issuer).with_audience(options.audience).leeway(clock_leeway_seconds);
  if (!allow(verifier, token.get_algorithm(), pem))
    return fail(ErrorKind::denied, "the token is not signed with a public key");
  if (!token.has_expires_at()) return fail(ErrorKind::denied, "the token never expires");
  verifier.verify(token);
  return {};
} catch (const std::exception& error) {
  return fail(ErrorKind::denied, "the token is not good for the issuer and audience under access.oidc: {}",
              error.what());
}

std::vector<std::string> values_of(const json& payload, const std::string& claim) {
  const json* value = &payload;
  for (const std::string& step : payload.contains(claim) ? std::vector{claim} : split(claim, '.')) {
    value = iceberg::json::find(*value, step);
    if (value == nullptr) return {};
  }
  if (value->is_string()) {
    return claim == "scope" || claim == "scp" ? split(value->get<std::string>(), ' ')
                                              : std::vector{value->get<std::string>()};
  }
  std::vector<std::string> values;
  for (const json& element : *value) {
    if (value->is_array() && element.is_string()) values.push_back(element);
  }
  return values;
}

Result<json> fetch_json(net::HttpClient& http, const std::string& url) {
  const net::Response response = CALVE_TRY(in_context("cannot reach " + url, http.send({.url = url})));
  Result<json> answer = iceberg::json::parse(response.body);
  if (response.status == 200 && answer && answer->is_object()) return answer;
  return fail(ErrorKind::unavailable,
              "{} does not answer as an OIDC issuer would (HTTP {}); check access.oidc.issuer", url,
              response.status);
}

}  // namespace

Result<OidcIssuer::PublicKeys> OidcIssuer::fetch_keys() const {
  std::string url = options_.jwks_url;
  if (url.empty()) {
    const std::string base = options_.issuer.substr(0, options_.issuer.find_last_not_of('/') + 1);
    url = iceberg::json::get<std::string>(
              CALVE_TRY(fetch_json(*http_, base + "/.well-known/openid-configuration")), "jwks_uri")
              .value_or("");
    if (!net::is_private(url)) {
      return fail(ErrorKind::unavailable,
                  "the issuer names no https address for its keys; set access.oidc.jwks_url");
    }
  }
  const json listed = CALVE_TRY(fetch_json(*http_, url)).value("keys", json());
  if (!listed.is_array())
    return fail(ErrorKind::unavailable, "{} lists no keys; check access.oidc.jwks_url", url);
  PublicKeys keys;
  for (const json& key : listed) {
    if (std::string pem = pem_of(key); !pem.empty())
      keys.emplace(iceberg::json::get<std::string>(key, "kid").value_or(""), std::move(pem));
  }
  return keys;
}

Result<> OidcIssuer::require_some(const PublicKeys& keys) {
  if (!keys.empty()) return {};
  return fail(ErrorKind::unavailable, "the issuer has no RSA or EC key; check access.oidc.jwks_url");
}

Result<> OidcIssuer::check() const { return fetch_keys().and_then(require_some); }

Result<std::vector<std::string>> OidcIssuer::keys_with_id(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  const bool is_known = id.empty() ? !keys_.empty() : keys_.contains(id);
  if (!tried_at_ || clock_.uptime() - *tried_at_ >= (is_known ? keys_lifetime : rest_between_fetches)) {
    // While the issuer is down, its last keys hold.
    last_fetch_ = fetch_keys().and_then([&](PublicKeys fetched) {
      keys_ = std::move(fetched);
      return require_some(keys_);
    });
    if (!last_fetch_ && is_known)
      log::warning("cannot renew the issuer's keys: {}", last_fetch_.error().message);
    tried_at_ = clock_.uptime();
  }
  std::vector<std::string> found;
  for (const auto& [own_id, pem] : keys_) {
    if (id.empty() || id == own_id) found.push_back(pem);
  }
  if (found.empty()) CALVE_TRY(last_fetch_);
  return found;
}

Result<Client> OidcIssuer::check_token(const std::string& token) try {
  const Token decoded(token);
  Result<> verdict = fail(ErrorKind::denied, "the token is not signed with one of the issuer's keys");
  for (const std::string& pem : CALVE_TRY(keys_with_id(decoded.has_key_id() ? decoded.get_key_id() : ""))) {
    if (!verdict) verdict = verify(decoded, pem, options_, clock_);
  }
  CALVE_TRY(verdict);
  Client client{"the token of " + (decoded.has_subject() ? excerpt(decoded.get_subject()) : "nobody")};
  if (decoded.has_subject()) client.user = decoded.get_subject();
  client.groups = values_of(json::parse(decoded.get_payload()), options_.claim);
  for (const std::string& value : client.groups) {
    if (const auto granted = options_.grants.find(value); granted != options_.grants.end())
      add_all(client.grants, granted->second);
  }
  return client;
} catch (const std::exception&) {
  return fail(ErrorKind::denied, "the token is neither Calve's nor a JSON Web Token");
}

}  // namespace calve::access
