#include "base/testing/pace.h"
#include "delta/pin.h"
#include "delta/publisher.h"
#include "delta/testing/reader.h"
#include "maintain/testing/kept_table.h"

namespace calve::maintain::testing {
namespace {

class PublishedUpkeep : public KeptTable {
 protected:
  PublishedUpkeep() {
    settings = {.history = 0s, .tags_kept = 0s, .grace = 0s, .orphan_age = 1h, .publishes_delta = true};
  }

  std::unique_ptr<delta::Publisher> new_publisher() {
    return std::make_unique<delta::Publisher>(
        *lake.catalog, options.name, [this](const auto&) { return retention; }, lake.clock, lake.random);
  }
  void publish() { must(new_publisher()->run(delta::Publisher::Pace::final)); }
  [[nodiscard]] std::map<int64_t, Ids> ids_by_version() const {
    std::map<int64_t, Ids> found;
    for (const auto& [version, read] : delta::testing::read_versions(load()))
      found[version] = delta::testing::read_ids(load(), read.state);
    return found;
  }
  [[nodiscard]] size_t stored_data_files() const { return objects(metadata().location + "/data").size(); }

  delta::Retention retention{0s, 1h, 1000};
};

TEST_F(PublishedUpkeep, SparesFilesForAsLongAsAVersionHasThem) {
  append({1});
  publish();
  append({2});
  for (int round = 0; round < 2; ++round) {
    maintain();
    publish();
  }
  maintain();
  EXPECT_EQ(ids_by_version().at(1), Ids({1, 2}));
  EXPECT_EQ(stored_data_files(), 3);

  lake.clock.sleep(2h);
  publish();
  maintain();
  EXPECT_EQ(stored_data_files(), 1);
  EXPECT_EQ(ids_by_version().rbegin()->second, Ids({1, 2}));
}

TEST_F(PublishedUpkeep, ExpiresNoSnapshotThatIsYetToBePublished) {
  append({0});
  publish();
  for (const int64_t id : range(1, 4)) append({id});
  maintain();
  publish();
  for (const int64_t version : range(0, 4)) EXPECT_EQ(ids_by_version().at(version), range(0, version + 1));
}

TEST_F(PublishedUpkeep, KeepsAnAbandonedLogWholeUntilItIsDeleted) {
  append({1});
  publish();
  settings.publishes_delta = false;
  append({2});
  lake.clock.sleep(48h);
  maintain();
  EXPECT_EQ(ids_by_version().at(0), Ids{1});

  for (const std::string& file : objects(delta::log_folder(metadata()))) must(lake.store->remove(file));
  maintain();
  EXPECT_EQ(delta::pinned_snapshot(metadata()), nullptr);
  expect_tidy();
}

TEST_F(PublishedUpkeep, DeletesNothingWhileTheLogIsDamaged) {
  append({1});
  publish();
  append({2});
  publish();
  must(lake.store->remove(*objects(delta::log_folder(metadata())).begin()));
  const Result<> failure = failure_of_maintenance();
  ASSERT_THAT(failure, FailsWith(ErrorKind::needs_decision, "the Delta log is damaged"));
  EXPECT_TRUE(failure.error().message.ends_with("_delta_log")) << failure.error().message;
  EXPECT_EQ(stored_data_files(), 3);
}

TEST_F(PublishedUpkeep, RemovesAVectorFileThatNoVersionHas) {
  append({1, 2});
  engine.delete_rows([](const auto& row) { return row["id"] == 1; });
  publish();
  const std::string stray = fmt::format("{}/deletion_vector_{}.bin", metadata().location, lake.random.uuid());
  must(lake.store->write(stray, "\1"));
  lake.clock.sleep(2h);
  maintain();
  EXPECT_FALSE(exists(stray));
  EXPECT_EQ(ids_by_version().at(0), Ids{2});
}

// Publishers that crash, meet outages and freeze in any call, beside a writer and maintenance with no grace
// period.
class DeltaStorm : public PublishedUpkeep {
 public:
  explicit DeltaStorm(uint64_t seed) : dice_(seed) {
    retention = {0s, 20s, 5};
    if (dice_.one_in(2)) engine.change({.updates = {iceberg::UpgradeFormatVersion{3}}});
    set_properties({{"delta.checkpointInterval", "3"}});
    lake.fault = [this](auto, const std::string& location) { return disturb(location); };
  }

  void TestBody() override {
    for (int turn = 0; turn < (calve::testing::is_optimised ? 40 : 15) && !HasFailure(); ++turn) {
      act();
      if (turn % 5 == 0) check_versions();
    }
    publish();
    check_versions();
    EXPECT_EQ(ids_by_version().rbegin()->second, ids());
  }

 private:
  void act() {
    const int64_t some_id = static_cast<int64_t>(dice_.below(next_id_ + 1));
    const auto is_doomed = [&](const auto& row) {
      return row["id"].template get<int64_t>() % 5 == some_id % 5;
    };
    const iceberg::TableMetadata table = metadata();
    switch (dice_.below(10)) {
      case 0:
      case 1: append(range(next_id_, next_id_ + 4)), next_id_ += 4; break;
      case 2: engine.delete_rows(is_doomed); break;
      case 3: engine.commit({.added = engine.equality_deletes("id", some_id)}); break;
      case 4: maintain(); break;
      case 5:
        if (!table.snapshots.empty() && dice_.one_in(3))
          engine.roll_back(table.snapshots[dice_.below(table.snapshots.size())]->id);
        lake.clock.sleep(10s);
        break;
      default: run_a_publisher();
    }
    for (const auto& snapshot : metadata().snapshots) note_rows(*snapshot);
  }

  void note_rows(const iceberg::Snapshot& snapshot) {
    if (rows_.contains(snapshot.id)) return;
    Ids& found = rows_[snapshot.id] =
        ids_as_read(must(table::Version::named(load(), fmt::to_string(snapshot.id))));
    std::ranges::sort(found);
  }

  void run_a_publisher() {
    // One that is frozen has left its place.
    std::unique_ptr<delta::Publisher>& place = publishers_[dice_.below(publishers_.size())];
    std::unique_ptr<delta::Publisher> publisher =
        place && !dice_.one_in(6) ? std::move(place) : new_publisher();
    const auto outer = std::exchange(trouble_, dice_.below(3));
    const Result<delta::Publisher::Round> round =
        publisher->run(dice_.one_in(2) ? delta::Publisher::Pace::final : delta::Publisher::Pace::steady);
    trouble_ = outer;
    EXPECT_TRUE(round || round.error().is_transient()) << round.error().message;
    place = std::move(publisher);
  }

  Result<> disturb(const std::string& location) {
    if (trouble_ == 0 || location.ends_with(".metadata.json") || !dice_.one_in(15)) return {};
    if (trouble_ == 1 || is_frozen_) return fail(ErrorKind::unavailable, "the store is down");
    const auto outer = std::exchange(trouble_, 0);
    is_frozen_ = true;
    for (uint64_t turns = dice_.below(12); turns > 0; --turns) act();
    is_frozen_ = false;
    trouble_ = outer;
    return {};
  }

  // From the head back, as far as each version is the next one's parent. What a frozen publisher has put
  // where versions were swept is no part of the log.
  void check_versions() const {
    const auto versions = delta::testing::read_versions(load());
    const delta::testing::ReadVersion* later = nullptr;
    Ids later_ids;
    for (const auto& [version, read] : versions | std::views::reverse) {
      const delta::Origin& origin = read.entry.info.origin.value();
      if (later != nullptr && later->entry.info.origin.value().parent_id != origin.id) break;
      const Ids found = delta::testing::read_ids(load(), read.state);
      EXPECT_EQ(found, origin.snapshot_id ? rows_.at(*origin.snapshot_id) : Ids()) << "version " << version;
      EXPECT_TRUE(later == nullptr || later->entry.changes_data || found == later_ids)
          << "version " << version;
      later = &read;
      later_ids = found;
    }
  }

  SeededRandom dice_;
  int64_t next_id_ = 0;
  std::map<iceberg::SnapshotId, Ids> rows_;
  std::array<std::unique_ptr<delta::Publisher>, 3> publishers_;
  uint64_t trouble_ = 0;  // For the publisher that is running: none, outages or a freeze.
  bool is_frozen_ = false;
};

TEST(Simulation, EveryDeltaVersionHasTheRowsOfItsSnapshot) {
  const uint64_t first = calve::testing::setting("CALVE_SEED", 0);
  for (uint64_t seed = first; seed < first + calve::testing::setting("CALVE_SEEDS", 1) && !HasFailure();
       ++seed) {
    SCOPED_TRACE(fmt::format("CALVE_SEED={}", seed));
    EXPECT_NO_THROW(DeltaStorm(seed).TestBody());
  }
}

}  // namespace
}  // namespace calve::maintain::testing
