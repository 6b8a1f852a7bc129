#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "base/clock.h"
#include "net/http.h"

namespace calve::net {

struct OAuthClient {
  std::string token_url;
  std::string id;
  std::string secret;
  std::string scope;
};

struct Token {
  std::string text;
  Duration lifetime{};
};

// Sends a request that OAuth 2 answers with a token. Every failure is `unavailable`, and a refusal ends with
// `remedy`.
Result<Token> request_token(HttpClient& http, const Request& request, std::string_view remedy);

// Keeps a bearer token, and renews it well before it expires. Thread-safe.
class OAuthTokens {
 public:
  OAuthTokens(std::function<Result<Token>()> fetch, const Clock& clock)
      : fetch_(std::move(fetch)), clock_(clock) {}
  // By the client credentials grant.
  OAuthTokens(OAuthClient client, std::shared_ptr<HttpClient> http, const Clock& clock);

  // While the issuer is down, this is the old token for as long as that lasts.
  Result<std::string> token();
  // After a server has refused it.
  void discard();

 private:
  std::function<Result<Token>()> fetch_;
  const Clock& clock_;
  std::mutex mutex_;
  Result<std::string> token_;
  Duration renew_at_ = Duration::min();
  Duration expires_at_ = Duration::min();
};

}  // namespace calve::net
