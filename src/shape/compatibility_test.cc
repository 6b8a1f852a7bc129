#include "shape/compatibility.h"

#include "base/testing/support.h"
#include "shape/testing/decoding.h"

namespace calve::shape {
namespace {

using registry::Language;
using testing::Decoding;
using ::testing::HasSubstr;
using testing::in_avro;

struct Step {
  std::string older;
  std::string older_record;
  std::string newer;
  std::string newer_record;
  std::string allowed;  // Of "backward" and "forward".
  Language language = Language::avro;
};

std::string record_with(const std::string& field) {
  return R"({"type":"record","name":"R","fields":[)" + field + "]}";
}
std::string with_type(const std::string& type, const std::string& more = "") {
  return record_with(R"({"name":"v","type":)" + type + more + "}");
}
std::string with_symbols(const std::string& symbols) {
  return with_type(R"({"type":"enum","name":"E","symbols":)" + symbols + "}");
}
std::string with_proto(const std::string& field) {
  return "syntax = \"proto2\"; message M { " + field + " }";
}

TEST(Compatibility, FollowsEachLanguagesRulesInWhicheverOrderTheVersionsCome) {
  const std::string zero = in_avro({0});
  const std::vector<Step> steps{
      {record_with(""), "", with_type(R"("long")", R"(,"default":1)"), zero, "backward forward"},
      {record_with(""), "", with_type(R"("long")"), zero, "forward"},
      {with_type(R"("long")"), zero, record_with(""), "", "backward"},
      {with_type(R"("int")"), zero, with_type(R"("long")"), zero, "backward"},
      {with_type(R"("long")"), zero, with_type(R"("string")"), zero, ""},
      {with_type(R"("string")"), zero, with_type(R"("bytes")"), zero, "backward forward"},
      {with_type(R"("long")"), zero, with_type(R"(["null","long"])"), zero, "backward"},
      {with_type(R"(["long","string"])"), zero + zero, with_type(R"("long")"), zero, "forward"},
      {with_symbols(R"(["A"])"), zero, with_symbols(R"(["A","B"])"), zero, "backward"},
      {with_proto(""), zero, with_proto("optional int32 v = 1;"), zero, "backward forward",
       Language::protobuf},
      {with_proto(""), zero, with_proto("required int32 v = 1;"), zero + "\x08\1", "forward",
       Language::protobuf},
      {with_proto("optional int64 v = 1;"), zero, with_proto("optional int32 v = 1;"), zero,
       "backward forward", Language::protobuf},
      {with_proto("optional int32 v = 1;"), zero, with_proto("optional string v = 1;"), zero, "",
       Language::protobuf},
      {R"({"properties":{"v":{"type":"integer"}}})", "{}", R"({"properties":{"v":{"type":"number"}}})", "{}",
       "backward", Language::json_schema},
  };
  for (const Step& step : steps) {
    for (const auto rule : {Compatibility::lossless, Compatibility::backward, Compatibility::forward,
                            Compatibility::full, Compatibility::frozen}) {
      const bool is_allowed =
          rule == Compatibility::lossless ||
          step.allowed.contains(rule == Compatibility::full ? "backward forward" : to_string(rule));
      for (const bool is_reversed : {false, true}) {
        SCOPED_TRACE(fmt::format("{}: {} -> {}", to_string(rule), step.older, step.newer));
        Decoding table;
        table.options.compatibility = rule;
        std::vector records{table.registry.add("t-value", step.older, step.language) + step.older_record,
                            table.registry.add("t-value", step.newer, step.language) + step.newer_record};
        if (is_reversed) std::ranges::reverse(records);
        ASSERT_TRUE(table.feed({records[0]})[0].is_object()) << table.last_reason;
        const Shape before = table.shape;
        EXPECT_EQ(table.feed({records[1]})[0] != "refused_schema", is_allowed) << table.last_reason;
        if (is_allowed) continue;
        EXPECT_THAT(table.last_reason, HasSubstr(": v "));
        EXPECT_TRUE(table.shape == before);
      }
    }
  }
}

TEST(Compatibility, FrozenTakesNewDocsButNoInferredColumn) {
  Decoding table;
  table.options.compatibility = Compatibility::frozen;
  table.feed({table.registry.add("t-value", with_type(R"("long")")) + in_avro({0})});
  EXPECT_TRUE(
      table
          .feed({table.registry.add("t-value", with_type(R"("long")", R"(,"doc":"New.")")) + in_avro({0})})[0]
          .is_object());

  Decoding plain;
  plain.options.compatibility = Compatibility::frozen;
  plain.feed({R"({"a":1})", R"({"b":1})"});
  EXPECT_EQ(plain.feed({R"({"a":2})", R"({"c":1})"}), nlohmann::json::parse(R"([{"a":2},"refused_schema"])"));
  EXPECT_THAT(plain.last_reason, HasSubstr("c needs one"));
}

}  // namespace
}  // namespace calve::shape
