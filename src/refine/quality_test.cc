#include "refine/quality.h"

#include <gmock/gmock.h>

#include "base/testing/support.h"

namespace calve::refine {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Drift : public ::testing::Test {
 protected:
  Drift() {
    for (int hour = 0; hour < 6; ++hour) pass_hour(1000, 950);
  }

  void add(int64_t rows, int64_t with_email, int64_t misfits = 0) {
    quality.advance_to(clock.now());
    quality.current += {rows, rows, misfits, {{"email", with_email}}};
  }
  void pass_hour(int64_t rows, int64_t with_email) {
    add(rows, with_email);
    clock.sleep(1h);
  }
  std::vector<std::string> alerts() {
    quality.advance_to(clock.now());
    return quality.alerts() | std::views::transform(&Alert::message) | std::ranges::to<std::vector>();
  }

  ManualClock clock;
  Quality quality;
};

TEST_F(Drift, AUsualHourRaisesNothing) {
  add(200, 170);
  EXPECT_THAT(alerts(), IsEmpty());
}

TEST_F(Drift, ANullRateIsHeldAgainstThePastUntilItIsThePast) {
  add(200, 20);
  EXPECT_THAT(alerts(), ElementsAre("email is null in 90% of recent rows, and usually in 5%"));
  for (int hour = 0; hour < 20; ++hour) pass_hour(1000, 100);
  EXPECT_THAT(alerts(), IsEmpty());
}

TEST_F(Drift, ValuesOfAnotherTypeAreNoticed) {
  add(200, 190, 3);
  EXPECT_THAT(alerts(), ElementsAre("3 values of another type than usual in 200 recent records"));
}

TEST_F(Drift, SilenceAndAFloodAreNoticed) {
  clock.sleep(1h);
  EXPECT_THAT(alerts(), ElementsAre("0 records in an hour, and usually 1,000"));
  add(6000, 5700);
  EXPECT_THAT(alerts(), ElementsAre("6,000 records in an hour, and usually 1,000"));
}

TEST_F(Drift, TheRecordSurvivesBeingStored) {
  quality.failures["paid"] = 7;
  const iceberg::TableMetadata table{.properties = {{std::string(quality_property), to_json(quality)}}};
  const Quality read = calve::testing::must(read_quality(table)).value();
  EXPECT_EQ(std::tie(read.failures, read.hour, read.current, read.last, read.usual, read.volumes),
            std::tie(quality.failures, quality.hour, quality.current, quality.last, quality.usual,
                     quality.volumes));
}

}  // namespace
}  // namespace calve::refine
