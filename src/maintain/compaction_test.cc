#include "maintain/testing/kept_table.h"
#include "table/testing/every_type.h"
#include "table/testing/rows.h"

namespace calve::maintain::testing {
namespace {

using iceberg::FileContent;
using nlohmann::json;

class Compaction : public KeptTable {
 protected:
  std::vector<iceberg::DataFile> deletes_of(int64_t id, FileContent kind) {
    if (kind == FileContent::equality_deletes) return engine.equality_deletes("id", id);
    return engine.position_deletes([&](const json& row) { return row["id"] == id; });
  }
};

TEST_F(Compaction, WaitsForATierToFillAndThenForThePartitionToGoQuiet) {
  for (int64_t id = 0; id < 63; ++id) append({id});
  run_in_background();
  EXPECT_EQ(files().size(), 63);
  append({63});
  run_in_background();
  EXPECT_EQ(files().size(), 1);
  EXPECT_EQ(load().metadata->current_snapshot()->summary.at("operation"), "replace");

  append({64});
  lake.clock.sleep(9min);
  run_in_background();
  EXPECT_EQ(files().size(), 2);
  lake.clock.sleep(1min);
  run_in_background();
  EXPECT_EQ(files().size(), 1);
  EXPECT_EQ(ids_as_read(table::Version::current(load())), range(0, 65));
  EXPECT_FALSE(metadata().properties.contains("calve.progress"));
}

TEST_F(Compaction, ALateRowDoesNotRewriteALargeFile) {
  set_properties({{"write.target-file-size-bytes", "400000"}});
  append(range(0, 3000));
  const std::string large = files().at(0).location;
  append({3000});
  append({3001});
  lake.clock.sleep(1h);
  run_in_background();
  EXPECT_EQ(files().size(), 2);
  EXPECT_TRUE(std::ranges::contains(files(), large, &iceberg::DataFile::location));
}

TEST_F(Compaction, FillsFilesToTheTargetAndLeavesThemAlone) {
  set_properties({{"write.target-file-size-bytes", "50000"}});
  for (int64_t first = 0; first < 8000; first += 400) append(range(first, first + 400));
  maintain();
  EXPECT_LE(std::ranges::count_if(files(), [](const auto& file) { return file.size_bytes < 25'000; }), 1);
  for (const iceberg::DataFile& file : files()) EXPECT_LE(file.size_bytes, 75'000);
  EXPECT_EQ(ids(), range(0, 8000));
  const std::string settled = load().metadata_location;
  maintain();
  EXPECT_EQ(load().metadata_location, settled);
}

TEST_F(Compaction, ADeleteThatCommitsFirstIsCarriedOver) {
  for (const FileContent kind : {FileContent::equality_deletes, FileContent::position_deletes}) {
    engine.commit({.removed = files()});
    append({1, 2, 3});
    append({4, 5, 6});
    const auto running = keeper(Request{});
    {
      const Chore chore = chore_of(*running, Task::compaction);
      must(chore.labour({}));
      engine.commit({.added = deletes_of(4, kind)});
      append({7});
      must(chore.finish());
    }
    EXPECT_EQ(ids(), (Ids{1, 2, 3, 5, 6, 7}));
    maintain();
    EXPECT_EQ(ids(), (Ids{1, 2, 3, 5, 6, 7}));
    EXPECT_EQ(files().size(), 1);
    expect_tidy();
  }
}

TEST_F(Compaction, AnEqualityDeleteThatCommitsSecondStillApplies) {
  append({1, 2, 3});
  append({4, 5, 6});
  const auto deletes = deletes_of(4, FileContent::equality_deletes);
  maintain();
  engine.commit({.added = deletes});
  EXPECT_EQ(ids(), (Ids{1, 2, 3, 5, 6}));
}

TEST_F(Compaction, ADeleteThatIsRolledBackMeanwhileIsNotMadePermanent) {
  append({1, 2});
  const iceberg::SnapshotId whole = append({3, 4});
  engine.commit({.added = deletes_of(4, FileContent::position_deletes)});
  const auto running = keeper(Request{});
  const Chore chore = chore_of(*running, Task::compaction);
  must(chore.labour({}));
  engine.roll_back(whole);
  EXPECT_THAT(chore.finish(), FailsWith(ErrorKind::conflict, "changed its files"));
  EXPECT_EQ(ids(), range(1, 5));
}

TEST_F(Compaction, UpdatesLeaveNoDeleteFilesBehind) {
  append(range(0, 10));
  for (int64_t commit = 0; commit < 300; ++commit) {
    const int64_t id = commit % 10;
    auto added =
        deletes_of(id, commit % 25 == 0 ? FileContent::position_deletes : FileContent::equality_deletes);
    added.push_back(engine.write(rows_for({id})).at(0));
    engine.commit({.added = added});
    if (commit < 260 && commit % 10 == 0) run_in_background();
    ASSERT_TRUE(commit >= 260 || files().size() < 40);
  }
  settings = {.history = 0s, .tags_kept = 0s, .grace = 0s};
  maintain();
  EXPECT_EQ(ids(), range(0, 10));
  EXPECT_EQ(files().size(), 1);
  expect_tidy();
}

TEST_F(Compaction, KeepsEveryTypeThroughASortOnDisk) {
  const table::testing::TestTable table(lake, "shop.every", table::testing::every_type());
  table::testing::OtherEngine writer(*lake.catalog, table.get().name, lake.clock, lake.random);
  for (int commit = 0; commit < 6; ++commit) writer.append(table::testing::rows_of_every_type());
  const Rows before = table::testing::read_rows(writer.load());
  options = {.name = table.get().name, .sort_by = {{must(iceberg::parse_sort_term("uuid desc"))}}};
  memory_bytes = 100'000;
  maintain();
  EXPECT_EQ(table::testing::live_files(writer.load()).size(), 1);
  EXPECT_THAT(table::testing::read_rows(writer.load()), ::testing::UnorderedElementsAreArray(before));
}

TEST_F(Compaction, SortsNewDataUnaskedAndOldDataOnRequest) {
  set_properties({{"write.target-file-size-bytes", "20000"}});
  append(range(0, 600));
  options.sort_by = {{must(iceberg::parse_sort_term("ID desc"))}};
  maintain();
  append(range(600, 1200));
  run_in_background();
  Ids expected = range(0, 1200);
  std::reverse(expected.begin() + 600, expected.end());
  EXPECT_EQ(ids_as_read(table::Version::current(load())), expected);

  maintain({.lays_out_old_data = true});
  std::reverse(expected.begin(), expected.begin() + 600);
  EXPECT_EQ(ids_as_read(table::Version::current(load())), expected);
  for (const iceberg::DataFile& file : files()) EXPECT_EQ(file.sort_order_id, 1);
}

TEST_F(Compaction, OldDataTakesANewPartitioningOnRequestAndItsSpecIsThenPruned) {
  engine.partition_by({"bucket(3, id)"});
  append(range(0, 200));
  engine.commit({.added = deletes_of(199, FileContent::equality_deletes)});
  options.partition_by = {{must(iceberg::parse_partition_term("truncate(2, id)"))}};
  maintain();
  EXPECT_EQ(metadata().default_spec_id, 2);
  EXPECT_EQ(files().size(), 3);

  settings = {.history = 0s, .tags_kept = 0s};
  maintain({.lays_out_old_data = true});
  EXPECT_EQ(ids(), range(0, 199));
  EXPECT_EQ(files().size(), 100);
  EXPECT_EQ(load().metadata->find_spec(1), nullptr);
  lake.clock.sleep(1h);
  maintain();
  expect_tidy();
}

TEST_F(Compaction, ADeleteCannotFollowRowsToAnotherPartitionSoTheyWait) {
  engine.partition_by({"bucket(3, id)"});
  append(range(0, 10));
  engine.partition_by({"bucket(2, id)"});
  const auto running = keeper(Request{.lays_out_old_data = true});
  const Chore chore = chore_of(*running, Task::compaction);
  must(chore.labour({}));
  engine.commit({.added = deletes_of(9, FileContent::equality_deletes)});
  EXPECT_FALSE(chore.finish());
  EXPECT_EQ(ids(), range(0, 9));
}

TEST_F(Compaction, ADamagedOrMissingFileIsNamedAndNothingIsDeleted) {
  for (int64_t id = 0; id < 4; ++id) append({id});
  const std::string victim = files().at(1).location;
  settings = {.history = 0s, .grace = 0s, .orphan_age = 0s};
  set_properties({{"write.metadata.delete-after-commit.enabled", "false"}});
  const std::string sound = must(lake.store->get(victim));
  must(lake.store->put(victim, "PAR1 and no more", storage::Put::replace));
  const std::set<std::string> before = objects(metadata().location);
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::corrupt, victim));
  EXPECT_THAT(objects(metadata().location), ::testing::IsSupersetOf(before));
  must(lake.store->remove(victim));
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::not_found, victim));
  EXPECT_EQ(files().size(), 4);

  // In the background the files around it are merged, and the error stands.
  lake.clock.sleep(1h);
  keeper()->run();
  EXPECT_EQ(files().size(), 2);
  EXPECT_THAT(must(control.maintenance_report(metadata().uuid)).at("compaction").error,
              ::testing::HasSubstr(victim));
  EXPECT_EQ(objects(metadata().location + "/data").size(), 4);

  // The next process knows of it, though it has no neighbours to be merged with, and notices when it is
  // mended.
  lake.clock.sleep(1h);
  failures.clear();
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::not_found, victim));
  EXPECT_EQ(objects(metadata().location + "/data").size(), 4);
  must(lake.store->write(victim, sound));
  maintain();
  EXPECT_EQ(ids(), range(0, 4));
  EXPECT_EQ(must(control.maintenance_report(metadata().uuid)).at("compaction").error, "");
}

TEST_F(Compaction, MoreEqualityDeletesThanFitInMemoryAreTakenInTurns) {
  append(range(0, 1000));
  const iceberg::Field key = *metadata().schema().find("id");
  Rows keys;
  for (const int64_t id : range(-2000, 990)) keys.push_back({{"id", id}});
  iceberg::DataFile deletes =
      table::testing::write_bare_file(load(), {&key, 1}, keys, lake.clock, lake.random);
  deletes.content = FileContent::equality_deletes;
  deletes.equality_ids = {key.id};
  engine.commit({.added = {deletes}});
  engine.commit({.added = deletes_of(995, FileContent::position_deletes)});
  append({7});
  memory_bytes = 40'000;
  maintain();
  EXPECT_EQ(ids(), (Ids{7, 990, 991, 992, 993, 994, 996, 997, 998, 999}));
}

TEST_F(Compaction, ARequestEndsThoughTimeAndAWriterKeepMakingWork) {
  for (int64_t id = 0; id < 100; ++id) append({id});
  maintain();
  settings.snapshots_max = 1;
  options.retention = AgeLimit{50s, "at"};
  int64_t written = 0;
  const auto write_more = [&](const auto&, Task, const Result<std::string>&) {
    if (written < 100) append({1000 + written++});
  };
  Keeper(options, Request{}, environment(), write_more).run();
  EXPECT_LT(written, 10);
  EXPECT_EQ(ids().front(), 49);
}

TEST_F(Compaction, RefusesWhatItDoesNotKnowByName) {
  append({1});
  auto theirs = engine.write(rows_for({2}));
  theirs[0].format = "ORC";
  engine.commit({.added = theirs});
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::unsupported, "format ORC"));
  set_properties({{"encryption.key-id", "k"}});
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::unsupported, "encryption"));

  iceberg::TableMetadata newer = *create("shop.newer", {}).load().metadata;
  newer.other_members = R"(,"harmless":[],"indexes":[{"path":"x"}])";
  EXPECT_THAT(Policy::of(options, newer), FailsWith(ErrorKind::unsupported, "'indexes'"));
}

TEST_F(Compaction, ManifestsAreMergedOnceTheTableIsQuiet) {
  engine.partition_by({"id"});
  for (int64_t id = 0; id < 10; ++id) append({id});
  const auto manifests = [&] {
    return must(iceberg::read_manifest_list(*lake.store, *load().metadata->current_snapshot())).size();
  };
  run_in_background();
  EXPECT_EQ(manifests(), 10);
  lake.clock.sleep(10min);
  run_in_background();
  EXPECT_EQ(manifests(), 1);
  EXPECT_EQ(ids(), range(0, 10));
}

}  // namespace
}  // namespace calve::maintain::testing
