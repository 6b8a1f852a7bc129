// Deletes that come while a rewrite runs, and the lineage of the rows that it moves.

#include "maintain/testing/kept_table.h"
#include "table/lineage.h"
#include "table/scan_reader.h"
#include "table/testing/rows.h"

namespace calve::maintain::testing {
namespace {

using nlohmann::json;

class Rewrites : public KeptTable {
 protected:
  void upgrade() { engine.change({.updates = {iceberg::UpgradeFormatVersion{3}}}); }
  void erase(const Ids& doomed) {
    engine.delete_rows(
        [&](const json& row) { return std::ranges::contains(doomed, row["id"].get<int64_t>()); });
  }
  [[nodiscard]] int64_t delete_files() const {
    return std::ranges::count(files(), iceberg::FileContent::position_deletes, &iceberg::DataFile::content);
  }

  // By id: the row's id, and the sequence number of its last change.
  [[nodiscard]] std::map<int64_t, std::pair<json, json>> lineage() const {
    const auto version = table::Version::current(load());
    std::vector<iceberg::Field> fields = table::lineage_fields(*version.table.metadata);
    fields.push_back(*version.schema->find("id"));
    table::ScanReader reader(version, fields);
    std::map<int64_t, std::pair<json, json>> found;
    for (const table::FileTask& task : must(table::plan_scan(version)).tasks) {
      table::TaskRows rows = must(reader.open(task));
      while (const auto read = must(rows.next())) {
        for (const json& row : table::testing::to_json(*read->batch))
          found[row["id"]] = {row["_row_id"], row["_last_updated_sequence_number"]};
      }
    }
    return found;
  }
};

class CarryOver : public Rewrites, public ::testing::WithParamInterface<bool> {};

TEST_P(CarryOver, FollowsRowsThroughASortAndIntoOtherPartitions) {
  if (GetParam()) upgrade();
  append(range(0, 50));
  append(range(50, 100));
  erase({1, 51});
  options.sort_by = {{must(iceberg::parse_sort_term("id desc"))}};
  engine.partition_by({"bucket(3, id)"});
  keeper(Request{})->survey().at(0).finish().value();

  const auto running = keeper(Request{.lays_out_old_data = true});
  const Chore chore = chore_of(*running, Task::compaction);
  must(chore.labour({}));
  erase({0, 2, 50});
  append({100});
  erase({99, 100});
  must(chore.finish());

  Ids expected = range(3, 99);
  std::erase_if(expected, [](int64_t id) { return id == 50 || id == 51; });
  EXPECT_EQ(ids(), expected);
  maintain();
  EXPECT_EQ(ids(), expected);
  EXPECT_EQ(delete_files(), 0);
}

TEST_P(CarryOver, AWriterThatGetsInBeforeEachAttemptOnlyDelaysIt) {
  if (GetParam()) upgrade();
  append(range(0, 10));
  append(range(10, 20));
  const auto running = keeper(Request{});
  const Chore chore = chore_of(*running, Task::compaction);
  must(chore.labour({}));
  int64_t next = 0;
  bool is_writing = false;
  lake.fault = [&](auto, const std::string& location) {
    if (next < 12 && location.contains("/snap-") && !std::exchange(is_writing, true)) {
      erase({next++});
      is_writing = false;
    }
    return Result<>();
  };
  must(chore.finish());
  lake.fault = nullptr;
  EXPECT_EQ(ids(), range(12, 20));
  EXPECT_EQ(files().size(), 2);
}

INSTANTIATE_TEST_SUITE_P(BeforeAndWithVersion3, CarryOver, ::testing::Bool());

TEST_F(Rewrites, UnderConstantDeletesOnlyTheHollowestFilesAreDue) {
  set_properties({{"write.target-file-size-bytes", "10000"}});
  for (const int64_t first : {0, 20'000})
    engine.commit({.added = engine.write(rows_for(range(first, first + 20'000)))});
  const std::string fuller = files().front().location;
  const auto erase_between = [&](int64_t first, int64_t end) {
    engine.delete_rows([&](const json& row) { return row["id"] >= first && row["id"] < end; });
  };
  erase_between(11'000, 21'000);
  run_in_background();
  EXPECT_EQ(delete_files(), 1);
  erase_between(10'000, 11'000);
  run_in_background();
  EXPECT_EQ(delete_files(), 1);
  EXPECT_EQ(metadata().current_snapshot()->summary.at("total-records"), "30000");
  EXPECT_TRUE(std::ranges::contains(files(), fuller, &iceberg::DataFile::location));
}

TEST_F(Rewrites, AnUpgradeGivesRowsTheirIdsAndCompactionKeepsThem) {
  append({1, 2, 3});
  append({4, 5});
  erase({2});
  const auto running = keeper(Request{});
  const Chore from_before = chore_of(*running, Task::compaction);
  must(from_before.labour({}));
  upgrade();
  append({6});
  erase({1});
  EXPECT_THAT(from_before.finish(), FailsWith(ErrorKind::conflict, "changed its files"));

  const auto before = lineage();
  EXPECT_EQ(before, (decltype(before){{3, {5, 1}}, {4, {1, 2}}, {5, {2, 2}}, {6, {0, 4}}}));
  maintain();
  EXPECT_EQ(files().size(), 1);
  EXPECT_EQ(lineage(), before);
  append({7});
  EXPECT_GE(lineage().at(7).first, 6);
}

}  // namespace
}  // namespace calve::maintain::testing
