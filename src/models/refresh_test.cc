#include <gmock/gmock.h>

#include "base/testing/support.h"
#include "models/graph.h"
#include "models/testing/model_lake.h"
#include "models/trino_sql.h"
#include "table/progress.h"
#include "table/testing/other_engine.h"

namespace calve::models {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;
using table::testing::column;
using table::testing::OtherEngine;
using table::testing::rows_of;
using testing::ModelLake;

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Way = Refreshed::Way;

class Models : public ::testing::Test {
 protected:
  Models() {
    must(lake.catalog->create(
        {"shop", "events"},
        {column("time", "timestamptz"), column("who", "string"), column("amount", "long")}, {}));
    add("2026-01-05T09:01:00Z", "ann", 1);
  }

  void add(const char* time, const char* who, int amount) {
    events.append({{{"time", time}, {"who", who}, {"amount", amount}}});
  }
  static Model model(std::string sql, std::string zone = "UTC") {
    return must(ModelLake::parse("gold.out", std::move(sql), std::move(zone)));
  }
  Refreshed run(const Model& of) { return must(refresh(of, lake.environment())); }
  std::string strategy_of(const std::string& sql) {
    std::vector<std::string> notes;
    must(check(model(sql), lake.environment(), notes));
    return notes.at(1);
  }

  ModelLake lake;
  OtherEngine events{*lake.catalog, {"shop", "events"}, lake.clock, lake.random};
  OtherEngine output{*lake.catalog, {"gold", "out"}, lake.clock, lake.random};
  const Model by_person = model("select who, sum(amount) as total from shop.events group by who");
};

TEST_F(Models, WindowsHaveTheBoundsThatFlinkGives) {
  add("2026-01-05T09:05:00Z", "ann", 2);
  add("2026-01-05T09:10:00Z", "ann", 4);
  const auto sums = [&](std::string_view window) {
    const Model windowed =
        model(fmt::format("select strftime(window_start, '%H:%M') || strftime(window_end, '-%H:%M') as span, "
                          "sum(amount)::int as total from {} group by 1",
                          window));
    run(windowed);
    return lake.rows(windowed);
  };
  EXPECT_EQ(sums("tumble(shop.events, time, interval 10 minutes)"),
            rows_of(R"([{"span": "09:00-09:10", "total": 3}, {"span": "09:10-09:20", "total": 4}])"));
  EXPECT_EQ(sums("hop(shop.events, time, interval 5 minutes, interval 10 minutes)"),
            rows_of(R"([{"span": "08:55-09:05", "total": 1}, {"span": "09:00-09:10", "total": 3},
                        {"span": "09:05-09:15", "total": 6}, {"span": "09:10-09:20", "total": 4}])"));
  EXPECT_EQ(sums("session(shop.events, time, interval 5 minutes, who)"),
            rows_of(R"([{"span": "09:01-09:10", "total": 3}, {"span": "09:10-09:15", "total": 4}])"));
}

TEST_F(Models, APatchReadsOnlyTheFilesOfItsWindows) {
  for (int day = 10; day < 20; ++day) add(fmt::format("2026-01-{}T09:00:00Z", day).c_str(), "ann", 1);
  for (const char* sql :
       {"select date_trunc('hour', time) as starts, count(*) as n from shop.events group by 1",
        "select time::date as day, count(*) as n from shop.events group by 1",
        "select time_bucket(interval 5 minutes, time) as starts, count(*) as n from shop.events group by 1",
        "select window_start, count(*) as n from tumble(shop.events, time, interval 1 minute) group by 1",
        "select window_start, count(*) as n from hop(shop.events, time, interval 1 minute, interval 5 "
        "minutes) group by 1",
        "select who, window_start, count(*) as n from session(shop.events, time, interval 1 minute, who) "
        "group by all"}) {
    const Model windowed = model(sql);
    run(windowed);
    add("2026-01-12T09:00:10Z", "ann", 1);
    const Refreshed refreshed = run(windowed);
    EXPECT_EQ(refreshed.way, Way::patched) << sql;
    EXPECT_GE(refreshed.read.files_skipped, 10) << sql;
    EXPECT_EQ(lake.rows(windowed), lake.from_scratch(windowed)) << sql;
  }
}

TEST_F(Models, AWindowOverAWindowedModelReplacesItsBounds) {
  add("2026-01-05T11:00:00Z", "bob", 2);
  run(
      model("select window_start, window_end, count(*) as n from tumble(shop.events, time, interval 1 hour) "
            "group by all"));
  for (const char* window : {"tumble(gold.out, window_start, interval 1 day)",
                             "hop(gold.out, window_end, interval 1 day, interval 1 day)",
                             "session(gold.out, window_start, interval 1 day)"}) {
    const Model daily = must(ModelLake::parse(
        "gold.daily",
        fmt::format(
            "select window_end::date as ends, sum(out.n) as n from {} group by window_start, window_end",
            window)));
    run(daily);
    EXPECT_EQ(lake.rows(daily), rows_of(R"([{"ends": "2026-01-06", "n": 2}])")) << window;
  }
  EXPECT_THAT(refresh(model("from tumble(shop.events, time, interval 1 month)"), lake.environment()),
              FailsWith(ErrorKind::invalid, "for months"));
}

TEST_F(Models, AWindowOnTheRightOfAJoinKeepsItsUnmatchedRows) {
  must(lake.catalog->create({"shop", "views"}, {column("seen", "timestamptz")}, {}));
  const Model joined = model(
      "select window_start, count(*) as n from tumble(shop.views, seen, interval 1 hour) "
      "right join tumble(shop.events, time, interval 1 hour) using (window_start) group by all");
  run(joined);
  add("2026-01-05T09:02:00Z", "bob", 5);
  EXPECT_EQ(run(joined).way, Way::patched);
  EXPECT_EQ(lake.rows(joined), rows_of(R"([{"window_start": "2026-01-05T09:00:00Z", "n": 2}])"));
}

TEST_F(Models, AColumnThatIsReadWithoutItsNameLeavesWhenItIsDropped) {
  const Model whole_rows = model("select e as event from shop.events as e");
  run(whole_rows);
  events.change(must(
      iceberg::evolve(*events.load().metadata, {events.load().metadata->schema().fields[2]}, std::nullopt)));
  run(whole_rows);
  EXPECT_EQ(lake.rows(whole_rows), rows_of(R"([{"event": {"amount": 1}}])"));
}

TEST_F(Models, DaysAreThoseOfItsTimeZone) {
  const Model daily = model(
      "select time::date as day, count(*) as n from shop.events where time::date >= '2026-01-05' group by 1",
      "Asia/Tokyo");
  add("2026-01-04T16:00:00Z", "bob", 1);
  run(daily);
  add("2026-01-05T14:59:00Z", "bob", 1);
  EXPECT_EQ(run(daily).way, Way::patched);
  EXPECT_EQ(lake.rows(daily), rows_of(R"([{"day": "2026-01-05", "n": 3}])"));
}

TEST_F(Models, NothingIsComputedForAnInputThatHasTheSameRows) {
  EXPECT_EQ(run(by_person).way, Way::whole);
  EXPECT_EQ(run(by_person).way, Way::not_needed);
  events.compact_and_expire();
  EXPECT_EQ(run(by_person).way, Way::noted);
  EXPECT_EQ(lake.rows(by_person), lake.from_scratch(by_person));
}

TEST_F(Models, ItIsRightAfterItsInputsHistoryHasGone) {
  run(by_person);
  events.change({.updates = {iceberg::RemoveSnapshotRef{"calve-model-gold.out"}}});
  add("2026-01-05T09:02:00Z", "bob", 5);
  events.delete_rows([](const auto& row) { return row["who"] == "ann"; });
  events.compact_and_expire();
  EXPECT_EQ(run(by_person).way, Way::whole);
  EXPECT_EQ(lake.rows(by_person), rows_of(R"([{"who": "bob", "total": 5}])"));
}

TEST_F(Models, ABucketOfDatesNeedNotBeWholeDays) {
  const Model buckets = model(
      "select time_bucket(interval 5 hours, time::date) as day, count(*) as n from shop.events group by 1");
  for (const int day : {10, 11, 12, 13, 14, 10, 11, 12, 13, 14}) {
    add(fmt::format("2026-01-{}T09:00:00Z", day).c_str(), "ann", 1);
    run(buckets);
    EXPECT_EQ(lake.rows(buckets), lake.from_scratch(buckets));
  }
}

TEST_F(Models, TheTagOnAnIdleInputLastsAWeekFromNow) {
  lake.clock.sleep(std::chrono::days(30));
  run(by_person);
  const auto input = events.load().metadata;
  EXPECT_GE(input->current_snapshot()->timestamp +
                std::chrono::milliseconds(input->refs.at("calve-model-gold.out").max_ref_age_ms.value_or(0)),
            lake.clock.now() + std::chrono::days(6));
}

TEST_F(Models, ARollbackOfEitherTableIsMended) {
  run(by_person);
  const iceberg::SnapshotId input_then = events.load().metadata->current_snapshot()->id;
  const iceberg::SnapshotId output_then = output.load().metadata->current_snapshot()->id;
  add("2026-01-05T09:02:00Z", "bob", 5);
  run(by_person);
  output.roll_back(output_then);
  EXPECT_EQ(run(by_person).way, Way::whole);
  EXPECT_EQ(lake.rows(by_person).size(), 2);
  events.roll_back(input_then);
  run(by_person);
  EXPECT_EQ(lake.rows(by_person), rows_of(R"([{"who": "ann", "total": 1}])"));
  EXPECT_EQ(must(table::read_progress(*output.load().metadata)).outcomes().rows, 1);
}

TEST_F(Models, ARollbackIsMendedThoughExpiryHidesIt) {
  run(by_person);
  const iceberg::SnapshotId first = output.load().metadata->current_snapshot()->id;
  add("2026-01-05T09:02:00Z", "bob", 2);
  run(by_person);
  output.roll_back(first);
  output.compact_and_expire();
  EXPECT_EQ(run(by_person).way, Way::whole);
  EXPECT_EQ(lake.rows(by_person), lake.from_scratch(by_person));
}

TEST_F(Models, AnInputThatExpiresWhileItIsReadIsALostRaceButAMissingFileIsNot) {
  const std::string file = table::testing::live_files(events.load()).at(0).location;
  lake.fault = [&, has_struck = false](auto, const std::string& location) mutable -> Result<> {
    if (location == file && !std::exchange(has_struck, true)) events.compact_and_expire();
    return {};
  };
  EXPECT_THAT(refresh(by_person, lake.environment()), FailsWith(ErrorKind::conflict, "expired"));

  must(lake.store->remove(table::testing::live_files(events.load()).at(0).location));
  EXPECT_THAT(refresh(by_person, lake.environment()), FailsWith(ErrorKind::not_found, "parquet"));
}

TEST_F(Models, NewSqlChangesTheColumnsAndKeepsThoseOfOthers) {
  run(by_person);
  std::vector<iceberg::Field> fields = output.load().metadata->schema().fields;
  fields.push_back(column("remark", "string"));
  output.change(must(iceberg::evolve(*output.load().metadata, fields, std::nullopt)));
  const Model changed = model("select length(who) as who, count(*) as n from shop.events group by 1");
  run(changed);
  EXPECT_EQ(lake.rows(changed), rows_of(R"([{"who": 3, "n": 1, "remark": null}])"));
  add("2026-01-05T09:02:00Z", "bob", 5);
  EXPECT_EQ(run(changed).way, Way::patched);
}

TEST_F(Models, ItRecoversOnceTheRowThatFailsItIsDeleted) {
  const Model numbers =
      model("select who::int as number, count(*) as n from shop.events where who <> 'ann' group by 1");
  run(numbers);
  add("2026-01-05T09:02:00Z", "bob", 5);
  EXPECT_THAT(refresh(numbers, lake.environment()),
              FailsWith(ErrorKind::invalid, "calve.yaml:10: Conversion Error"));
  events.delete_rows([](const auto& row) { return row["who"] == "bob"; });
  add("2026-01-05T09:02:00Z", "7", 5);
  run(numbers);
  EXPECT_EQ(lake.rows(numbers), rows_of(R"([{"number": 7, "n": 1}])"));
}

TEST_F(Models, AnInputThatWasEmptiedIsNoExcuseForAMissingColumn) {
  must(lake.catalog->create({"shop", "refunds"}, {column("who", "string")}, {}));
  const Model misspelt = model("select amont from shop.events left join shop.refunds using (who)");
  EXPECT_EQ(run(misspelt).way, Way::awaits_input);
  OtherEngine refunds{*lake.catalog, {"shop", "refunds"}, lake.clock, lake.random};
  const auto files = refunds.write({{{"who", "ann"}}});
  refunds.commit({.added = files});
  refunds.commit({.removed = files});
  EXPECT_THAT(refresh(misspelt, lake.environment()), FailsWith(ErrorKind::invalid, "amont"));
}

TEST_F(Models, ItNeverTakesOverAnotherTable) {
  must(lake.catalog->create({"gold", "out"}, {column("x", "long")}, {}));
  output.append({{{"x", 1}}});
  EXPECT_THAT(refresh(by_person, lake.environment()),
              FailsWith(ErrorKind::needs_decision, "is not a model's"));
}

TEST_F(Models, CheckSaysHowEachIsRefreshed) {
  for (const auto& [sql, way] : std::vector<std::pair<std::string, std::string>>{
           {"select who, upper(who) as loud, count(*) as n from shop.events group by who",
            "incrementally, by who, loud"},
           {"with big as (from shop.events where amount > 1) select who, count(*) as n from big group by 1",
            "incrementally, by who"},
           {"select count(*) as n from shop.events", "in full, as it has no GROUP BY"},
           {"select count(*) as n from shop.events group by who", "selects nothing that it groups by"},
           {"select who, count(*) as n from shop.events group by rollup (who)", "several grouping sets"},
           {"select who, rank() over (order by count(*)) as place from shop.events group by 1",
            "window function"},
           {"select who, count(*) as n from shop.events group by 1 limit 3", "has LIMIT"},
           {"select who, count(*) as n from shop.events where time > now() group by 1", "calls now"},
           {"select who, count(*) as n from shop.events where random() < 2 group by 1", "calls random"},
           {"select who, count(*) as n from shop.events where amount > (select avg(amount) from shop.events) "
            "group by 1",
            "reads the input again"},
           {"select most, count(*) as n from (select max(amount) as most from shop.events) group by 1",
            "aggregates in a subquery"},
           {"select a.who, count(*) as n from shop.events a join shop.events b using (amount) group by 1",
            "joins the input to itself"}}) {
    EXPECT_THAT(strategy_of(sql), HasSubstr(way)) << sql;
  }
}

TEST_F(Models, MistakesAreReportedWithTheirLine) {
  const auto checked = [&](const std::string& sql) {
    std::vector<std::string> notes;
    return ModelLake::parse("gold.out", sql).and_then([&](const Model& of) {
      return check(of, lake.environment(), notes);
    });
  };
  for (const auto& [sql, message] : std::vector<std::pair<std::string, std::string>>{
           {"select who\nfrom shop.events\nwhere where", "calve.yaml:12: syntax error"},
           {"select who,\n  amuont from shop.events",
            "calve.yaml:11: Binder Error: Referenced column \"amuont\""},
           {"select 1 as x\nfrom shop.evnets", "calve.yaml:11: there is no table 'shop.evnets'"},
           {"select who, count(*) from shop.events group by 1", "has no name; give it one with AS"},
           {"select who, who from shop.events", "two columns are called 'who'"},
           {"from read_csv('/etc/hostname')", "'read_csv' is not allowed here"},
           {"from '/etc/hostname.csv'", "is not a table"},
           {"install httpfs", "exactly one query"},
           {"select 1 as x; select 2 as y", "exactly one query"}}) {
    EXPECT_THAT(checked(sql), FailsWith(ErrorKind::invalid, message)) << sql;
  }
}

TEST_F(Models, ARunawayQueryIsStopped) {
  Model endless = model("select sum(hash(range)) > 0 as x from range(1000000000000000)");
  endless.options.time_limit = 200ms;
  EXPECT_THAT(refresh(endless, lake.environment()), FailsWith(ErrorKind::unavailable, "time limit"));
  EXPECT_THAT(refresh(model("select len(list(range)) as x from range(1000000000)"), lake.environment()),
              FailsWith(ErrorKind::unavailable, "raise memory_limit"));
}

TEST(Graph, PutsReadersLastAndNamesACycle) {
  const auto reads = [](const char* name, const char* input) {
    return Derivation{
        {"a", name}, {{"a", input}}, {fmt::format("select 1\nfrom a.{}", input), "calve.yaml", 3}};
  };
  EXPECT_THAT(must(order_by_need(std::vector{reads("top", "MID"), reads("mid", "low"), reads("low", "raw")})),
              ElementsAre(2, 1, 0));
  EXPECT_THAT(order_by_need(std::vector{reads("top", "x"), reads("x", "y"), reads("y", "x")}),
              FailsWith(ErrorKind::invalid, "calve.yaml:4: reading 'a.x' makes a cycle: a.x -> a.y -> a.x"));
}

TEST(TrinoSql, FindsTheTablesOfItsOwnCatalogAlone) {
  std::vector<std::string> names;
  for (const TableMention& mention : must(find_tables(R"(
      with recent (a, b) as (select extract(year from e.time), x is distinct from e.y from shop.events e)
      select r.a, p.name from recent r, lake."Shop".people p join (plain join other.shop.far on true) on true
      cross join unnest(r.b) as t(n) where r.a in (select y from shop.years) order by r.a, p.name)",
                                                      "lake")))
    names.push_back(format_as(mention.table));
  EXPECT_THAT(names, ElementsAre("shop.events", "shop.people", "default.plain", "shop.years"));
  EXPECT_THAT(find_tables("drop table shop.events", "lake"),
              FailsWith(ErrorKind::invalid, "exactly one query"));
}

}  // namespace
}  // namespace calve::models
