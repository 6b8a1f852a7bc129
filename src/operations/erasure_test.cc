#include "operations/erasure.h"

#include <nlohmann/json.hpp>

#include "base/testing/support.h"
#include "ingest/testing/simulation.h"
#include "sql/sandbox.h"

namespace calve::operations {
namespace {

TEST(Erasure, RemembersALatecomerBeforeItsRowGoes) {
  using calve::testing::must;
  using ingest::testing::CommitFate;
  const catalog::TableName named{"lake", "named"};
  const catalog::TableName other{"lake", "other"};
  ingest::testing::Simulation world(1);
  world.kafka.create_topic("t", 1);
  world.tables = {{.name = named, .topics = {"t"}, .freshness = 1s},
                  {.name = other, .topics = {"t"}, .freshness = 1s}};
  world.start_alone();
  const auto send = [&](const char* record) {
    world.kafka.produce({"t", 0}, record);
    EXPECT_TRUE(world.run_until([&] { return world.is_caught_up(); }));
  };
  send(R"({"who":2})");
  auto& command = world.start();
  const auto erase = [&] {
    return Erasure(must(ErasureScope::of(world.catalog(), std::array{named})),
                   must(Condition::parse("who = 1", std::make_shared<sql::Sandbox>())), command.services(),
                   16_MiB)
        .carry_out();
  };

  // The record comes once the erasure has looked, and the store fails once its first row has gone.
  bool has_come = false;
  world.on_commit = [&](auto& process, const catalog::TableName& table, auto&&) {
    if (&process != &command || table != other || std::exchange(has_come, true)) return CommitFate::applied;
    send(R"({"who":1})");
    world.on_store_call = [&](auto&&...) {
      return world.rows(named).size() == 1 ? fail(ErrorKind::unavailable, "it is down") : Result<>();
    };
    return CommitFate::applied;
  };
  ASSERT_FALSE(erase());
  ASSERT_EQ(world.rows(other).size(), 2);
  world.on_store_call = nullptr;
  must(erase());
  EXPECT_EQ(world.rows(other).size(), 1);
}

// As a catalog does that refuses a client the listing of a namespace.
class Unlisting final : public catalog::Catalog {
 public:
  explicit Unlisting(catalog::Catalog& real) : real_(real) {}

  Result<catalog::Table> load(const catalog::TableName& name) override { return real_.load(name); }
  Result<catalog::Table> create(const catalog::TableName& name, const std::vector<iceberg::Field>& fields,
                                const iceberg::Properties& properties) override {
    return real_.create(name, fields, properties);
  }
  Result<catalog::Table> commit(const catalog::TableName& name, const iceberg::TableChange& change) override {
    return real_.commit(name, change);
  }
  Result<> drop(const catalog::TableName& name) override { return real_.drop(name); }
  Result<std::vector<catalog::TableName>> list() override { return {}; }

 private:
  catalog::Catalog& real_;
};

TEST(Erasure, ReachesATableThatIsNotListedAndSaysWhatItCannotSee) {
  const catalog::TableName named{"lake", "named"};
  ingest::testing::Simulation world(1);
  calve::testing::must(world.catalog().create(named, {{.name = "id", .type = {iceberg::TypeId::int64}}}, {}));
  Unlisting unlisting(world.catalog());
  const ErasureScope scope = calve::testing::must(ErasureScope::of(unlisting, std::array{named, named}));
  EXPECT_EQ(scope.targets.size(), 1);
  EXPECT_THAT(scope.leftovers, ::testing::ElementsAre(::testing::HasSubstr("does not list")));
}

}  // namespace
}  // namespace calve::operations
