#include "gateway/caller.h"

#include "base/testing/support.h"
#include "gateway/testing/clients.h"

namespace calve::gateway {
namespace {

using testing::key_of;
using testing::token_of;

TEST(GatewayCaller, IsTheClientUnlessItMayImpersonate) {
  const Settings settings{.impersonators = {{"bi", {"*"}}, {"job", {"ana"}}}};
  const auto user = [&](const access::Client& client, const std::string& named) {
    const auto caller = identify_caller(settings, client, {{user_header, named}});
    return caller ? caller->user : caller.error().code.name;
  };
  EXPECT_EQ(user(key_of("ana"), ""), "ana");
  EXPECT_EQ(user(key_of("ana"), "ana"), "ana");
  EXPECT_EQ(user(key_of("bi"), "bo"), "bo");
  EXPECT_EQ(user(key_of("job"), "ana"), "ana");
  EXPECT_EQ(user(key_of("job"), "bo"), "PERMISSION_DENIED");
  EXPECT_EQ(user(key_of("ana"), "bo"), "PERMISSION_DENIED");
  EXPECT_EQ(user(token_of("bi"), "bo"), "PERMISSION_DENIED");
  for (const char* subject : {"", " ", "ana ", "a\nb"})
    EXPECT_EQ(user(token_of(subject), ""), "PERMISSION_DENIED");
}

TEST(GatewayCaller, GoesWhereTheFirstMatchingRuleSays) {
  const Settings settings{
      .rules = {{.users = {"ana"}, .headers = {{"x-trino-client-tags", "big"}}, .pools = {"large"}},
                {.groups = {"staff"}, .pools = {"staff"}}},
      .groups = {{"staff", {"ana"}}}};
  const auto pool = [&](const access::Client& client, const std::string& tags) {
    const net::Headers headers{{"x-trino-client-tags", tags}};
    return pools_for(settings, identify_caller(settings, client, headers).value(), headers).at(0);
  };
  EXPECT_EQ(pool(key_of("ana"), "nightly, big"), "large");
  EXPECT_EQ(pool(key_of("ana"), "bigger"), "staff");
  EXPECT_EQ(pool(key_of("bo"), "big"), "default");
  EXPECT_EQ(pool(token_of("bo", {"staff"}), ""), "staff");
}

TEST(GatewayCaller, NeedsAllThatAClusterRequires) {
  const ClusterSettings shop{
      .required_grants = {{access::Level::read, "shop"}, {access::Level::write, "shop", "notes"}}};
  EXPECT_TRUE(Caller{key_of("ana", "write:shop.*")}.may_use(shop));
  EXPECT_FALSE(Caller{key_of("ana", "read:*")}.may_use(shop));
  EXPECT_FALSE(Caller{key_of("ana", "admin:shop.notes")}.may_use(shop));
  EXPECT_FALSE(Caller{key_of("ana", "write:*")}.may_use({}));
  EXPECT_TRUE(Caller{key_of("ana", "read:a.b")}.may_use({.required_grants = {}}));
  EXPECT_FALSE(Caller{}.may_use({.required_grants = {}}));
}

}  // namespace
}  // namespace calve::gateway
