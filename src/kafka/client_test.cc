#include "kafka/client.h"

#include "base/testing/support.h"
#include "kafka/mock_broker.h"

namespace calve::kafka {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;
using ::testing::ElementsAre;

// What a fetcher delivers up to the end of the partition or a failure.
struct Transcript final : Fetcher::Listener {
  static std::vector<std::string> of(Fetcher& fetcher) {
    Transcript transcript;
    for (int polls = 0; polls < 3000 && !transcript.is_over; ++polls) {
      if (!fetcher.poll(transcript)) system_clock().sleep(10ms);
    }
    return transcript.lines;
  }

  void on_records(const Partition&, std::span<const Record> records) override {
    for (const Record& record : records) {
      lines.push_back(
          fmt::format("{}={}", record.offset, record.value.data() == nullptr ? "null" : record.value));
    }
  }
  void on_end(const Partition&, Position end) override { finish(fmt::format("end {}", end.offset)); }
  void on_failure(const Partition&, const Error& error) override {
    finish(error.kind == ErrorKind::needs_decision ? "truncated" : "failed");
  }
  void finish(std::string line) {
    lines.push_back(std::move(line));
    is_over = true;
  }

  std::vector<std::string> lines;
  bool is_over = false;
};

class ClientTest : public ::testing::Test {
 protected:
  ClientTest() {
    for (const std::string_view value : {std::string_view("a"), std::string_view(""), std::string_view()}) {
      must(broker->produce(1, "key", value));
      must(broker->flush());
    }
  }

  std::unique_ptr<MockBroker> broker = must(MockBroker::start("clicks", 2));
  std::shared_ptr<Cluster> cluster = must(connect({.brokers = broker->address()}));
  Partition partition{"clicks", 1};
};

TEST_F(ClientTest, SurveysIdentityAndBounds) {
  const Topic topic = must(must(cluster->survey({"clicks"})).at("clicks"));
  EXPECT_FALSE(topic.cluster_id.empty());
  EXPECT_EQ(topic.id.size(), 22U);
  ASSERT_EQ(topic.partitions.size(), 2U);
  EXPECT_EQ(topic.partitions[0].end, 0);
  EXPECT_EQ(topic.partitions[1].stable_end, 3);
}

TEST_F(ClientTest, ReadsFromWhereverItIsLastStarted) {
  const auto fetcher = must(cluster->make_fetcher());
  fetcher->start({{partition, {2}}});
  EXPECT_THAT(Transcript::of(*fetcher), ElementsAre("2=null", "end 3"));
  for (int64_t offset = 0; offset < 20; ++offset) fetcher->start({{partition, {offset % 3, 0}}});
  EXPECT_THAT(Transcript::of(*fetcher), ElementsAre("1=", "2=null", "end 3"));
}

TEST_F(ClientTest, NeverResetsAPositionThatTheLogLacks) {
  const auto fetcher = must(cluster->make_fetcher());
  fetcher->start({{partition, {9}}});
  EXPECT_THAT(Transcript::of(*fetcher), ElementsAre("failed"));
}

TEST_F(ClientTest, NoticesALogThatWasTruncatedAndHasGrownAgain) {
  must(broker->elect_leader(1));
  for (const char* value : {"d", "e"}) must(broker->produce(1, "key", value));
  must(broker->flush());
  const auto fetcher = must(cluster->make_fetcher());
  fetcher->start({{partition, {4, 1}}});
  EXPECT_THAT(Transcript::of(*fetcher), ElementsAre("4=e", "end 5"));
  // A route's floor may have the epoch of a later record.
  fetcher->start({{partition, {2, 1}}});
  EXPECT_THAT(Transcript::of(*fetcher), ElementsAre("2=null", "3=d", "4=e", "end 5"));
  // Epoch 0 ended at offset 3, so whoever read offset 3 in it read a record that is gone.
  fetcher->start({{partition, {4, 0}}});
  EXPECT_THAT(Transcript::of(*fetcher), ElementsAre("truncated"));

  const auto cuts_at = [&](Position position) { return must(cluster->find_cuts({{partition, position}})); };
  EXPECT_THAT(cuts_at({5, 0}), ElementsAre(std::pair(partition, 3)));
  EXPECT_THAT(cuts_at({3, 0}), ElementsAre());
  EXPECT_THAT(cuts_at({5, 1}), ElementsAre());
}

TEST(ClientProperties, RefusesMistakesAndWhatWouldBreakExactlyOnce) {
  EXPECT_TRUE(check_property("sasl.password", "secret"));
  EXPECT_THAT(check_property("sasl.pasword", "x"),
              FailsWith(ErrorKind::invalid, "did you mean 'sasl.password'"));
  EXPECT_THAT(check_property("session.timeout.ms", "soon"),
              FailsWith(ErrorKind::invalid, "session.timeout.ms"));
  EXPECT_THAT(check_property("auto.offset.reset", "latest"), FailsWith(ErrorKind::invalid, "use 'start'"));
}

}  // namespace
}  // namespace calve::kafka
