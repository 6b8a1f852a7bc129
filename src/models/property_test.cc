#include <gmock/gmock.h>

#include "base/testing/pace.h"
#include "base/testing/support.h"
#include "models/testing/model_lake.h"
#include "table/testing/other_engine.h"

namespace calve::models {
namespace {

using calve::testing::is_optimised;
using calve::testing::must;
using calve::testing::setting;
using nlohmann::json;
using table::testing::column;
using table::testing::OtherEngine;
using testing::ModelLake;
using testing::Rows;
using Way = Refreshed::Way;

constexpr int64_t minute = 60'000'000;
constexpr int64_t day_start = 1'767'571'200'000'000;

// In the order of need. All but the last can be patched.
const std::vector<std::pair<const char*, const char*>> queries{
    {"gold.tumbling",
     "select window_start, who, sum(amount) as total, count(*) as n from tumble(shop.events, time, interval "
     "10 minutes) group by all"},
    {"gold.hopping",
     "select window_end, max(amount) as most from hop(shop.events, time, interval 5 minutes, interval 12 "
     "minutes) where amount <> 3 group by 1"},
    {"gold.sessions",
     "select who, window_start, window_end, count(*) as n from session(shop.events, time, interval 4 "
     "minutes, who) group by all"},
    {"gold.hourly",
     "select date_trunc('hour', time) as starts, count(distinct who) as people from shop.events group by 1 "
     "having count(*) > 1"},
    {"gold.regions",
     "select region, e.who % 2 = 0 as is_even, sum(amount) as total from shop.events as e left join "
     "shop.people using (who) group by all"},
    {"gold.of_a_model", "select who, max(total) as best from gold.tumbling group by who"},
    {"gold.top", "select id, amount from shop.events order by amount desc, id limit 5"},
};

class Workload {
 public:
  explicit Workload(uint64_t seed) : dice_(seed) {
    const iceberg::Properties properties{{"format-version", seed % 2 == 0 ? "2" : "3"}};
    must(lake.catalog->create({"shop", "events"},
                              {column("id", "long"), column("time", "timestamptz"), column("who", "long"),
                               column("amount", "long")},
                              properties));
    must(lake.catalog->create({"shop", "people"}, {column("who", "long"), column("region", "string")},
                              properties));
    if (seed % 3 == 0) events_.partition_by({"hour(time)"});
    people_.append({{{"who", 0}, {"region", "north"}}, {{"who", 1}, {"region", "south"}}});
    events_.append(new_events(30));
    for (const auto& [name, sql] : queries) {
      Model model = must(ModelLake::parse(name, sql));
      model.options.properties = properties;
      models.push_back(std::move(model));
    }
  }

  void change_something() {
    lake.clock.sleep(1s);
    const auto is_picked = [rest = static_cast<int64_t>(dice_.below(9))](const json& row) {
      return row["id"].get<int64_t>() % 9 == rest;
    };
    switch (dice_.below(9)) {
      case 0: return events_.delete_rows(is_picked);
      case 1: events_.delete_rows(is_picked); break;  // With what follows, an update.
      case 2: events_.append(last_); return;
      case 3: return events_.compact_and_expire();
      case 4: return compact_a_model();
      case 5: people_.append({{{"who", dice_.below(4)}, {"region", "east"}}}); return;
      default: break;
    }
    events_.append(new_events(1 + dice_.below(5)));
  }

  // Everything fails from some call to the store on, as if the process had died there.
  void crash_in(const Model& model) {
    lake.fault = [left = dice_.below(25)](auto, const std::string&) mutable -> Result<> {
      if (left == 0) return fail(ErrorKind::unavailable, "crashed");
      --left;
      return {};
    };
    std::ignore = refresh(model, lake.environment());
    lake.fault = nullptr;
  }

  bool one_in(uint64_t chances) { return dice_.one_in(chances); }

  ModelLake lake;
  std::vector<Model> models;

 private:
  Rows new_events(size_t count) {
    now_ += 3 * minute;
    const auto or_null = [&](int64_t value) { return dice_.one_in(12) ? json() : json(value); };
    last_.clear();
    while (last_.size() < count) {
      const auto lateness = static_cast<int64_t>(dice_.below(dice_.one_in(3) ? 100 : 6)) * minute;
      last_.push_back({{"id", next_id_++},
                       {"time", or_null(now_ - lateness)},
                       {"who", or_null(static_cast<int64_t>(dice_.below(4)))},
                       {"amount", dice_.below(10)}});
    }
    return last_;
  }

  void compact_a_model() {
    const catalog::TableName& name = models[dice_.below(models.size())].options.name;
    if (!lake.catalog->load(name)) return;
    OtherEngine(*lake.catalog, name, lake.clock, lake.random).compact_and_expire();
  }

  SeededRandom dice_;
  OtherEngine events_{*lake.catalog, {"shop", "events"}, lake.clock, lake.random};
  OtherEngine people_{*lake.catalog, {"shop", "people"}, lake.clock, lake.random};
  int64_t now_ = day_start;
  int64_t next_id_ = 0;
  Rows last_;
};

TEST(ModelProperty, EachEqualsItsQueryFromScratchWhateverHasHappened) {
  std::map<std::string, int> patches;
  const uint64_t first = setting("CALVE_SEED", 0);
  for (uint64_t seed = first; seed < first + setting("CALVE_SEEDS", is_optimised ? 2 : 1); ++seed) {
    Workload workload(seed);
    for (int round = 0; round < (is_optimised ? 6 : 3); ++round) {
      for (const Model& model : workload.models) {
        SCOPED_TRACE(fmt::format("seed {}, round {}, {}", seed, round, model.options.name));
        if (workload.one_in(4)) workload.crash_in(model);
        const Refreshed refreshed = must(refresh(model, workload.lake.environment()));
        patches[model.options.name.name] += refreshed.way == Way::patched ? 1 : 0;
        ASSERT_EQ(workload.lake.rows(model), workload.lake.from_scratch(model));
      }
      do {
        workload.change_something();
      } while (!workload.one_in(3));
    }
  }
  if (!is_optimised) return;  // So few rounds need not patch every model.
  for (const auto& [name, count] : patches) EXPECT_EQ(count > 0, name != "top") << name;
}

}  // namespace
}  // namespace calve::models
