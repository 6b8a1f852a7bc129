#include "maintain/rollback.h"
#include "maintain/testing/kept_table.h"
#include "table/committer.h"
#include "table/testing/rows.h"

namespace calve::maintain::testing {
namespace {

using std::chrono::days;

class Retention : public KeptTable {
 protected:
  Retention() { settings.quiet_after = days(1000); }

  // One file, with a row for each age in days, which is also its id.
  void append_aged(const Ids& ages) {
    Rows rows;
    for (const int64_t age : ages)
      rows.push_back({{"id", age}, {"at", epoch_micros(lake.clock.now() - days(age))}});
    engine.append(rows);
  }
  catalog::Table archive() { return must(lake.catalog->load({"cold", "t"})); }
  void archive_after(Duration age) { options.archive = Archive{{age, "at"}, {"cold", "t"}}; }
};

TEST_F(Retention, DropsWholeFilesUnreadAndTrimsOthersWhenTheyAreOverdue) {
  options.retention = AgeLimit{days(10) - 1h, "at"};
  append_aged({30, 20});
  must(lake.store->put(files().at(0).location, "never read", storage::Put::replace));
  append_aged({10, 1});
  run_in_background();
  EXPECT_EQ(ids(), (Ids{1, 10}));
  EXPECT_EQ(load().metadata->current_snapshot()->summary.at("operation"), "delete");
  lake.clock.sleep(25h);
  run_in_background();
  EXPECT_EQ(ids(), Ids{1});
}

TEST_F(Retention, KeepsNullsAndReadsFilesThatHaveNoBounds) {
  set_properties({{"write.metadata.metrics.default", "none"}});
  append_aged({30, 2});
  append_aged({40});
  engine.append({{{"id", 0}}, {{"id", 50}, {"at", 0}}});
  options.retention = AgeLimit{days(10), "at"};
  maintain();
  EXPECT_EQ(ids(), (Ids{0, 2}));
}

TEST_F(Retention, NamesAColumnThatWillNotDo) {
  append({1});
  options.retention = AgeLimit{1s, "att"};
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::invalid, "did you mean 'at'"));
  options.retention->column = "id";
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::invalid, "of type long"));
  EXPECT_EQ(ids(), Ids{1});
}

TEST_F(Retention, TheArchiveGetsEachRowOnceWhereverACrashFalls) {
  archive_after(days(10));
  Ids old;
  for (int crash_at = 0;; crash_at += 2) {
    old.push_back(100 + crash_at);
    append_aged({old.back()});
    int calls = 0;
    lake.fault = [&](auto, const std::string&) -> Result<> {
      if (calls++ >= crash_at) return fail(ErrorKind::unavailable, "killed");
      return {};
    };
    keeper(Request{})->run();
    lake.fault = nullptr;
    failures.clear();

    // Orphan removal in the archive comes first, and must leave the files that are on their way.
    lake.clock.sleep(1s);
    const Options own =
        std::exchange(options, {.name = {"cold", "t"},
                                .may_be_absent = true,
                                .settings = Settings{.history = 0s, .grace = 0s, .orphan_age = 0s}});
    maintain();
    options = own;
    maintain();
    ASSERT_EQ(ids(), Ids{});
    ASSERT_EQ(ids_of(archive()), old) << crash_at;
    if (calls <= crash_at) break;
  }
}

TEST_F(Retention, AnArchiveThatHasLostSeveralMovesGetsTheLastAgain) {
  archive_after(days(10));
  append_aged({20});
  maintain();
  const catalog::Table early = archive();
  for (const int64_t age : {30, 40}) {
    append_aged({age});
    maintain();
  }
  const std::string progress(table::progress_key);
  must(lake.catalog->commit(
      early.name,
      {.updates = {iceberg::SetSnapshotRef{"main", {early.metadata->current_snapshot()->id}},
                   iceberg::SetProperties{{{progress, early.metadata->properties.at(progress)}}}}}));
  maintain();
  EXPECT_EQ(ids_of(archive()), (Ids{20, 40}));
}

TEST_F(Retention, AnArchiveThatLosesItsProgressGetsNoMoveTwice) {
  archive_after(days(10));
  append_aged({20});
  maintain();
  const std::string progress(table::progress_key);
  must(lake.catalog->commit(archive().name, {.updates = {iceberg::RemoveProperties{{progress}}}}));
  append_aged({30});
  maintain();
  EXPECT_EQ(ids_of(archive()), (Ids{20, 30}));
  EXPECT_TRUE(archive().metadata->properties.contains(progress));
}

TEST_F(Retention, AnIdleArchiveGetsItsProgressBackBeforeItsHistoryExpires) {
  archive_after(days(10));
  append_aged({20});
  maintain();
  table::testing::OtherEngine engine(*lake.catalog, archive().name, lake.clock, lake.random);
  engine.remove_properties(table::progress_key);
  engine.commit({});
  lake.clock.sleep(1s);
  const Options own =
      std::exchange(options, {.name = archive().name, .settings = Settings{.history = 0s, .tags_kept = 0s}});
  maintain();
  options = own;
  maintain();
  EXPECT_EQ(ids_of(archive()), Ids{20});
}

TEST_F(Retention, AnArchiveThatHasForgottenAMoveGetsNoFileThatIsGone) {
  archive_after(days(10));
  append_aged({20});
  maintain();
  table::testing::OtherEngine engine(*lake.catalog, archive().name, lake.clock, lake.random);
  engine.remove_properties(table::progress_key);
  engine.compact_and_expire();
  maintain();
  EXPECT_EQ(ids_of(archive()), Ids{20});
}

TEST_F(Retention, TwoWorkersDoNotArchiveARowTwiceOrLoseOne) {
  append_aged({20});
  append_aged({40, 1});
  archive_after(days(30));
  const auto first = keeper();
  const Chore mine = chore_of(*first, Task::archive);
  engine.commit({});
  append_aged({35});
  const auto second = keeper();
  const Chore theirs = chore_of(*second, Task::archive);
  must(mine.labour({}));
  must(theirs.labour({}));
  must(mine.finish());
  EXPECT_FALSE(theirs.finish());
  run_in_background();
  EXPECT_EQ(ids(), (Ids{1, 20}));
  EXPECT_EQ(ids_of(archive()), (Ids{35, 40}));
}

TEST_F(Retention, TheArchiveFollowsRenamesPartitioningAndDeletes) {
  archive_after(days(10));
  options.archive->location = "memory://cold";
  std::vector<iceberg::Field> fields = metadata().schema().fields;
  fields.insert(fields.begin(), column("note", "string"));
  engine.change(must(iceberg::evolve(metadata(), fields, std::nullopt)));
  engine.append({{{"id", 1}, {"note", "first"}, {"at", 0}}, {{"id", 2}, {"at", 0}}});
  engine.commit({.added = engine.equality_deletes("id", 2)});
  maintain();

  engine.append({{{"id", 3}, {"note", "second"}, {"at", 0}}, {{"id", 4}, {"at", 0}}});
  fields = metadata().schema().fields;
  fields[0].name = "remark";
  engine.change(must(iceberg::evolve(metadata(), fields, std::nullopt)));
  engine.partition_by({"id"});
  maintain();
  const Rows rows = table::testing::read_rows(archive());
  EXPECT_EQ(ids_of(archive()), (Ids{1, 3, 4}));
  EXPECT_EQ(rows.at(0).at("remark"), "first");
  EXPECT_EQ(objects("memory://cold").size(), 3);
  EXPECT_TRUE(files().empty());
}

TEST_F(Retention, AnOldPlanDoesNotTakeAColumnFromTheArchive) {
  append_aged({20});
  archive_after(days(10));
  const auto slow = keeper();
  const Chore planned = chore_of(*slow, Task::archive);
  std::vector<iceberg::Field> fields = metadata().schema().fields;
  fields.push_back(column("added", "long"));
  engine.change(must(iceberg::evolve(metadata(), fields, std::nullopt)));
  maintain();
  EXPECT_THAT(planned.labour({}), FailsWith(ErrorKind::conflict, "columns"));
  EXPECT_NE(archive().metadata->schema().find("added"), nullptr);
}

TEST_F(Retention, AnExistingTableIsNoArchive) {
  auto theirs = create("cold.t", {});
  theirs.append({nlohmann::json{{"id", 1}, {"at", 0}}});
  const std::string untouched = theirs.load().metadata_location;
  append_aged({20});
  archive_after(days(10));
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::invalid, "is not this table's archive"));
  EXPECT_EQ(ids(), Ids{20});

  options = {.name = {"cold", "t"},
             .feeder = options.name,
             .settings = Settings{.deletes = true},
             .retention = AgeLimit{1h, "at"}};
  maintain();
  EXPECT_EQ(theirs.load().metadata_location, untouched);
}

TEST_F(Retention, ARollbackCannotBringArchivedRowsBackUnnoticed) {
  append_aged({20, 1});
  const iceberg::SnapshotId before = load().metadata->current_snapshot()->id;
  archive_after(days(10));
  maintain();
  EXPECT_THAT(plan_rollback(load(), fmt::to_string(before), {}, lake.clock.now()),
              FailsWith(ErrorKind::needs_decision, "moved to cold.t"));
  engine.roll_back(before);
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::needs_decision, "rolled back"));
  EXPECT_EQ(ids_of(archive()), Ids{20});
}

class RollingBack : public KeptTable {
 protected:
  // As ingestion would, with each id at the offset of its value.
  table::Committer batch(int64_t id) {
    lake.clock.sleep(1s);
    return {*lake.catalog,
            options.name,
            {.table_uuid = metadata().uuid,
             .files = {.added = engine.write(rows_for({id}))},
             .advances = {{.source = "s", .expected = id, .next = {id + 1}, .outcomes = {.rows = 1}}}},
            lake.clock,
            lake.random};
  }
  iceberg::SnapshotId ingest(int64_t id) {
    return must(batch(id).run()).table.metadata->current_snapshot()->id;
  }
  Result<> roll_back_to(const std::string& to, std::optional<UndoneRecords> undone) {
    return roll_back(CALVE_TRY(plan_rollback(load(), to, undone, lake.clock.now())), environment());
  }
  [[nodiscard]] table::Progress progress() const { return must(table::read_progress(metadata())); }
};

TEST_F(RollingBack, SetsTheOffsetsAsChosenInTheSameCommit) {
  engine.tag("first", ingest(0));
  const iceberg::SnapshotId second = ingest(1);
  ingest(2);
  maintain();
  EXPECT_THAT(roll_back_to("first", {}), FailsWith(ErrorKind::invalid, "--reread"));
  EXPECT_THAT(roll_back_to("nothing", UndoneRecords::skip), FailsWith(ErrorKind::not_found, "'nothing'"));

  must(roll_back_to(fmt::to_string(second), UndoneRecords::skip));
  EXPECT_EQ(ids(), (Ids{0, 1}));
  EXPECT_EQ(progress().position("s", 0).next, 3);

  table::Committer in_hand = batch(3);
  must(roll_back_to("first", UndoneRecords::reread));
  EXPECT_EQ(must(in_hand.run()).outcome, table::CommitOutcome::superseded);
  EXPECT_EQ(progress().outcomes().rows, 1);
  ingest(1);
  EXPECT_EQ(ids(), (Ids{0, 1}));
}

TEST_F(RollingBack, AnHourlyTagOnACompactionHasItsOffsets) {
  settings.history = 0s;
  ingest(0);
  ingest(1);
  maintain();
  lake.clock.sleep(2h);
  ingest(2);
  maintain();
  must(roll_back_to("30m ago", UndoneRecords::reread));
  EXPECT_EQ(ids(), (Ids{0, 1}));
  EXPECT_EQ(progress().position("s", 0).next, 2);
}

TEST_F(RollingBack, ByTimeIsRefusedWhileSnapshotsAreDatedInTheFuture) {
  ingest(0);
  lake.clock.jump(days(30));
  ingest(1);
  lake.clock.jump(-days(30));
  const iceberg::SnapshotId wanted = ingest(2);
  lake.clock.sleep(1h);
  ingest(3);
  EXPECT_THAT(roll_back_to("5m ago", UndoneRecords::skip), FailsWith(ErrorKind::invalid, "name a snapshot"));
  must(roll_back_to(fmt::to_string(wanted), UndoneRecords::skip));
  EXPECT_EQ(ids(), (Ids{0, 1, 2}));
}

TEST_F(RollingBack, ByAnotherEngineIsReportedAndMaintenanceLeavesItsTraces) {
  const iceberg::SnapshotId first = ingest(0);
  ingest(1);
  engine.roll_back(first);
  append({5});
  settings.history = 0s;
  const std::string before = load().metadata_location;
  EXPECT_THAT(failure_of_maintenance(), FailsWith(ErrorKind::needs_decision, "rolled the table back"));
  EXPECT_EQ(load().metadata_location, before);
}

}  // namespace
}  // namespace calve::maintain::testing
