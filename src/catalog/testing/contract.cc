#include "catalog/testing/contract.h"

#include <thread>

#include "iceberg/snapshot_builder.h"
#include "iceberg/testing/tables.h"

namespace calve::catalog::testing {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;
using iceberg::TableChange;
using iceberg::TypeId;
using iceberg::testing::column;

std::vector<iceberg::Field> some_fields() {
  return {column("s", iceberg::struct_of({column("x", TypeId::int32)})),
          column("l", iceberg::list_of({TypeId::string})), column("id", TypeId::int64)};
}

TableChange set(const std::string& key) { return {.updates = {iceberg::SetProperties{{{key, "1"}}}}}; }

// As the committer makes it: a snapshot and a property, provided that main has not moved.
Result<TableChange> append_to(const Table& table, const std::string& key) {
  const iceberg::TableMetadata& base = *table.metadata;
  const iceberg::Snapshot snapshot =
      CALVE_TRY(iceberg::SnapshotBuilder({}, system_clock(), system_random()).build(base, *table.store));
  TableChange change = set(key);
  change.requirements = {iceberg::AssertTableUuid{base.uuid},
                         iceberg::AssertRefSnapshotId{"main", snapshot.parent_id}};
  change.updates.insert(change.updates.end(),
                        {iceberg::AddSnapshot{snapshot}, iceberg::SetSnapshotRef{"main", {snapshot.id}}});
  return change;
}

}  // namespace

const bool has_catalog_contract = true;

CatalogContract::CatalogContract()
    : connect(GetParam()(folder.path())),
      catalog(connect()),
      name{fmt::format("n{:x}", system_random().next()), "clicks"} {}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(CatalogContract);

TEST_P(CatalogContract, RefusesANameThatIsTaken) {
  must(catalog->create(name, some_fields(), {}));
  EXPECT_THAT(connect()->create(name, some_fields(), {}),
              FailsWith(ErrorKind::already_exists, format_as(name)));
}

TEST_P(CatalogContract, CreatesListsAndDrops) {
  EXPECT_THAT(catalog->load(name), FailsWith(ErrorKind::not_found, format_as(name)));
  const Table table = must(catalog->create(name, some_fields(), {{"team", "shop"}}));
  EXPECT_EQ(table.metadata->properties.at("team"), "shop");
  EXPECT_EQ(table.metadata->format_version, 2);
  EXPECT_NE(table.metadata->schema().find("l.element"), nullptr);
  EXPECT_EQ(must(connect()->load(name)).metadata->schema(), table.metadata->schema());

  const TableName other{name.space, "views"};
  must(catalog->create(other, some_fields(), {}));
  EXPECT_THAT(must(catalog->list()), ::testing::IsSupersetOf({name, other}));
  must(connect()->drop(name));
  EXPECT_FALSE(std::ranges::contains(must(catalog->list()), name));
  EXPECT_THAT(catalog->load(name), FailsWith(ErrorKind::not_found, format_as(name)));
  EXPECT_THAT(catalog->drop(name), FailsWith(ErrorKind::not_found, format_as(name)));
  EXPECT_THAT(catalog->commit(name, set("a")), FailsWith(ErrorKind::not_found, format_as(name)));
}

TEST_P(CatalogContract, RefusesANameThatIsNoSafePath) {
  EXPECT_THAT(catalog->create({"..", "x"}, some_fields(), {}),
              FailsWith(ErrorKind::invalid, "not a table name"));
  EXPECT_THAT(catalog->create({"a", "b.c"}, some_fields(), {}), FailsWith(ErrorKind::invalid, "dot"));
}

TEST_P(CatalogContract, ASnapshotAndItsPropertiesLandTogetherOrNotAtAll) {
  const Table empty = must(catalog->create(name, some_fields(), {}));
  const TableChange late = must(append_to(empty, "late"));
  const Table first = must(connect()->commit(name, must(append_to(empty, "first"))));
  EXPECT_THAT(catalog->commit(name, late), FailsWith(ErrorKind::conflict, ""));
  const Table loaded = must(catalog->load(name));
  EXPECT_EQ(loaded.metadata_location, first.metadata_location);
  EXPECT_NE(loaded.metadata_location, empty.metadata_location);
  EXPECT_TRUE(loaded.metadata->properties.contains("first"));
  EXPECT_FALSE(loaded.metadata->properties.contains("late"));
  EXPECT_EQ(loaded.metadata->last_sequence_number, 1);
  EXPECT_TRUE(iceberg::read_manifest_list(*loaded.store, *loaded.metadata->current_snapshot()));
}

TEST_P(CatalogContract, TellsATableFromItsSuccessor) {
  const TableChange change = must(append_to(must(catalog->create(name, some_fields(), {})), "old"));
  const auto other = connect();
  must(other->drop(name));
  must(other->create(name, some_fields(), {}));
  EXPECT_THAT(catalog->commit(name, change), FailsWith(ErrorKind::conflict, ""));
  EXPECT_EQ(must(catalog->load(name)).metadata->current_snapshot(), nullptr);
}

TEST_P(CatalogContract, OneOfTwoSchemaChangesWins) {
  const Table table = must(catalog->create(name, some_fields(), {}));
  const auto adding = [&](const char* added) {
    std::vector<iceberg::Field> fields = table.metadata->schema().fields;
    fields.push_back(column(added, TypeId::timestamptz));
    return must(iceberg::evolve(*table.metadata, fields,
                                std::vector{iceberg::PartitionTerm{added, {iceberg::Transform::Kind::day}}}));
  };
  const Table evolved = must(catalog->commit(name, adding("a")));
  EXPECT_EQ(evolved.metadata->spec().fields.at(0).source_id, evolved.metadata->schema().find("a")->id);
  EXPECT_THAT(catalog->commit(name, adding("b")), FailsWith(ErrorKind::conflict, ""));
}

TEST_P(CatalogContract, TakesWhatMaintenanceChanges) {
  Table table = must(catalog->create(name, some_fields(), {}));
  for (const char* key : {"a", "b", "c"}) table = must(catalog->commit(name, must(append_to(table, key))));
  const auto line = table.metadata->ancestry(table.metadata->current_snapshot()->id);
  const iceberg::SortField by_id{table.metadata->schema().find("id")->id,
                                 {iceberg::Transform::Kind::identity}};
  must(catalog->commit(
      name, {.updates = {iceberg::SetSnapshotRef{"kept", {.snapshot_id = line[1]->id, .is_branch = false}},
                         iceberg::RemoveSnapshots{{line[2]->id}}, iceberg::RemoveProperties{{"a"}},
                         iceberg::AddSortOrder{{.fields = {by_id}}},
                         iceberg::SetDefaultSortOrder{iceberg::last_added}}}));
  const Table loaded = must(connect()->load(name));
  EXPECT_EQ(loaded.metadata->snapshots.size(), 2);
  EXPECT_FALSE(loaded.metadata->refs.at("kept").is_branch);
  EXPECT_FALSE(loaded.metadata->properties.contains("a"));
  EXPECT_EQ(loaded.metadata->sort_order().fields, std::vector{by_id});
}

TEST_P(CatalogContract, RacingCommitsLoseNothing) {
  constexpr int writer_count = 3;
  constexpr int commits_each = 5;
  must(catalog->create(name, some_fields(), {}));
  std::vector<std::jthread> writers;
  writers.reserve(writer_count);
  for (int writer = 0; writer < writer_count; ++writer) {
    writers.emplace_back([&, writer, own = connect()] {
      for (int done = 0, tries = 0; done < commits_each; ++tries) {
        const Result<Table> committed =
            own->load(name)
                .and_then([&](const Table& base) {
                  return append_to(base, fmt::format("key-{}-{}", writer, done));
                })
                .and_then([&](const TableChange& change) { return own->commit(name, change); });
        ASSERT_TRUE(committed || (committed.error().kind == ErrorKind::conflict && tries < 1000))
            << committed.error().message;
        if (committed) ++done;
      }
    });
  }
  writers.clear();
  const Table table = must(catalog->load(name));
  EXPECT_EQ(table.metadata->ancestry(table.metadata->current_snapshot()->id).size(),
            writer_count * commits_each);
  EXPECT_EQ(std::ranges::count_if(table.metadata->properties,
                                  [](const auto& property) { return property.first.starts_with("key-"); }),
            writer_count * commits_each);
}

}  // namespace calve::catalog::testing
