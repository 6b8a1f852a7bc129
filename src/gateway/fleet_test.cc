#include "gateway/fleet.h"

#include "base/testing/support.h"
#include "gateway/admission.h"
#include "gateway/testing/clients.h"

namespace calve::gateway {
namespace {

using ::testing::HasSubstr;

class GatewayFleet : public ::testing::Test {
 protected:
  GatewayFleet() {
    fleet.configure({a, b, spare}, 1min);
    for (const ClusterHandle& each : {a, b, spare}) fleet.record_check(*each, 0);
  }

  static ClusterHandle cluster(const std::string& name, const std::string& url,
                               const std::string& pool = "main") {
    return std::make_shared<const Cluster>(ClusterSettings{name, url, {pool}}, nullptr);
  }

  // The clusters' names run together, or why there is none.
  std::string assign(int queries, const std::vector<std::string>& pools = {"main"}) {
    std::string names;
    for (int query = 0; query < queries; ++query) {
      const auto chosen = fleet.assign(caller, pools);
      names += chosen ? (*chosen)->name() : chosen.error().message;
    }
    return names;
  }

  const Result<int64_t> silence = fail(ErrorKind::unavailable, "silence");
  ManualClock clock;
  Fleet fleet{clock};
  Caller caller{testing::key_of("ana"), "ana"};
  ClusterHandle a = cluster("a", "one"), b = cluster("b", "two"), spare = cluster("s", "three", "spare");
};

TEST_F(GatewayFleet, FillsTheLeastLoadedAndThenTakesTurns) {
  fleet.record_check(*a, 3);
  EXPECT_EQ(assign(7), "bbbabab");
  fleet.add_load(b->id(), -2);
  EXPECT_EQ(assign(2), "bb");
}

TEST_F(GatewayFleet, ForgivesOneFailedCheck) {
  fleet.record_check(*a, silence);
  EXPECT_EQ(assign(2), "ab");
  clock.sleep(2s);
  fleet.record_check(*a, silence);
  EXPECT_EQ(assign(2), "bb");
  EXPECT_EQ(fleet.down_for(a->id()), 2s);
  fleet.record_check(*a, 0);
  EXPECT_EQ(assign(1), "a");
  EXPECT_EQ(fleet.down_for(a->id()), 0s);
}

TEST_F(GatewayFleet, FallsBackToTheNextPoolOrSaysWhyNot) {
  fleet.set_draining({"a"});
  fleet.record_unreachable(*b, "silence");
  EXPECT_EQ(assign(1, {"main", "spare"}), "s");
  EXPECT_THAT(assign(1), HasSubstr("a is draining, b is down"));
  EXPECT_THAT(assign(1, {"default"}), HasSubstr("no rule"));
  caller.client = testing::key_of("ana", "read:*");
  EXPECT_THAT(assign(1, {"spare"}), HasSubstr("the key ana lacks admin:*"));
}

TEST_F(GatewayFleet, KeepsARemovedClusterOnlyForItsGrace) {
  fleet.configure({b}, 1min);
  EXPECT_EQ(assign(2), "bb");
  clock.sleep(59s);
  fleet.configure({b}, 1min);
  EXPECT_EQ(fleet.find(a->id()), a);
  clock.sleep(1s);
  EXPECT_EQ(fleet.find(a->id()), nullptr);
}

TEST_F(GatewayFleet, TakesANewAddressForANewCluster) {
  const ClusterHandle moved = cluster("a", "four");
  fleet.configure({moved}, 1min);
  EXPECT_FALSE(fleet.takes_queries());
  fleet.record_check(*moved, 0);
  EXPECT_EQ(fleet.assign(caller, moved->settings().pools).value(), moved);
  EXPECT_EQ(fleet.find(a->id()), a);
}

TEST(GatewayAdmission, KeepsRoomForRunningQueries) {
  Admission admission;
  std::vector<Admission::Place> places;
  while (auto place = admission.enter(8, /*is_new_query=*/true)) places.push_back(std::move(place));
  EXPECT_EQ(places.size(), 6);
  while (auto place = admission.enter(8, /*is_new_query=*/false)) places.push_back(std::move(place));
  EXPECT_EQ(places.size(), 8);
  places.resize(5);
  EXPECT_NE(admission.enter(8, /*is_new_query=*/true), nullptr);
}

}  // namespace
}  // namespace calve::gateway
