#include "gateway/settings_file.h"

#include "base/testing/support.h"

namespace calve::gateway {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;
using ::testing::ElementsAre;

TEST(GatewaySettings, ReadsItsSectionWithoutTheSecretsOfOthers) {
  const Settings settings = must(parse_settings(R"(
kafka: {main: {brokers: "${NOT_SET_ANYWHERE}"}}
gateway:
  listen: 9000
  clusters:
    a: {url: "https://a.example/", pools: [etl, default], requires: "read:shop.*", password: " p "}
    b: {url: "b.example:8080", requires: any}
    c: {url: "c.example:8080"}
  groups: {analysts: [ana, bo]}
  rules:
    - {group: analysts, header: {X-Trino-Source: dbt}, to: [etl, default]}
)",
                                                "calve.yaml"));
  EXPECT_EQ(format_as(settings.listen), "127.0.0.1:9000");
  ASSERT_EQ(settings.clusters.size(), 3);
  EXPECT_EQ(settings.clusters[0].url, "https://a.example");
  EXPECT_EQ(settings.clusters[0].password, " p ");
  EXPECT_EQ(fmt::to_string(fmt::join(settings.clusters[0].required_grants, " ")), "read:shop.*");
  EXPECT_TRUE(settings.clusters[1].required_grants.empty());
  EXPECT_EQ(fmt::to_string(fmt::join(settings.clusters[2].required_grants, " ")), "admin:*");
  ASSERT_EQ(settings.rules.size(), 1);
  EXPECT_EQ(settings.rules[0].headers, (net::Headers{{"x-trino-source", "dbt"}}));
  EXPECT_THAT(settings.rules[0].pools, ElementsAre("etl", "default"));
}

TEST(GatewaySettings, SaysWhatIsWrong) {
  const std::string one = "clusters: {a: {url: a.example}}, ";
  for (const auto& [section, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"", "no 'clusters'"},
           {"clusters: {a: {}}", "'url' is missing"},
           {"clusters: {a: a.example}", "indented beneath"},
           {"clusters: {../a: {url: a.example}}", "is not a name"},
           {"clusters: {a: {url: 'ftp://a.example'}}", "http://HOST:PORT"},
           {"clusters: {a: {url: 'https://u:p@a.example'}}", "out of the address"},
           {"clusters: {a: {url: a.example, token: t}}", "needs an https address"},
           {"clusters: {a: {url: 'https://a.example', token: t, password: p}}", "not both"},
           {"clusters: {a: {url: a.example, requires: []}}", "the list is empty"},
           {"clusters: {a: {url: a.example, requires: all}}", "is not a grant"},
           {"clusters: {a: {url: a.example}, b: {url: a.example}}", "a has the same address"},
           {one + "rules: [{user: ana}]", "'to' is missing"},
           {one + "rules: [{user: [], to: default}]", "the list is empty"},
           {one + "rules: [{to: defualt}]", "did you mean 'default'"},
           {one + "rules: [{group: staff, to: default}]", "there is no group 'staff'"},
           {one + "max_requests: 1000", "from 2 to 200"},
           {one + "check_interval: 1ms", "from 100ms"},
           {one + "rule: []", "rules"}}) {
    const auto parsed = parse_settings("gateway: {" + section + "}", "calve.yaml");
    EXPECT_THAT(parsed, FailsWith(ErrorKind::invalid, complaint)) << section;
    EXPECT_THAT(parsed, FailsWith(ErrorKind::invalid, "calve.yaml:1")) << section;
  }
  EXPECT_THAT(parse_settings("", "calve.yaml"), FailsWith(ErrorKind::invalid, "has no 'gateway'"));
}

}  // namespace
}  // namespace calve::gateway
