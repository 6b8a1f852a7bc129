#include "access/oidc.h"

#include "base/testing/support.h"

namespace calve::access {
namespace {

struct KeyServer final : net::HttpClient {
  Result<net::Response> send(const net::Request& /*request*/) override { return answer; }

  net::Response answer;
};

TEST(Oidc, AKeyHoldsThroughAnOutageButNotOnceItIsWithdrawn) {
  using calve::testing::FailsWith;
  // Its header is {"alg":"RS256","kid":"a"}. Being found wrong shows that the key was tried.
  const std::string token = "eyJhbGciOiJSUzI1NiIsImtpZCI6ImEifQ.eyJleHAiOjF9.AAAA";
  const auto server = std::make_shared<KeyServer>();
  ManualClock clock;
  OidcIssuer issuer({.jwks_url = "https://issuer.invalid/keys"}, server, clock);
  const auto verdict_once_it_says = [&](int status, std::string body) {
    server->answer = {status, std::move(body)};
    clock.sleep(11min);
    return issuer.check_token(token);
  };
  const std::string key =
      fmt::format(R"({{"kty":"RSA","kid":"a","e":"AQAB","n":"{}"}})", std::string(344, 'z'));
  EXPECT_THAT(verdict_once_it_says(200, R"({"keys":[)" + key + "]}"),
              FailsWith(ErrorKind::denied, "not good"));
  EXPECT_THAT(verdict_once_it_says(503, ""), FailsWith(ErrorKind::denied, "not good"));
  EXPECT_THAT(verdict_once_it_says(200, "{}"), FailsWith(ErrorKind::denied, "not good"));
  EXPECT_THAT(verdict_once_it_says(200, R"({"keys":[]})"), FailsWith(ErrorKind::unavailable, "no RSA or EC"));
}

}  // namespace
}  // namespace calve::access
