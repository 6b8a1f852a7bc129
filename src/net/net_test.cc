#include "base/rate_limit.h"
#include "base/testing/support.h"
#include "net/http_server.h"
#include "net/oauth.h"

namespace calve::net {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;

TEST(OAuthTokens, OutlastAnIssuerThatIsDownAndResumeAfterIt) {
  ManualClock clock;
  Result<Token> issued = Token{"first", 20s};
  OAuthTokens tokens([&] { return issued; }, clock);
  EXPECT_EQ(must(tokens.token()), "first");
  issued = fail(ErrorKind::unavailable, "it is down");
  clock.sleep(17s);
  EXPECT_EQ(must(tokens.token()), "first");
  clock.sleep(3s);
  EXPECT_THAT(tokens.token(), FailsWith(ErrorKind::unavailable, "it is down"));
  issued = Token{"second", 20s};
  clock.sleep(1s);
  EXPECT_EQ(must(tokens.token()), "second");
  issued = Token{"third", 20s};
  EXPECT_EQ(must(tokens.token()), "second");
  tokens.discard();
  EXPECT_EQ(must(tokens.token()), "third");
}

TEST(RateLimit, IsSharedAmongProcesses) {
  ManualClock clock;
  RateLimit limit(10, clock);
  for (int call = 0; call < 111; ++call) limit.wait_for_turn();
  EXPECT_EQ(clock.uptime(), 10s);
  limit.share_among(4);
  for (int call = 0; call < 26; ++call) limit.wait_for_turn();
  EXPECT_EQ(clock.uptime(), 20s + 100ms);
}

TEST(Endpoints, AreParsed) {
  EXPECT_EQ(format_as(must(Endpoint::parse("8181"))), "127.0.0.1:8181");
  EXPECT_EQ(must(Endpoint::parse("[::1]:0")).host, "::1");
  for (const char* text : {"", "localhost", ":80", "a:65536", "http://a:80", "::1:80"})
    EXPECT_FALSE(Endpoint::parse(text)) << text;
}

TEST(Endpoints, AreOnLoopbackOnlyByAddress) {
  for (const char* host : {"127.0.0.1", "127.8.9.1", "::1", "LocalHost"})
    EXPECT_TRUE(is_loopback(host)) << host;
  for (const char* host : {"0.0.0.0", "::", "127.0.0.1.example.com", "localhost.example.com", "10.0.0.1", ""})
    EXPECT_FALSE(is_loopback(host)) << host;
  EXPECT_TRUE(is_private("http://[::1]:80/x"));
  EXPECT_FALSE(is_private("http://localhost@example.com/"));
}

TEST(HttpServer, DoesNotShareItsPortAndKeepsEscapedSlashes) {
  const auto echo = [](const IncomingRequest& request) {
    return Response{200, fmt::format("{} {}", fmt::join(request.path, "|"), request.query.at("q"))};
  };
  const auto server = must(HttpServer::start({}, {}, echo));
  EXPECT_EQ(must(make_http_client()->send({.url = server->url() + "/a%2Fb/c+d%2B?q=1%262"})).body,
            "a/b|c d+ 1&2");
  EXPECT_THAT(HttpServer::start(must(Endpoint::parse(server->url().substr(7))), {}, echo),
              FailsWith(ErrorKind::already_exists, "taken"));
}

TEST(HttpClient, AChangeThatNeverLeftIsOnlyAnOutage) {
  const std::string url = must(HttpServer::start({}, {}, nullptr))->url();
  EXPECT_THAT(make_http_client()->send({.url = url, .body = "", .is_change = true}),
              FailsWith(ErrorKind::unavailable, ""));
}

}  // namespace
}  // namespace calve::net
