#include "base/testing/support.h"
#include "iceberg/name_mapping.h"
#include "iceberg/schema_json.h"
#include "iceberg/testing/tables.h"

namespace calve::iceberg {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;
using testing::column;
using testing::ScratchTable;
using testing::terms;

std::vector<Field> sample_fields() {
  Field id = column("id", TypeId::int32);
  id.required = true;
  return {id, column("at", TypeId::timestamptz),
          column("geo", struct_of({column("zip.code", TypeId::string)})),
          column("tags", list_of(struct_of({column("z", decimal_of(9, 2))}))),
          column("counts", map_of({.id = TypeId::int32}, {.id = TypeId::float32}))};
}

class Evolve : public ::testing::Test {
 protected:
  Result<TableChange> with(const std::function<void(std::vector<Field>&)>& edit) const {
    std::vector<Field> fields = table.metadata.schema().fields;
    edit(fields);
    return evolve(table.metadata, std::move(fields), std::nullopt);
  }
  Result<TableChange> partitioned(const std::vector<std::string>& texts) const {
    return evolve(table.metadata, table.metadata.schema().fields, terms(texts));
  }

  ScratchTable table{sample_fields()};
};

auto refused(const char* reason) { return FailsWith(ErrorKind::invalid, reason); }

TEST_F(Evolve, FindsFieldsWhoseNamesHoldDots) {
  table.change(must(with([](auto& fields) { fields.push_back(column("geo.zip", TypeId::int32)); })));
  const Schema& schema = table.metadata.schema();
  for (const char* name : {"geo.zip.code", "geo.zip", "tags.element.z", "counts.value"}) {
    ASSERT_NE(schema.find(name), nullptr) << name;
    EXPECT_EQ(schema.full_name(schema.find(name)->id), name);
  }
  EXPECT_EQ(schema.find("geo.zi"), nullptr);
  EXPECT_EQ(must(parse_schema(to_json(schema))), schema);
}

TEST_F(Evolve, AddsReordersPromotesAndRelaxes) {
  const FieldId last_id = table.metadata.last_column_id;
  table.change(must(with([](auto& fields) {
    fields[0].type.id = TypeId::int64;
    fields[0].required = false;
    auto& inner = fields[3].type.fields[0].type.fields;
    inner[0].type.precision = 20;
    inner.insert(inner.begin(), column("y", list_of({.id = TypeId::string})));
    std::swap(fields[0], fields[1]);
  })));
  const Schema& schema = table.metadata.schema();
  EXPECT_EQ(schema.id, 1);
  EXPECT_EQ(schema.fields[1].id, FieldId{1});
  EXPECT_EQ(schema.find("tags.element.y.element")->id.value, last_id.value + 2);
  EXPECT_EQ(table.metadata.last_column_id.value, last_id.value + 2);
}

TEST_F(Evolve, HasNothingToDoForTheSameTable) {
  table.partition_by({"day(at)"});
  EXPECT_TRUE(must(partitioned({"DAYS(at)"})).updates.empty());
}

TEST_F(Evolve, ReusesAnIdenticalSchemaButNeverAFieldId) {
  const auto add = [](auto& fields) { fields.push_back(column("extra", TypeId::string)); };
  table.change(must(with(add)));
  const FieldId first_id = table.metadata.schema().find("extra")->id;
  table.change(must(with([](auto& fields) { fields.pop_back(); })));
  EXPECT_EQ(table.metadata.current_schema_id, 0);
  EXPECT_EQ(table.metadata.schemas.size(), 2);
  table.change(must(with(add)));
  EXPECT_GT(table.metadata.schema().find("extra")->id, first_id);
}

TEST_F(Evolve, RefusesWhatWouldBreakReaders) {
  table.partition_by({"day(at)"});
  EXPECT_THAT(with([](auto& fields) { fields[0].type.id = TypeId::string; }), refused("from int to string"));
  EXPECT_THAT(with([](auto& fields) { fields[1].required = true; }), refused("cannot become required"));
  EXPECT_THAT(with([](auto& fields) { fields[4].type.fields[0].type.id = TypeId::int64; }), refused("keys"));
  EXPECT_THAT(with([](auto& fields) { fields.push_back(sample_fields()[0]); }), refused("must be optional"));
  EXPECT_THAT(with([](auto& fields) { fields.push_back(fields[2].type.fields[0]); }),
              refused("not at that place"));
  EXPECT_THAT(with([](auto& fields) { fields.erase(fields.begin() + 1); }),
              refused("change the partitioning"));
  EXPECT_THAT(with([](auto& fields) { fields.push_back(column("geo.zip.code", TypeId::string)); }),
              refused("full name"));
  EXPECT_THAT(with([](auto& fields) { fields.push_back(column("\xFF", TypeId::string)); }), refused("UTF-8"));
  table.partition_by({});
  EXPECT_THAT(with([](auto& fields) { fields.push_back(column("at_day", TypeId::date)); }),
              refused("name of a partition field"));
}

TEST_F(Evolve, LosesToAConcurrentChange) {
  const TableChange mine = must(with([](auto& fields) { fields.push_back(column("mine", TypeId::string)); }));
  table.change(must(with([](auto& fields) { fields.push_back(column("theirs", TypeId::int32)); })));
  EXPECT_THAT(iceberg::apply(table.metadata, mine, table.clock.now()),
              FailsWith(ErrorKind::conflict, "current schema changed"));
}

TEST_F(Evolve, NamesPartitionFieldsAndReusesTheirIds) {
  const auto described = [&] {
    std::string text = std::to_string(table.metadata.default_spec_id);
    for (const auto& field : table.metadata.spec().fields) {
      text += fmt::format(" {}:{}", field.id, field.name);
    }
    return text;
  };
  table.change(must(with([](auto& fields) { fields.push_back(column("At_Hour", TypeId::int32)); })));
  table.partition_by({"day(at)", "bucket(16, id)"});
  EXPECT_EQ(described(), "1 1000:at_day 1001:id_bucket_16");
  table.partition_by({"hour(at)", "truncate(geo.\"zip.code\", 2)", "bucket(id, 16)", "id"});
  EXPECT_EQ(described(), "2 1002:at_hour_2 1003:geo.zip.code_trunc_2 1001:id_bucket_16 1004:id");
  table.partition_by({"day(at)", "bucket(16, id)"});
  EXPECT_EQ(described(), "1 1000:at_day 1001:id_bucket_16");
}

TEST_F(Evolve, RefusesTermsThatDoNotSuit) {
  EXPECT_THAT(partitioned({"day(att)"}), refused("the nearest is 'at'"));
  EXPECT_THAT(partitioned({"day(id)"}), refused("type int"));
  EXPECT_THAT(partitioned({"geo"}), refused("type struct"));
  EXPECT_THAT(partitioned({"tags.element.z"}), refused("inside a list"));
  EXPECT_THAT(partitioned({"day(at)", "hour(at)"}), refused("keep one"));
  table.change(
      must(with([](auto& fields) { fields.push_back(column("f", {.id = TypeId::fixed, .length = 2})); })));
  EXPECT_THAT(partitioned({"f"}), refused("bucket(N, f)"));
  for (const char* text :
       {"", "week(at)", "bucket(id)", "bucket(0, id)", "day(at", "day(a, b)", "\"at", "("}) {
    EXPECT_THAT(parse_partition_term(text), refused("not a partition field")) << text;
  }
  const PartitionTerm odd{"a \"b\", (c)", parse_transform("bucket[3]")};
  EXPECT_EQ(must(parse_partition_term(to_string(odd))), odd);
}

TEST_F(Evolve, KeepsTheNameMappingInStep) {
  const std::string key(name_mapping_property);
  table.change({.updates = {SetProperties{{{key, R"([{"field-id":1,"names":["id","key"]}])"}}}}});
  table.change(must(with([](auto& fields) {
    fields[0].name = "number";
    fields.push_back(column("key", TypeId::string));
  })));
  const NameMapping mapping = must(parse_name_mapping(table.metadata.properties.at(key)));
  EXPECT_THAT(mapping[0].names, ::testing::ElementsAre("id", "number"));
  EXPECT_EQ(find_mapped(mapping, "key")->id, table.metadata.last_column_id);
  EXPECT_NE(find_mapped(find_mapped(mapping, "geo")->fields, "zip.code"), nullptr);
  EXPECT_THAT(parse_name_mapping("{}"), FailsWith(ErrorKind::corrupt, key));
}

TEST(PrimitiveType, IsReadAsTheSpecificationSpellsIt) {
  EXPECT_EQ(must(parse_primitive_type("Decimal( 9, 2 )")), decimal_of(9, 2));
  EXPECT_EQ(to_string(must(parse_primitive_type("fixed[16]"))), "fixed[16]");
  EXPECT_EQ(to_string(must(parse_primitive_type("fixed(3)"))), "fixed[3]");
  for (const char* text :
       {"decimal", "decimal(", "decimal(39,0)", "decimal(2,3)", "fixed[0]", "list", "variant"}) {
    EXPECT_THAT(parse_primitive_type(text), refused("")) << text;
  }
}

}  // namespace
}  // namespace calve::iceberg
