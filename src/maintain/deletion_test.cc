#include "maintain/deletion.h"
#include "iceberg/metadata_json.h"
#include "maintain/reachability.h"
#include "maintain/testing/kept_table.h"
#include "table/committer.h"
#include "table/own_table.h"

namespace calve::maintain::testing {
namespace {

using std::chrono::days;
using ::testing::IsSupersetOf;

class Deletion : public KeptTable {
 protected:
  Deletion() { settings = {.quiet_after = days(100), .history = 0s, .tags_kept = 0s, .grace = 0s}; }

  std::string stray(const std::string& path) {
    std::string location = metadata().location + "/" + path;
    must(lake.store->write(location, "x"));
    return location;
  }
  table::Committer committer(table::Commit commit) {
    commit.table_uuid = metadata().uuid;
    return {*lake.catalog, options.name, std::move(commit), lake.clock, lake.random};
  }
};

TEST_F(Deletion, FilesWaitOutTheGracePeriodOfTheLastSnapshotThatNamedThem) {
  settings.grace = 1h;
  append({1});
  const iceberg::DataFile first = files().at(0);
  engine.commit({});
  run_in_background();
  lake.clock.sleep(50min);
  engine.commit({.removed = {first}});
  run_in_background();

  lake.clock.sleep(59min);
  maintain();
  EXPECT_TRUE(exists(first.location));
  lake.clock.sleep(1min);
  maintain();
  EXPECT_FALSE(exists(first.location));
  expect_tidy();
  EXPECT_TRUE(must(control.disposals(metadata().uuid)).empty());
}

TEST_F(Deletion, AnotherEnginesExpiryMeanwhileIsNoDamage) {
  settings.grace = 1h;
  append({1});
  engine.commit({.removed = files()});
  append({2});
  run_in_background();
  lake.clock.sleep(1h);
  // It is read to see what is needed, and again to see that those files are whole.
  lake.fault = [&, list = metadata().current_snapshot()->manifest_list, reads = 0](
                   auto, const std::string& location) mutable -> Result<> {
    if (location == list && ++reads == 2) engine.compact_and_expire();
    return {};
  };
  EXPECT_THAT(delete_disposed_files(load(), options, environment(), {}),
              calve::testing::FailsWith(ErrorKind::conflict, "another clean-up"));
  EXPECT_EQ(ids(), Ids{2});
}

TEST_F(Deletion, OnlyWhatNoRetainedSnapshotReachesGoes) {
  const iceberg::SnapshotId first = append({1});
  engine.change({.updates = {iceberg::SetSnapshotRef{
                     "old", {.snapshot_id = first, .is_branch = false, .max_ref_age_ms = 1}}}});
  const auto f = engine.write(rows_for({2})).at(0);
  const auto g = engine.write(rows_for({3})).at(0);
  engine.commit({.added = {f, g}});
  engine.commit({.removed = {f}});
  lake.clock.sleep(1s);
  run_in_background();
  EXPECT_EQ(metadata().snapshots.size(), 1);
  EXPECT_FALSE(exists(f.location));
  EXPECT_EQ(ids(), (Ids{1, 3}));
  expect_tidy();
}

TEST_F(Deletion, AFileThatIsAddedAgainOrLiesElsewhereStays) {
  settings.grace = 1h;
  const auto again = engine.write(rows_for({1})).at(0);
  const auto borrowed = create("shop.t2", {}).write(rows_for({2})).at(0);
  engine.commit({.added = {again, borrowed}});
  engine.commit({.removed = {again, borrowed}});
  run_in_background();
  engine.commit({.added = {again}});
  lake.clock.sleep(2h);
  maintain();
  EXPECT_EQ(ids(), Ids{1});
  EXPECT_TRUE(exists(borrowed.location));
}

TEST_F(Deletion, AMissingManifestStopsItBeforeAnythingGoes) {
  const iceberg::SnapshotId tagged = append({1});
  engine.tag("kept", tagged);
  engine.commit({.removed = files()});
  append({2});
  engine.commit({.removed = files()});
  const std::string manifest =
      must(iceberg::read_manifest_list(*lake.store, *load().metadata->find_snapshot(tagged))).at(0).location;
  must(lake.store->remove(manifest));
  const std::set<std::string> before = objects(metadata().location);
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::corrupt, manifest));
  EXPECT_THAT(objects(metadata().location), IsSupersetOf(before));
}

TEST_F(Deletion, TheOriginalsStayIfTheFileThatReplacedThemIsCutShort) {
  settings.grace = 1h;
  append({1});
  append({2});
  maintain();
  const std::string merged = files().at(0).location;
  must(lake.store->put(merged, "PAR1", storage::Put::replace));
  lake.clock.sleep(2h);
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::corrupt, merged));
  EXPECT_EQ(objects(metadata().location + "/data").size(), 3);
}

TEST_F(Deletion, ACrashAtAnyStepLeavesAValidTableAndTheNextRunFinishes) {
  settings.orphan_age = 0s;
  for (int crash_at = 0;; crash_at += 3) {
    engine.commit({.removed = files()});
    append({1});
    append({2});
    int calls = 0;
    lake.fault = [&](auto, const std::string&) -> Result<> {
      if (calls++ >= crash_at) return fail(ErrorKind::unavailable, "killed");
      return {};
    };
    keeper(Request{})->run();
    lake.fault = nullptr;
    failures.clear();
    ASSERT_EQ(ids(), (Ids{1, 2})) << crash_at;
    lake.clock.sleep(1s);
    maintain();
    expect_tidy();
    if (calls <= crash_at || HasFailure()) break;
  }
}

TEST_F(Deletion, OrphansGoOnceTheyAreOldAndOtherFilesNever) {
  append({1});
  const std::string old = stray("data/old.parquet");
  const std::set others{stray("data/notes.txt"), stray("data/.old.parquet.crc"),
                        stray("sub/data/theirs.parquet"), stray("metadata/00009-cut-short.metadata.json")};
  lake.clock.sleep(days(2));
  const std::string young = stray("data/young.parquet");
  lake.clock.sleep(days(2));
  maintain();
  EXPECT_FALSE(exists(old));
  EXPECT_TRUE(exists(young));
  EXPECT_THAT(objects(metadata().location), IsSupersetOf(others));
}

TEST_F(Deletion, AFolderThatAnotherTableSharesIsNotSearched) {
  append({1});
  const std::string orphan = stray("data/orphan.parquet");
  iceberg::TableMetadata twin = metadata();
  twin.uuid = "11111111-2222-3333-4444-555555555555";
  const std::string twins_file = metadata().metadata_file_location("00000-twin.metadata.json");
  must(lake.store->write(twins_file, iceberg::to_json(twin)));
  lake.clock.sleep(days(4));
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::needs_decision, twin.uuid));

  must(lake.store->remove(twins_file));
  create("shop.lodger", {{"write.data.path", metadata().location + "/data/sub"}});
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::needs_decision, "shop.lodger"));
  EXPECT_TRUE(exists(orphan));
}

TEST(Candidates, AnySpellingOfALocationSparesIt) {
  Candidates candidates;
  for (const char* listed :
       {"s3://b/t/data/k=07%3A30/a.parquet", "s3://b/t/data/a b.parquet", "s3://b/t/data/5%.parquet",
        "file:///t/data/c%20d.parquet", "s3://b/t/data/orphan.parquet"}) {
    candidates.add(listed);
  }
  for (const char* named : {"s3a://b/t/data/k=07:30/a.parquet", "s3://b/t/data/a+b.parquet",
                            "s3://b/t/data/5%25.parquet", "/link/c%2520d.parquet"}) {
    candidates.spare(named);
  }
  EXPECT_THAT(candidates.locations(), ::testing::ElementsAre("s3://b/t/data/orphan.parquet"));
  EXPECT_TRUE(is_within("file:/w/t/data/x", "file:///w/t/"));
  EXPECT_FALSE(is_within("file:///w/t2/data/x", "file:///w/t"));
  EXPECT_FALSE(is_within("file:///w/t/../t2/x", "file:///w/t"));
}

TEST_F(Deletion, ACommitThatWaitedPastTheCutOffIsRefused) {
  append({1});
  const auto pending = engine.write(rows_for({2}));
  table::Committer frozen = committer({.files = {.added = pending}});
  lake.clock.sleep(days(4));
  maintain();
  EXPECT_FALSE(exists(pending[0].location));
  EXPECT_EQ(must(frozen.run()).outcome, table::CommitOutcome::too_late);
  EXPECT_EQ(must(committer({.files = {.added = pending}}).run()).outcome, table::CommitOutcome::too_late);
  EXPECT_EQ(must(committer({.files = {.added = engine.write(rows_for({2}))}}).run()).outcome,
            table::CommitOutcome::applied);
  EXPECT_EQ(ids(), (Ids{1, 2}));
}

TEST_F(Deletion, AClockThatWasAheadLeavesNoCutOffInTheFuture) {
  append({1});
  const auto pending = engine.write(rows_for({2}));
  lake.clock.jump(days(365));
  maintain();
  ASSERT_FALSE(exists(pending[0].location));
  lake.clock.jump(1s - days(365));
  EXPECT_EQ(must(committer({.files = {.added = pending}}).run()).outcome, table::CommitOutcome::too_late);
  EXPECT_EQ(must(committer({.files = {.added = engine.write(rows_for({2}))}}).run()).outcome,
            table::CommitOutcome::applied);
}

TEST_F(Deletion, ACommitThatGetsInJustBeforeTheCutOffKeepsItsFiles) {
  append({1});
  table::Committer frozen = committer({.files = {.added = engine.write(rows_for({2}))}});
  lake.clock.sleep(days(4));
  const auto running = keeper();
  const Chore search = chore_of(*running, Task::orphans);
  must(search.labour({}));
  EXPECT_EQ(must(frozen.run()).outcome, table::CommitOutcome::applied);
  EXPECT_THAT(must(search.finish()), ::testing::HasSubstr("1 orphan"));
  run_in_background();
  EXPECT_EQ(ids(), (Ids{1, 2}));
}

TEST_F(Deletion, DeadLettersOnTheirWayAreSparedOrTheirCommitIsRefused) {
  iceberg::Properties properties = table::own_table_properties();
  properties.emplace(table::fed_by_property, "shop.t");
  auto letters = create("shop.t_dlq", properties);
  letters.append(rows_for({0}));
  const std::string listed = letters.write(rows_for({1})).at(0).location;
  const std::string pending = letters.write(rows_for({2})).at(0).location;
  must(committer({.advances = {{.source = "s", .next = {1}}}, .dead_letters = {{.location = listed}}}).run());
  lake.clock.sleep(days(4));
  options.name = letters.load().name;
  maintain();
  EXPECT_TRUE(exists(listed));
  EXPECT_FALSE(exists(pending));
  options.name = load().name;
  EXPECT_EQ(must(committer({.dead_letters = {{.location = pending}}}).run()).outcome,
            table::CommitOutcome::too_late);
}

}  // namespace
}  // namespace calve::maintain::testing
