#include "service/pushing.h"

#include "base/testing/support.h"
#include "files/byte_stream.h"
#include "maintain/keeper.h"
#include "push/lander.h"
#include "push/testing/requests.h"
#include "table/provenance.h"
#include "table/testing/rows.h"

namespace calve::service {
namespace {

using calve::testing::must;

// The table changes at some stage of a load that has been aimed at it.
class OvertakenLoad : public ::testing::TestWithParam<push::LoadRequest::Stage> {
 protected:
  OvertakenLoad() { must(load(plain, target, LoadMode::append)); }

  [[nodiscard]] Config config_with(std::string_view tables) const {
    return must(parse_config(fmt::format("warehouse: lake\n{}", tables), folder.path() / "calve.yaml"));
  }

  Result<push::Loaded> load(const Config& config, const catalog::TableName& name, LoadMode mode,
                            std::function<void()> meanwhile = {}) const {
    push::LoadRequest request{
        .inputs = {{"people.csv", [] { return files::object_in_memory("id,email\n1,a@example.com\n"); }}}};
    request.on_progress = [&](push::LoadRequest::Stage stage, double) {
      if (meanwhile && stage == GetParam()) std::exchange(meanwhile, {})();
      return Result<>();
    };
    CALVE_TRY(aim_load(request, config, warehouse, name, mode, {}));
    return push::load(std::move(request), warehouse.services());
  }
  [[nodiscard]] catalog::Table stored() const { return must(warehouse.catalog().load(target)); }

  const catalog::TableName target{"shop", "people"};
  calve::testing::TemporaryFolder folder;
  const Config plain = config_with("");
  const Warehouse warehouse = must(Warehouse::open(plain, Warehouse::IfMissing::create));
};

TEST_P(OvertakenLoad, DoesNotPassANewMask) {
  const Config masked = config_with("tables: {shop.people: {mask: {email: redact}}}");
  EXPECT_THAT(load(plain, target, LoadMode::append, [&] { must(load(masked, target, LoadMode::append)); }),
              calve::testing::FailsWith(ErrorKind::invalid, "it has a mask"));
  EXPECT_EQ(table::testing::read_rows(stored()).size(), 2);
  EXPECT_EQ(must(table::read_provenance(stored().metadata->properties)).masks.size(), 1);
}

TEST_P(OvertakenLoad, DoesNotReplaceTheRowsOfATableThatHasTakenTheName) {
  const catalog::TableName other{"shop", "other"};
  for (int loads = 0; loads < 2; ++loads) must(load(plain, other, LoadMode::append));
  const auto swap = [&] {
    must(warehouse.directory()->rename(target, {"shop", "old"}, catalog::EntryKind::table));
    must(warehouse.directory()->rename(other, target, catalog::EntryKind::table));
  };
  EXPECT_THAT(load(plain, target, LoadMode::replace, swap),
              calve::testing::FailsWith(ErrorKind::needs_decision, ""));
  EXPECT_EQ(table::testing::read_rows(stored()).size(), 2);
}

TEST_P(OvertakenLoad, DoesNotAppendToATableThatHasGotAKey) {
  const catalog::TableName fresh{"shop", "fresh"};
  const Config keyed = config_with("tables: {shop.fresh: {mode: upsert, key: [id]}}");
  const auto give_key = [&] { must(load(keyed, fresh, LoadMode::upsert)); };
  EXPECT_THAT(load(plain, fresh, LoadMode::append, give_key),
              calve::testing::FailsWith(ErrorKind::invalid, "its rows were written with"));
  EXPECT_EQ(table::testing::read_rows(must(warehouse.catalog().load(fresh))).size(), 1);
}

using OvertakenRequest = OvertakenLoad;

TEST_F(OvertakenRequest, DoesNotPassANewMask) {
  const Config masked = config_with("tables: {shop.people: {mask: {email: redact}}}");
  int looks = 0;
  const auto options_for = [&](const catalog::TableName& name, const iceberg::TableMetadata* table) {
    if (++looks == 2) must(load(masked, target, LoadMode::append));  // The first only opens the table.
    return pushed_options(plain, name, table);
  };
  push::Request request = push::testing::request_of("", {R"({"id":2,"email":"b@example.com","more":1})"});
  push::Lander(target, options_for, warehouse.services(), {}, 4_KiB).land(std::array{&request});
  EXPECT_THAT(request.answer.value(), calve::testing::FailsWith(ErrorKind::needs_decision, "it has a mask"));
  EXPECT_EQ(table::testing::read_rows(stored()).size(), 2);
  EXPECT_EQ(must(table::read_provenance(stored().metadata->properties)).masks.size(), 1);
}

using PushedTable = OvertakenLoad;

TEST_F(PushedTable, PassesItsUpkeepToNoTableThatTakesItsName) {
  const auto upkeep =
      must(find_pushed_tables(config_with("defaults: {maintenance: {delete: true}}"), warehouse, {}));
  const auto is_changed_by_upkeep = [&] {
    const std::string before = stored().metadata_location;
    maintain::Keeper(upkeep.at(0), maintain::Request{}, warehouse.environment(16_MiB), [](auto&&...) {
    }).run();
    return stored().metadata_location != before;
  };
  EXPECT_TRUE(is_changed_by_upkeep());
  must(warehouse.directory()->rename(target, {"shop", "old"}, catalog::EntryKind::table));
  must(warehouse.catalog().create(target, {{.name = "id", .type = {iceberg::TypeId::int64}}}, {}));
  EXPECT_FALSE(is_changed_by_upkeep());
}

INSTANTIATE_TEST_SUITE_P(Stages, OvertakenLoad,
                         ::testing::Values(push::LoadRequest::Stage::checking,
                                           push::LoadRequest::Stage::writing));

}  // namespace
}  // namespace calve::service
