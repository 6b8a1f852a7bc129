#include "access/keys.h"
#include "base/crypto.h"
#include "base/encoding.h"
#include "base/testing/support.h"
#include "base/text.h"
#include "storage/testing/memory_store.h"

namespace calve::access {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;

Client with(const char* grant) { return {"me", {must(Grant::parse(grant))}}; }

TEST(Grants, AreParsed) {
  for (const char* text : {"read:*", "write:shop.*", "admin:shop.eu.*", "read:shop.clicks"})
    EXPECT_EQ(format_as(must(Grant::parse(text))), text);
  EXPECT_EQ(format_as(must(Grant::parse(" Read : shop.* "))), "read:shop.*");
  for (const char* text : {"", "read", "read:", "read:shop", "own:*", "read:*.clicks", "read:.*",
                           "read:shop.c*", "read:shop.*.x"}) {
    EXPECT_THAT(Grant::parse(text), FailsWith(ErrorKind::invalid, "not a grant")) << text;
  }
}

TEST(Grants, CoverWhatIsWithinThemAndNoMore) {
  EXPECT_TRUE(with("write:shop.*").may(Level::read, {"shop.eu", "t"}));
  EXPECT_FALSE(with("write:shop.*").may(Level::admin, {"shop", "t"}));
  EXPECT_FALSE(with("write:shop.*").may(Level::read, {"shopping", "t"}));
  EXPECT_FALSE(with("admin:shop.eu.*").may(Level::read, {"shop", "eu"}));
  EXPECT_FALSE(with("admin:shop.eu").may(Level::read, {"shop.eu", "t"}));
  EXPECT_FALSE(with("admin:shop.t").may_in(Level::read, "shop"));
  EXPECT_FALSE(with("admin:shop.*").may_everywhere(Level::read));
  EXPECT_TRUE(with("read:shop.eu.t").sees("shop"));
  EXPECT_FALSE(with("read:shop.eu.t").sees("shop.us"));
  EXPECT_THAT(with("read:*").require(Level::write, {"a", "b"}),
              FailsWith(ErrorKind::denied, "me lacks the grant write:a.b"));
}

class Keys : public ::testing::Test {
 protected:
  std::string create(const std::string& name) {
    return must(create_key(control, name, with("read:shop.*").grants, clock.now()));
  }

  ManualClock clock;
  std::shared_ptr<storage::ObjectStore> store = std::make_shared<storage::testing::MemoryStore>();
  control::Control control{store, "memory://lake"};
  Keyring keyring{control, clock};
  std::string secret = create("trino");
};

TEST_F(Keys, ATokenWorksAtAnyWorkerUntilItExpires) {
  const std::string token = must(keyring.issue_token("trino", secret, 1h));
  Keyring elsewhere(control, clock);
  EXPECT_TRUE(must(elsewhere.check_token(token)).may_in(Level::read, "shop"));
  clock.sleep(1h);
  EXPECT_THAT(elsewhere.check_token(token), FailsWith(ErrorKind::denied, "expired"));
}

TEST_F(Keys, NoPartOfATokenCanBeChanged) {
  create("admin");
  const std::vector<std::string> parts = split(must(keyring.issue_token("trino", secret, 1h)), '.');
  for (const std::string& forged : {fmt::format("{}.admin.{}.{}", parts[0], parts[2], parts[3]),
                                    fmt::format("{}.trino.9{}.{}", parts[0], parts[2], parts[3]),
                                    fmt::format("{}.trino.{}.", parts[0], parts[2])}) {
    EXPECT_THAT(keyring.check_token(forged), FailsWith(ErrorKind::denied, "wrong")) << forged;
  }
}

TEST_F(Keys, WhatIsStoredIsNoCredential) {
  const std::string stored = must(store->get("memory://lake/.calve/keys/trino.json"));
  EXPECT_FALSE(stored.contains(secret));
  const control::KeyRecord record = *must(control.key("trino"));
  EXPECT_EQ(record.secret_hash, to_hex(crypto::sha256(secret)));
  for (const std::string& guess : {record.secret_hash, record.token_key, std::string()})
    EXPECT_FALSE(keyring.check_secret("trino", guess));
}

TEST_F(Keys, RevokingEndsTheTokensEvenIfTheNameComesBack) {
  const std::string token = must(keyring.issue_token("trino", secret, 1h));
  EXPECT_THAT(create_key(control, "trino", {}, clock.now()),
              FailsWith(ErrorKind::already_exists, "revoke it first"));
  must(revoke_key(control, "trino"));
  clock.sleep(Keyring::memory);
  EXPECT_FALSE(keyring.check_secret("trino", secret));
  EXPECT_TRUE(keyring.check_secret("trino", create("trino")));
  EXPECT_FALSE(keyring.check_token(token));
  EXPECT_THAT(revoke_key(control, "../warehouse"), FailsWith(ErrorKind::not_found, "no key"));
}

TEST_F(Keys, StrangersCannotRunUpRequestsOrLockOutAKnownKey) {
  must(keyring.check_secret("trino", secret));
  clock.sleep(Keyring::memory);
  for (int guess = 0; guess < 50; ++guess)
    EXPECT_THAT(keyring.check_secret(std::to_string(guess), ""), FailsWith(ErrorKind::denied, "wrong"));
  EXPECT_THAT(keyring.check_secret("more", ""), FailsWith(ErrorKind::unavailable, "too many"));
  EXPECT_TRUE(keyring.check_secret("trino", secret));
}

}  // namespace
}  // namespace calve::access
