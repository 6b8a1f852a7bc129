#include "gateway/protocol.h"

#include "base/testing/support.h"

namespace calve::gateway {
namespace {

using calve::testing::must;

TEST(TrinoPage, ChangesOnlyItsOwnLinks) {
  const std::string rest =
      R"("data":[[123456789012345678901234567890, 1.10e400,"\u00e9",{"nextUri":"x"}]],"a\"b":null})";
  const std::string text = R"({"id":"q","infoUri":"i","next\u0055ri":"a\/b","partialCancelUri":"c",)" + rest;
  const Page page = must(Page::parse(text));
  EXPECT_EQ(page.link("nextUri"), "a/b");
  EXPECT_EQ(page.with_links({"I", "N"}), R"({"id":"q","infoUri":"I","nextUri":"N",)" + rest);
}

TEST(TrinoPage, TellsHowItsQueryEnded) {
  EXPECT_FALSE(must(Page::parse(R"({"id":"q","nextUri":null})")).has_next());
  EXPECT_EQ(must(Page::parse(R"({"id":"q","error":null})")).error_name(), "");
  EXPECT_EQ(must(Page::parse(R"({"id":"q","error":7})")).error_name(), "GENERIC_INTERNAL_ERROR");
  const net::Response own = failure_page({permission_denied, "no \xFF"}, "q", "i");
  EXPECT_EQ(must(Page::parse(own.body)).error_name(), "PERMISSION_DENIED");
}

TEST(TrinoPage, IsNothingElse) {
  for (const char* text :
       {"", "<html>", "[]", "{}", R"({"id":7})", R"({"id":"a/b"})", R"({"id":"q","data":[[1)"})
    EXPECT_FALSE(Page::parse(text)) << text;
}

TEST(TrinoLinks, GiveOnlyAPathWithinTheirQuery) {
  EXPECT_EQ(path_within_query("https://x.example/trino/v1/statement/executing/q/y/0", "q"),
            "/v1/statement/executing/q/y/0");
  for (const char* link : {"", "/v1/node/q", "/v1/statement/executing/other/y/0",
                           "/v1/statement/q/../../node", "/v1/statement/q/%2e%2e", "/v1/statement/q/0?a=b",
                           "/v1/statement//q", "/v1/statement/q/@x.example", "/v1/statement/q/0\r\n"})
    EXPECT_EQ(path_within_query(link, "q"), std::nullopt) << link;
}

TEST(TrinoHeaders, PassOnlyIfTheyDescribeTheSession) {
  EXPECT_EQ(must(session_headers({{"authorization", "Basic x"},
                                  {"cookie", "x"},
                                  {"x-forwarded-host", "x"},
                                  {"x-presto-user", "x"},
                                  {"x-trino-original-user", "x"},
                                  {"x-trino-query-data-encoding", "json"},
                                  {"x-trino-session", "a=1%2C2"},
                                  {"x-trino-transaction-id", "x"},
                                  {"x-trino-user", "x"}})),
            (net::Headers{{"x-trino-session", "a=1%2C2"}}));
  EXPECT_FALSE(session_headers({{"x-trino-source", "a\tb"}}));
}

}  // namespace
}  // namespace calve::gateway
