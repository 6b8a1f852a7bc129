#include "iceberg/change_json.h"

#include "base/testing/support.h"
#include "iceberg/metadata_json.h"
#include "iceberg/new_table.h"
#include "iceberg/testing/tables.h"

namespace calve::iceberg {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;

Result<TableMetadata> made_by(const std::string& updates) {
  const TableChange change = CALVE_TRY(parse_change(must(json::parse(R"({"updates":[)" + updates + "]}"))));
  return table_from(change.updates, "uuid", "/t", {});
}

const std::string with_schema =
    R"({"action":"add-schema","schema":{"type":"struct","fields":[{"id":1,"name":"a","required":false,"type":"int"}]}},)";

TEST(ChangeJson, EveryKindSurvivesTheRoundTrip) {
  const Schema schema{.fields = {{.id = FieldId{1}, .name = "a", .type = {TypeId::int32}}}};
  const Transform identity{Transform::Kind::identity};
  const StatisticsFile statistics{SnapshotId{1}, "p", R"({"snapshot-id":1,"statistics-path":"p"})"};
  const TableChange change{
      {AssertCreate{}, AssertTableUuid{"u"}, AssertRefSnapshotId{"main"},
       AssertRefSnapshotId{"b", SnapshotId{2}}, AssertLastAssignedFieldId{FieldId{3}},
       AssertCurrentSchemaId{4}, AssertLastAssignedPartitionId{FieldId{5}}, AssertDefaultSpecId{6},
       AssertDefaultSortOrderId{7}},
      {AddSchema{schema, FieldId{9}},
       SetCurrentSchema{-1},
       AddSpec{{1, {{FieldId{1}, FieldId{1000}, "a", identity}}}},
       SetDefaultSpec{1},
       AddSortOrder{{2, {{FieldId{1}, identity}}}},
       SetDefaultSortOrder{2},
       RemoveSchemas{{1, 2}},
       RemovePartitionSpecs{{3}},
       AddSnapshot{
           {.id = SnapshotId{1}, .manifest_list = "m", .summary = {{"operation", "append"}}, .key_id = "k"}},
       SetSnapshotRef{"t\"", {.snapshot_id = SnapshotId{1}, .is_branch = false, .max_ref_age_ms = 5}},
       RemoveSnapshotRef{"t"},
       RemoveSnapshots{{SnapshotId{1}}},
       SetProperties{{{"k", "v\n"}}},
       RemoveProperties{{"k"}},
       UpgradeFormatVersion{3},
       AssignUuid{"u"},
       SetLocation{"/l"},
       SetStatistics{statistics},
       SetStatistics{statistics, true},
       RemoveStatistics{SnapshotId{1}},
       RemoveStatistics{SnapshotId{1}, true},
       AddEncryptionKey{"k", R"({"key-id":"k"})"},
       RemoveEncryptionKey{"k"}}};
  EXPECT_EQ(
      (change.requirements | std::views::transform(&Requirement::index) | std::ranges::to<std::set>()).size(),
      std::variant_size_v<Requirement>);
  EXPECT_EQ((change.updates | std::views::transform(&Update::index) | std::ranges::to<std::set>()).size(),
            std::variant_size_v<Update>);
  EXPECT_EQ(to_json(must(parse_change(must(json::parse(to_json(change)))))), to_json(change));
}

TEST(ChangeJson, NoUpdatesLeaveATableThatCannotBeUsed) {
  EXPECT_THAT(made_by(""), FailsWith(ErrorKind::invalid, "needs a current schema"));
  EXPECT_THAT(made_by(R"({"action":"add-spec","spec":{"fields":[]}})"),
              FailsWith(ErrorKind::invalid, "a schema must come before"));
  EXPECT_THAT(made_by(with_schema + R"({"action":"upgrade-format-version","format-version":4})"),
              FailsWith(ErrorKind::invalid, "from 1 to 4"));
  EXPECT_THAT(made_by(with_schema + R"({"action":"assign-uuid","uuid":"../x"})"),
              FailsWith(ErrorKind::invalid, "not a UUID"));
  EXPECT_THAT(made_by(with_schema + R"({"action":"explode"})"),
              FailsWith(ErrorKind::corrupt, "'explode' is no update"));
}

TEST(ChangeJson, KeepsWhatOnlyOtherEnginesCanUse) {
  const std::string variant =
      R"({"action":"add-schema","schema":{"type":"struct","fields":[{"id":1,"name":"v","required":false,"type":"variant"}]}})";
  EXPECT_THAT(made_by(variant), FailsWith(ErrorKind::invalid, "variant is not supported until v3"));
  const std::string file =
      to_json(must(made_by(variant + R"(,{"action":"upgrade-format-version","format-version":3},
      {"action":"add-encryption-key","encryption-key":{"key-id":"a"}},{"action":"add-encryption-key","encryption-key":{"key-id":"b"}},
      {"action":"remove-encryption-key","key-id":"a"})")));
  EXPECT_THAT(file, ::testing::HasSubstr(R"("encryption-keys":[{"key-id":"b"}])"));
  EXPECT_EQ(to_json(must(parse_any_table_metadata(file))), file);
  EXPECT_THAT(parse_table_metadata(file), FailsWith(ErrorKind::unsupported, "v has the type variant"));
}

}  // namespace
}  // namespace calve::iceberg
