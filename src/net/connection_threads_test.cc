#include "net/connection_threads.h"

#include <atomic>
#include <latch>

#include <gtest/gtest.h>

namespace calve::net {
namespace {

TEST(ConnectionThreads, JobsThatComeTogetherAllRunAtOnceAndThoseBeyondTheLimitAreRefused) {
  ConnectionThreads threads(8, 1);
  std::latch warmed(1);
  ASSERT_TRUE(threads.add([&] { warmed.count_down(); }));
  warmed.wait();
  std::latch all_running(8);
  std::latch released(1);
  std::atomic<int> done = 0;
  const auto hold = [&] {
    all_running.count_down();
    released.wait();
    ++done;
  };
  for (int job = 0; job < 8; ++job) EXPECT_TRUE(threads.add(hold));
  all_running.wait();
  EXPECT_TRUE(threads.add([&] { ++done; }));
  EXPECT_FALSE(threads.add([&] { ++done; }));
  released.count_down();
  threads.finish();
  EXPECT_EQ(done, 9);
}

}  // namespace
}  // namespace calve::net
