#include <nlohmann/json.hpp>

#include "avro/compression.h"
#include "base/testing/support.h"
#include "iceberg/metadata_json.h"
#include "iceberg/testing/tables.h"

namespace calve::iceberg {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;
using calve::testing::public_data;
using calve::testing::read_file;
using Json = nlohmann::json;
using testing::column;
using testing::ScratchTable;

constexpr std::string_view foreign_table = R"({
  "format-version": 2, "table-uuid": "u", "location": "memory://lake/t/", "last-sequence-number": 2,
  "last-updated-ms": 2000, "last-column-id": 2, "current-schema-id": 0, "vendor": {"a": [1.5, null]},
  "schemas": [{"type": "struct", "schema-id": 0, "vendor": 1, "identifier-field-ids": [1], "fields": [
    {"id": 1, "name": "id", "required": true, "type": "long", "vendor": {"pii": true}},
    {"id": 2, "name": "rank", "required": false, "type": "int"}]}],
  "default-spec-id": 1, "last-partition-id": 1000, "partition-specs": [
    {"spec-id": 0, "fields": [{"name": "z", "transform": "zorder[2]", "source-id": 1, "field-id": 1000, "vendor": 2}]},
    {"spec-id": 1, "fields": []}],
  "default-sort-order-id": 1, "sort-orders": [{"order-id": 1, "fields": [
    {"transform": "identity", "source-id": 2, "direction": "desc", "null-order": "nulls-last"}]}],
  "current-snapshot-id": 12, "refs": {
    "main": {"snapshot-id": 12, "type": "branch", "min-snapshots-to-keep": 3},
    "audit": {"snapshot-id": 11, "type": "tag", "max-ref-age-ms": 5}},
  "snapshots": [
    {"snapshot-id": 11, "sequence-number": 1, "timestamp-ms": 1000, "manifest-list": "a", "vendor": "x"},
    {"snapshot-id": 12, "parent-snapshot-id": 11, "sequence-number": 2, "timestamp-ms": 2000, "manifest-list": "b"}],
  "statistics": [{"snapshot-id": 11, "statistics-path": "s"}],
  "partition-statistics": [{"snapshot-id": 12, "statistics-path": "p"}],
  "snapshot-log": [{"snapshot-id": 11, "timestamp-ms": 1000}, {"snapshot-id": 12, "timestamp-ms": 2000}],
  "metadata-log": [{"metadata-file": "m", "timestamp-ms": 1000}]
})";

TEST(Metadata, KeepsWhatOtherEnginesWrote) {
  ScratchTable table;
  table.metadata = must(parse_table_metadata(foreign_table));
  std::vector<Field> fields = table.metadata.schema().fields;
  fields[0].other_members.clear();
  fields.push_back(column("note", TypeId::string));
  table.change(must(evolve(table.metadata, fields, std::nullopt)));

  const Json before = Json::parse(foreign_table);
  const Json after = Json::parse(to_json(table.metadata));
  for (const char* key :
       {"vendor", "partition-specs", "sort-orders", "default-sort-order-id", "refs", "snapshots",
        "statistics", "partition-statistics", "snapshot-log", "metadata-log"}) {
    EXPECT_EQ(after.at(key), before.at(key)) << key;
  }
  EXPECT_EQ(after["schemas"][0], before["schemas"][0]);
  EXPECT_EQ(after["schemas"][1]["fields"][0], before["schemas"][0]["fields"][0]);
  EXPECT_EQ(after["schemas"][1]["identifier-field-ids"], Json::array({1}));
}

TEST(Metadata, KeepsTheColumnsThatOtherEnginesRelyOn) {
  const TableMetadata metadata = must(parse_table_metadata(foreign_table));
  const auto& fields = metadata.schema().fields;
  EXPECT_THAT(evolve(metadata, {fields[0]}, std::nullopt), FailsWith(ErrorKind::invalid, "sorted by"));
  EXPECT_THAT(evolve(metadata, {fields[1]}, std::nullopt), FailsWith(ErrorKind::invalid, "identifies"));
}

TEST(Metadata, RemovingASnapshotTakesItsStatisticsButNeverARef) {
  const TableMetadata base = must(parse_table_metadata(foreign_table));
  const RemoveSnapshots removal{{SnapshotId{11}}};
  EXPECT_THAT(iceberg::apply(base, {.updates = {removal}}, {}), FailsWith(ErrorKind::conflict, "audit"));
  const TableMetadata metadata =
      must(iceberg::apply(base, {.updates = {RemoveSnapshotRef{"audit"}, removal}}, {}));
  EXPECT_FALSE(metadata.refs.contains("audit"));
  EXPECT_TRUE(metadata.statistics.empty());
  EXPECT_EQ(metadata.partition_statistics.size(), 1);
  EXPECT_EQ(metadata.ancestry(SnapshotId{12}).size(), 1);
}

TEST(Metadata, TimeTravelsButNeverIntoAGap) {
  ScratchTable table;
  std::vector<Snapshot> snapshots;
  for (int i = 0; i < 3; ++i) {
    snapshots.push_back(table.commit({}));
    table.clock.sleep(1s);
  }
  EXPECT_EQ(table.metadata.snapshot_as_of(snapshots[0].timestamp - 1us), nullptr);
  EXPECT_EQ(table.metadata.snapshot_as_of(snapshots[1].timestamp + 500ms)->id, snapshots[1].id);
  EXPECT_EQ(table.metadata.ancestry(snapshots[2].id).back()->id, snapshots[0].id);
  table.change({.updates = {RemoveSnapshots{{snapshots[1].id}}}});
  EXPECT_EQ(table.metadata.snapshot_as_of(snapshots[1].timestamp + 500ms), nullptr);

  table.change({.updates = {SetSnapshotRef{"main", {.snapshot_id = snapshots[0].id}}}});
  EXPECT_EQ(table.metadata.snapshot_as_of(table.clock.now() - 1ms)->id, snapshots[2].id);
  EXPECT_EQ(table.metadata.snapshot_as_of(table.clock.now())->id, snapshots[0].id);
}

TEST(Metadata, TimesNeverGoBackWhenTheClockDoes) {
  ScratchTable table;
  const Snapshot first = table.commit({});
  table.clock.sleep(-1h);
  EXPECT_EQ(table.commit({}).timestamp, first.timestamp);
  table.publish(
      {.id = SnapshotId{5}, .sequence_number = 3, .timestamp = table.clock.now(), .manifest_list = "x"});
  EXPECT_EQ(table.metadata.snapshot_log.back().timestamp, first.timestamp);
  EXPECT_EQ(table.metadata.last_updated, first.timestamp);
}

TEST(Metadata, RefusesEachUnmetRequirement) {
  const TableMetadata metadata = must(parse_table_metadata(foreign_table));
  for (const Requirement& requirement : std::vector<Requirement>{
           AssertTableUuid{"other"}, AssertRefSnapshotId{"main", std::nullopt},
           AssertRefSnapshotId{"main", SnapshotId{11}}, AssertRefSnapshotId{"gone", SnapshotId{11}},
           AssertLastAssignedFieldId{FieldId{1}}, AssertCurrentSchemaId{1},
           AssertLastAssignedPartitionId{FieldId{999}}, AssertDefaultSpecId{0}}) {
    EXPECT_THAT(iceberg::apply(metadata, {.requirements = {requirement}}, {}),
                FailsWith(ErrorKind::conflict, "Requirement failed"));
  }
  EXPECT_THAT(
      iceberg::apply(metadata, {.updates = {AddSnapshot{{.id = SnapshotId{13}, .sequence_number = 2}}}}, {}),
      FailsWith(ErrorKind::conflict, "sequence number 2"));
}

TEST(Metadata, SharesUnchangedHistoryWithAnEarlierVersion) {
  ScratchTable table;
  table.commit({});
  const TableMetadata earlier = table.metadata;
  table.commit({});
  const std::string text = to_json(table.metadata);
  const TableMetadata later =
      must(parse_table_metadata(must(avro::compress(avro::Codec::gzip, text)), &earlier));
  EXPECT_EQ(later.snapshots[0], earlier.snapshots[0]);
  EXPECT_EQ(later.schemas[0], earlier.schemas[0]);
  EXPECT_EQ(later.current_snapshot()->summary, table.metadata.current_snapshot()->summary);
  EXPECT_EQ(to_json(later), text);
}

TEST(Metadata, SurvivesDamage) {
  SeededRandom random(3);
  const std::string_view replacements = "{}[]\",:-0 9xn\\";
  for (int i = 0; i < 300; ++i) {
    std::string text(foreign_table);
    EXPECT_THAT(parse_table_metadata(text.substr(0, random.below(text.size()))),
                FailsWith(ErrorKind::corrupt, ""));
    text[random.below(text.size())] = replacements[random.below(replacements.size())];
    // What is accepted must be fit to write back.
    if (const auto metadata = parse_table_metadata(text)) {
      EXPECT_TRUE(Json::accept(to_json(*metadata))) << text;
    }
  }
  const std::string deep = R"({"deep":)" + std::string(50'000, '[') + std::string(50'000, ']') + ",";
  EXPECT_THAT(parse_table_metadata(deep + std::string(foreign_table.substr(1))),
              FailsWith(ErrorKind::corrupt, "nests"));
}

class ApacheMetadata : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!exists(public_data("iceberg"))) {
      GTEST_SKIP() << "needs Apache Iceberg's test files in " << public_data("iceberg");
    }
  }
  static Result<TableMetadata> load(const std::string& name) {
    return parse_table_metadata(read_file(public_data("iceberg/TableMetadata" + name + ".json")));
  }
};

TEST_F(ApacheMetadata, ValidFilesLoad) {
  const TableMetadata metadata = must(load("V2Valid"));
  EXPECT_EQ(metadata.schema().find("y")->doc, "comment");
  EXPECT_EQ(metadata.current_snapshot()->manifest_list, "s3://a/b/2.avro");
  EXPECT_EQ(must(load("V2ValidMinimal")).current_snapshot(), nullptr);
  EXPECT_EQ(must(load("StatisticsFiles")).statistics.size(), 1);

  EXPECT_EQ(must(load("PartitionStatisticsFiles")).partition_statistics.size(), 1);
}

TEST_F(ApacheMetadata, Version1IsReadButNotWritten) {
  const TableMetadata metadata = must(load("V1Valid"));
  EXPECT_EQ(metadata.spec().fields[0].id, FieldId{1000});
  EXPECT_THAT(iceberg::apply(metadata, {.updates = {SetProperties{}}}, {}),
              FailsWith(ErrorKind::unsupported, "'format-version' = '2'"));
}

TEST_F(ApacheMetadata, InvalidFilesAreRefusedForTheRightReason) {
  EXPECT_THAT(load("V3ValidMinimal"), FailsWith(ErrorKind::unsupported, "x has a default for older rows"));
  EXPECT_THAT(load("UnsupportedVersion"), FailsWith(ErrorKind::unsupported, "format version"));
  for (const auto& [name, reason] :
       std::map<std::string, std::string>{{"V1MissingSchemaType", "'type' is missing"},
                                          {"V2CurrentSchemaNotFound", "'current-schema-id' is 2"},
                                          {"V2MissingLastPartitionId", "'last-partition-id' is missing"},
                                          {"V2MissingPartitionSpecs", "'partition-specs' is missing"},
                                          {"V2MissingSchemas", "'schemas' is missing"},
                                          {"V2MissingSortOrder", "'sort-orders' is missing"}}) {
    EXPECT_THAT(load(name), FailsWith(ErrorKind::corrupt, reason));
  }
}

}  // namespace
}  // namespace calve::iceberg
