#include "net/oauth.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace calve::net {
namespace {

// All the threads that were waiting share one failure, instead of each waiting for its own.
constexpr Duration rest_after_failure = 500ms;

Result<Token> request_as_client(HttpClient& http, const OAuthClient& client) {
  constexpr std::string_view remedy = "check 'client_id' and 'client_secret'";
  const std::string form =
      "grant_type=client_credentials" + (client.scope.empty() ? "" : "&scope=" + url_escape(client.scope));
  const UserPassword escaped{url_escape(client.id), url_escape(client.secret)};
  // The standard prefers the header, but many Iceberg catalogs read only the form.
  return request_token(http, {.url = client.token_url, .body = form, .basic = escaped}, remedy)
      .or_else([&](const Error& error) -> Result<Token> {
        if (!error.message.ends_with(remedy)) return std::unexpected(error);
        return request_token(
            http,
            {.url = client.token_url,
             .body = fmt::format("{}&client_id={}&client_secret={}", form, escaped.user, escaped.password)},
            remedy);
      });
}

}  // namespace

Result<Token> request_token(HttpClient& http, const Request& request, std::string_view remedy) {
  const Response response =
      CALVE_TRY(in_context(fmt::format("cannot get a token from {}", request.url), http.send(request)));
  const auto answer = nlohmann::json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  const auto token = answer.find("access_token");
  if (response.status != 200 || token == answer.end() || !token->is_string()) {
    return fail(ErrorKind::unavailable, "{} gave no token (HTTP {}); {}", request.url, response.status,
                is_passing(response.status) ? "it may be down" : remedy);
  }
  double seconds = 300;
  if (const auto stated = answer.find("expires_in"); stated != answer.end()) {
    if (stated->is_number()) seconds = stated->get<double>();
    if (stated->is_string()) seconds = parse_number<int32_t>(stated->get<std::string>()).value_or(300);
  }
  return Token{token->get<std::string>(),
               std::chrono::round<Duration>(std::clamp(seconds, 0.0, 86'400.0) * 1s)};
}

OAuthTokens::OAuthTokens(OAuthClient client, std::shared_ptr<HttpClient> http, const Clock& clock)
    : OAuthTokens(
          [client = std::move(client), http = std::move(http)] { return request_as_client(*http, client); },
          clock) {}

Result<std::string> OAuthTokens::token() {
  const std::scoped_lock lock(mutex_);
  const Duration asked_at = clock_.uptime();
  if (asked_at < renew_at_) return token_;
  Result<Token> fetched = fetch_();
  if (fetched) {
    renew_at_ = asked_at + fetched->lifetime * 4 / 5;
    expires_at_ = asked_at + fetched->lifetime;
    return token_ = std::move(fetched->text);
  }
  renew_at_ = clock_.uptime() + rest_after_failure;
  if (renew_at_ >= expires_at_) token_ = std::unexpected(std::move(fetched).error());
  return token_;
}

void OAuthTokens::discard() {
  const std::scoped_lock lock(mutex_);
  renew_at_ = expires_at_ = Duration::min();
}

}  // namespace calve::net
