// Another engine rewrites the table and deletes its old files, at each point in turn where maintenance reads
// one.

#include "maintain/testing/kept_table.h"

namespace calve::maintain {
namespace {

class Overtaken final : public testing::KeptTable {
 public:
  // False if maintenance reads fewer files than that.
  bool at_read(int number, bool is_requested) {
    give_every_task_work();
    int reads = 0;
    lake.fault = [&](auto call, const std::string& location) -> Result<> {
      const bool is_read = call == storage::testing::FaultyStore::Call::open && !location.ends_with(".json");
      if (is_read && ++reads == number) engine.compact_and_expire();
      return {};
    };
    for (int round = 0; round < 2; ++round) {
      keeper(is_requested ? std::optional(Request{}) : std::nullopt)->run();
      lake.clock.sleep(2min);
    }
    lake.fault = {};
    for (const Error& failure : failures) ADD_FAILURE() << failure.message;
    EXPECT_EQ(ids(), (testing::Ids{4, 5}));
    EXPECT_EQ(ids_of(testing::must(lake.catalog->load(options.archive.value().table))), (testing::Ids{1, 2}));
    return reads >= number;
  }

 private:
  void TestBody() override {}

  void give_every_task_work() {
    settings.grace = settings.history = 1min;
    settings.tags_kept = 0s;
    options.archive = Archive{{24h, "at"}, {"cold", "t"}};
    // Without bounds, the files themselves are read to tell their rows' ages.
    set_properties({{"write.metadata.metrics.column.at", "none"}});
    engine.partition_by({"bucket(2, id)"});
    append({1, 2});
    lake.clock.sleep(24h * 10);
    engine.partition_by({"truncate(10, id)"});
    append({3, 4});
    append({5});
    engine.delete_rows([](const nlohmann::json& row) { return row.at("id") == 3; });
    lake.clock.sleep(1h);
  }
};

TEST(Overtaking, IsNeverTakenForDamageAndChangesNoRow) {
  for (const bool is_requested : {false, true}) {
    int number = 0;
    for (bool has_struck = true; has_struck && !HasFailure();) {
      SCOPED_TRACE(fmt::format("read {}, {}", ++number, is_requested ? "on request" : "in the background"));
      has_struck = Overtaken().at_read(number, is_requested);
    }
    EXPECT_GT(number, 30);
  }
}

}  // namespace
}  // namespace calve::maintain
