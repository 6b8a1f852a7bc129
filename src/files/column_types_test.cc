#include <fmt/ranges.h>

#include "base/testing/support.h"
#include "files/testing/reading.h"

namespace calve::files::testing {
namespace {

using namespace ::testing;
using namespace calve::testing;

// The type of a column with these cells, and then its values: "long 1 2".
Result<std::string> typed(const std::vector<std::string>& cells, Settings settings = {},
                          std::string_view known = "") {
  Options options;
  if (!known.empty()) options.known_types.emplace("v", must(iceberg::parse_primitive_type(known)));
  settings.emplace_back("separator", "none");
  const Contents contents =
      CALVE_TRY(read_bytes(fmt::format("v\n{}\n", fmt::join(cells, "\n")), settings, options));
  return fmt::format("{} {}", contents.columns[0].substr(2), fmt::join(contents.rows, " "));
}

TEST(ColumnTypes, HoldEveryValueExactly) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"1", "-9223372036854775808", "9223372036854775807"},
       "long 1 -9223372036854775808 9223372036854775807"},
      {{"1", "9223372036854775808"}, "decimal(38,0) 1e-0 9223372036854775808e-0"},
      {{"0.5", "-9007199254740993"}, "decimal(38,1) 5e-1 -90071992547409930e-1"},
      {{"0.30000000000000004", "1e-300", "NaN", "-inf"}, "double 0.30000000000000004 1e-300 nan -inf"},
      {{"0.10000000000000001"}, "decimal(38,17) 10000000000000001e-17"},
      {{"1,234,567", "1,234"}, "long 1234567 1234"},
      {{"1.234", "1,5"}, "double 1234 1.5"},
      {{"0.125"}, "double 0.125"},
      {{"1 234", "(5)", "6"}, "long 1234 -5 6"},
      {{"TRUE", "false"}, "boolean true false"},
      {{"09:30", "1:05:07.25 PM", "12:00 am"}, "time-micros 09:30:00 13:05:07.250 00:00:00"},
      {{"2026-01-05", "2026-01-05 9:30"}, "local-timestamp-micros 2026-01-05T00:00:00 2026-01-05T09:30:00"},
      {{"2026-01-05T09:30:00+05:30", "2026-01-05 09:30:00 UTC", "2026-01-05 09:30:00.000001000-02"},
       "timestamp-micros 2026-01-05T04:00:00Z 2026-01-05T09:30:00Z 2026-01-05T11:30:00.000001Z"},
      {{"03.04.2026"}, "date 2026-04-03"},
      {{"03/03/2026"}, "date 2026-03-03"},
  };
  for (const auto& [cells, expected] : cases) EXPECT_EQ(must(typed(cells)), expected);
}

TEST(ColumnTypes, LeaveAsTextWhatWouldChange) {
  const std::vector<std::vector<std::string>> cases{
      {"12", "007"},
      {"+4930123456"},
      {"12E3", "5"},
      {"555 123 456"},
      {"192.168.100.200"},
      {"1.2.10"},
      {"3:15"},
      {"Nan"},
      {"1.5", "1,5"},
      {"1e+999"},
      {"1e-999"},
      {std::string(39, '9')},
      {"1", "true"},
      {"2026-02-30"},
      {" padded "},
      {"13/01/2026", "01/13/2026"},
      {"2026-01-05T09:30:00.123456789Z"},
      {"2026-01-05T09:30:00Z", "2026-01-05T09:30:00"},
  };
  for (const auto& cells : cases)
    EXPECT_EQ(must(typed(cells)), fmt::format("string {}", fmt::join(cells, " ")));
}

TEST(ColumnTypes, AmbiguityNamesTheColumnAndTheSetting) {
  EXPECT_THAT(
      typed({"01/01/2026", "03/04/2026"}),
      FailsWith(ErrorKind::invalid,
                "upload: line 3, column 'v': '03/04/2026' is ambiguous: it could be more than one date; "
                "give --date-order dmy or --date-order mdy"));
  EXPECT_EQ(must(typed({"03/04/2026"}, {{"date-order", "mdy"}})), "date 2026-03-04");
  EXPECT_EQ(must(typed({"03/04/05"}, {{"date-order", "ymd"}})), "date 2003-04-05");
  for (const std::string number : {"1.234", "1,234"}) {
    EXPECT_THAT(typed({"5", number}), FailsWith(ErrorKind::invalid, "--decimal point or --decimal comma"));
  }
  EXPECT_EQ(must(typed({"1.234"}, {{"decimal", "comma"}})), "long 1234");
  EXPECT_THAT(read_bytes("a,b\n1,\"1,234\"\n", {}, {.is_from_query = true}),
              FailsWith(ErrorKind::invalid, "decimal=point"));
}

TEST(ColumnTypes, TheFileSettlesItsDecimalMark) {
  EXPECT_THAT(must(read_bytes("a;b\n1.234;0,5\n")).rows, ElementsAre("1234|0.5"));
  const Contents plain = must(read_bytes("a,b\n1.234,x\n"));
  EXPECT_THAT(plain.rows, ElementsAre("1.234|x"));
  EXPECT_THAT(plain.notes, HasSubstr("--decimal point"));
}

TEST(ColumnTypes, ComeFromAllInputs) {
  const Contents contents = must(read_files({{"a.csv", "n,code,day,late\n1,1,03/04/2026,\n"},
                                             {"empty.csv", ""},
                                             {"b.csv", "Day;N;Code;Late\n13/04/2026;1,5;01;7\n"}}));
  EXPECT_THAT(contents.columns, ElementsAre("n:double code:string day:date late:long", "",
                                            "day:date n:double code:string late:long"));
  EXPECT_THAT(contents.rows, ElementsAre("1|1|2026-04-03|null", "2026-04-13|1.5|01|7"));
}

TEST(ColumnTypes, SayWhatMadeAColumnText) {
  EXPECT_THAT(must(read_bytes("v\n1\n#N/A\n")).notes,
              AllOf(HasSubstr("line 3, column 'v'"), HasSubstr("--null-text '#N/A'")));
  EXPECT_EQ(must(typed({"1", "#N/A", "-"}, {{"null-text", "#N/A"}, {"null-text", "-"}})), "long 1 null null");
  EXPECT_THAT(must(read_bytes("id,mass\n,kg\n1,5\n")).notes,
              HasSubstr("line 2, column 'mass': 'kg' is unlike"));
  EXPECT_THAT(must(read_bytes("k,v\na,1\nTotal,1\n")).notes, HasSubstr("line 3 looks like a total"));
}

TEST(ColumnTypes, TextCanBeAskedFor) {
  EXPECT_EQ(must(typed({"1.10"}, {{"text", "V"}})), "string 1.10");
  EXPECT_EQ(must(typed({"03/04/2026"}, {{"text", "*"}})), "string 03/04/2026");
  EXPECT_THAT(typed({"1"}, {{"text", "w"}}), FailsWith(ErrorKind::invalid, "did you mean 'v'"));
}

TEST(ColumnTypes, AKnownTypeWins) {
  EXPECT_EQ(must(typed({"1.50"}, {}, "string")), "string 1.50");
  EXPECT_EQ(must(typed({"+5", "2.0"}, {}, "int")), "int 5 2");
  EXPECT_EQ(must(typed({"0.1"}, {}, "float")), "float 0.1");
  EXPECT_EQ(must(typed({"12,5", "-3"}, {}, "decimal(5,2)")), "decimal(5,2) 1250e-2 -300e-2");
  EXPECT_EQ(must(typed({"yes", "0"}, {}, "boolean")), "boolean true false");
  EXPECT_EQ(must(typed({"2026-01-05 00:00"}, {}, "date")), "date 2026-01-05");
  EXPECT_EQ(must(typed({"2026-01-05 09:30"}, {{"utc-offset", "+01:00"}}, "timestamptz")),
            "timestamp-micros 2026-01-05T08:30:00Z");
  EXPECT_EQ(must(typed({"aGk="}, {}, "binary")), "bytes \"aGk=\"");

  const std::vector<std::pair<std::string, std::string>> misfits{{"long", "1.5"},
                                                                 {"long", "007"},
                                                                 {"int", "2147483648"},
                                                                 {"double", "9007199254740993"},
                                                                 {"float", "0.123456789"},
                                                                 {"decimal(5,2)", "0.125"},
                                                                 {"decimal(5,2)", "1000"},
                                                                 {"date", "2026-01-05 09:30"},
                                                                 {"uuid", "x"},
                                                                 {"timestamp", "2026-01-05T09:30:00Z"},
                                                                 {"timestamptz", "2026-01-05 09:30"},
                                                                 {"boolean", "2"},
                                                                 {"fixed[3]", "aGk="}};
  for (const auto& [type, cell] : misfits) {
    EXPECT_THAT(typed({cell}, {}, type),
                FailsWith(ErrorKind::invalid, fmt::format("line 2, column 'v': '{}' does not fit", cell)));
  }
  EXPECT_THAT(typed({"1.500"}, {}, "long"), FailsWith(ErrorKind::invalid, "is ambiguous"));
}

TEST(Options, RefuseWhatTheyDoNotKnow) {
  Options options;
  EXPECT_THAT(options.set("seperator", ";"), FailsWith(ErrorKind::invalid, "did you mean 'separator'"));
  for (const std::string name :
       {"format", "separator", "encoding", "decimal", "date-order", "utc-offset", "header", "short-rows"}) {
    EXPECT_THAT(options.set(name, "wrong"), FailsWith(ErrorKind::invalid, "--" + name + " wrong: "));
  }
}

}  // namespace
}  // namespace calve::files::testing
