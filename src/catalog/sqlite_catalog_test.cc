#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <latch>
#include <thread>

#include "base/testing/support.h"
#include "catalog/pointer_catalog.h"
#include "catalog/sql_catalogs.h"
#include "catalog/sqlite_connection.h"
#include "iceberg/testing/tables.h"
#include "storage/testing/faulty_store.h"

namespace calve::catalog {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;
using storage::testing::FaultyStore;
using Rows = std::vector<SqlConnection::Row>;

const TableName shop_clicks{"shop", "clicks"};
const std::vector<iceberg::Field> id_column = {iceberg::testing::column("id", iceberg::TypeId::int64)};
const iceberg::TableChange change{.updates = {iceberg::SetProperties{{{"a", "1"}}}}};

class Sqlite : public ::testing::Test {
 protected:
  Result<std::unique_ptr<Catalog>> open() {
    return std::make_unique<PointerCatalog>(PointerCatalogOptions{"memory://lake"},
                                            CALVE_TRY(open_sqlite(options, creates)), store, clock, random);
  }
  std::unique_ptr<SqlConnection> connect() const {
    return must(connect_to_sqlite(options.database, true, 1s));
  }
  size_t count_files() { return must(store->list("memory://lake")).size(); }

  calve::testing::TemporaryFolder folder;
  SqliteOptions options{folder.path() / "catalog.db"};
  bool creates = true;
  std::shared_ptr<storage::ObjectStore> store = std::make_shared<storage::testing::MemoryStore>();
  ManualClock clock;
  SeededRandom random{1};
};

TEST_F(Sqlite, WritesTheStandardLayout) {
  const auto catalog = must(open());
  const Table first = must(catalog->create(shop_clicks, id_column, {}));
  const Table second = must(catalog->commit(shop_clicks, change));
  const auto connection = connect();
  EXPECT_EQ(must(connection->run("SELECT * FROM iceberg_tables")),
            (Rows{{"calve", "shop", "clicks", second.metadata_location, first.metadata_location, "TABLE"}}));
  EXPECT_EQ(must(connection->run("SELECT * FROM iceberg_namespace_properties")),
            (Rows{{"calve", "shop", "exists", "true"}}));
  EXPECT_EQ(must(connection->run("PRAGMA journal_mode")), Rows{{"wal"}});
  EXPECT_EQ(must(must(open())->load(shop_clicks)).metadata->properties, second.metadata->properties);
}

TEST_F(Sqlite, UsesJavasOlderLayoutAndIgnoresViewsAndOtherCatalogs) {
  const auto connection = connect();
  must(connection->run(
      "CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, "
      "previous_metadata_location, PRIMARY KEY (catalog_name, table_namespace, table_name))"));
  const auto catalog = must(open());
  must(catalog->create(shop_clicks, id_column, {}));
  must(catalog->commit(shop_clicks, change));

  must(connection->run("ALTER TABLE iceberg_tables ADD COLUMN iceberg_type"));
  must(connection->run(
      "INSERT INTO iceberg_tables VALUES ('calve', 'shop', 'v', 'x', NULL, 'VIEW'), ('other', "
      "'a', 'b', 'x', NULL, NULL)"));
  EXPECT_THAT(must(catalog->list()), ::testing::ElementsAre(shop_clicks));
  EXPECT_THAT(catalog->load({"shop", "v"}), FailsWith(ErrorKind::not_found, "shop.v"));
  EXPECT_THAT(catalog->drop({"shop", "v"}), FailsWith(ErrorKind::not_found, "shop.v"));
  EXPECT_THAT(catalog->create({"shop", "v"}, id_column, {}), FailsWith(ErrorKind::already_exists, "view"));
}

TEST_F(Sqlite, ManyCanCreateTheDatabaseAndTableAtOnce) {
  options.database = folder.path() / "new" / "catalog.db";
  options.busy_timeout = 60s;
  constexpr int count = 6;
  std::latch start(count);
  std::atomic<int> winners = 0;
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&] {
      start.arrive_and_wait();
      const auto created =
          open().and_then([](const auto& catalog) { return catalog->create(shop_clicks, id_column, {}); });
      if (created) return void(++winners);
      EXPECT_THAT(created, FailsWith(ErrorKind::already_exists, "shop.clicks"));
    });
  }
  threads.clear();
  EXPECT_EQ(winners, 1);
  EXPECT_EQ(count_files(), 1);
}

TEST_F(Sqlite, ALockedDatabaseIsUnavailableButReadable) {
  options.busy_timeout = 10ms;
  const auto catalog = must(open());
  must(catalog->create(shop_clicks, id_column, {}));
  const auto holder = connect();
  must(holder->run("BEGIN IMMEDIATE"));
  EXPECT_THAT(catalog->commit(shop_clicks, change), FailsWith(ErrorKind::unavailable, "locked"));
  EXPECT_EQ(count_files(), 1);
  EXPECT_TRUE(must(open())->load(shop_clicks));
  must(holder->run("ROLLBACK"));
  EXPECT_TRUE(catalog->commit(shop_clicks, change));
}

TEST_F(Sqlite, AFailedWriteLeavesTheOutcomeUnknownAndTheFileInPlace) {
  const auto catalog = must(open());
  must(catalog->create(shop_clicks, id_column, {}));
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit no_room{1, usual.rlim_max};
  const auto usual_handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &no_room);
  const auto committed = catalog->commit(shop_clicks, change);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::ignore = std::signal(SIGXFSZ, usual_handler);

  EXPECT_THAT(committed, FailsWith(ErrorKind::unknown_outcome, "I/O error"));
  EXPECT_EQ(count_files(), 2);
  EXPECT_TRUE(catalog->commit(shop_clicks, change));
}

TEST_F(Sqlite, ABadMetadataFileIsNeverTakenForAMissingTable) {
  const Table table = must(must(open())->create(shop_clicks, id_column, {}));
  must(store->put(table.metadata_location, "{", storage::Put::replace));
  EXPECT_THAT(must(open())->load(shop_clicks), FailsWith(ErrorKind::corrupt, table.metadata_location));
  must(store->remove(table.metadata_location));
  EXPECT_THAT(must(open())->load(shop_clicks), FailsWith(ErrorKind::corrupt, "which is missing"));
}

TEST_F(Sqlite, ALoadFollowsThePointerPastAPrunedFile) {
  const auto writer = must(open());
  must(writer->create(shop_clicks, id_column,
                      {{"write.metadata.delete-after-commit.enabled", "true"},
                       {"write.metadata.previous-versions-max", "1"}}));
  int commits_left = 2;
  store = std::make_shared<FaultyStore>(store, [&](FaultyStore::Call, const std::string&) -> Result<> {
    for (; commits_left > 0; --commits_left) must(writer->commit(shop_clicks, change));
    return {};
  });
  EXPECT_THAT(must(must(open())->load(shop_clicks)).metadata_location, ::testing::HasSubstr("/00002-"));
}

TEST_F(Sqlite, NeverCommitsToADeletedDatabase) {
  const auto catalog = must(open());
  must(catalog->create(shop_clicks, id_column, {}));
  std::filesystem::remove(options.database);
  EXPECT_THAT(catalog->commit(shop_clicks, change), FailsWith(ErrorKind::unavailable, "catalog.db"));
}

TEST_F(Sqlite, ADroppedTableIsBroughtBackOrPurgedButNeverBoth) {
  must(must(open())->create(shop_clicks, id_column, {}));
  const auto directory = must(open_sqlite(options, false));
  const auto drop = [&] {
    must(directory->drop(shop_clicks, clock.now(), /*is_to_be_purged=*/true));
    return must(directory->dropped_tables()).at(0);
  };
  const DroppedTable first = drop();
  must(directory->restore(first, shop_clicks));
  EXPECT_THAT(directory->begin_purge(first), FailsWith(ErrorKind::not_found, "brought back"));

  const DroppedTable second = drop();
  must(directory->begin_purge(second));
  EXPECT_THAT(directory->restore(second, shop_clicks), FailsWith(ErrorKind::not_found, "given up"));
  // A purge that was cut short is taken up again.
  const DroppedTable unfinished = must(directory->dropped_tables()).at(0);
  EXPECT_TRUE(unfinished.is_to_be_purged && unfinished.is_being_purged);
  must(directory->begin_purge(unfinished));
  must(directory->forget(unfinished));
  EXPECT_THAT(must(directory->dropped_tables()), ::testing::IsEmpty());
}

TEST_F(Sqlite, SaysWhenThereIsNoCatalog) {
  creates = false;
  EXPECT_THAT(open(), FailsWith(ErrorKind::not_found, "no catalog"));
  EXPECT_TRUE(is_empty(folder.path()));
  std::ofstream(options.database) << std::string(1000, 'x');
  EXPECT_THAT(open(), FailsWith(ErrorKind::corrupt, "not a database"));
}

}  // namespace
}  // namespace calve::catalog
