#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "avro/compression.h"
#include "base/testing/no_more_threads.h"
#include "base/testing/support.h"
#include "files/byte_stream.h"
#include "files/testing/reading.h"

namespace calve::files::testing {
namespace {

using namespace ::testing;
using namespace calve::testing;

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

const std::string clean_header = "code,unit_price,sold,name\n";
const std::string clean_rows =
    "007,1234.5,2026-01-25,Café crème\n"
    "120,-0.25,2026-03-04,\"Tea; green, \"\"loose\"\"\"\n"
    "300,,2026-12-01,\n";
const std::string clean = clean_header + clean_rows;

// The same table, with its prices and dates spelled otherwise.
std::string respelled(char separator, std::array<std::string_view, 2> prices,
                      std::array<std::string_view, 3> dates) {
  return fmt::format(
      "code{0}unit_price{0}sold{0}name\n007{0}{1}{0}{3}{0}Café crème\n"
      "120{0}{2}{0}{4}{0}\"Tea; green, \"\"loose\"\"\"\n300{0}{0}{5}{0}\n",
      separator, prices[0], prices[1], dates[0], dates[1], dates[2]);
}
std::string with_prices(char separator, std::string_view first = "1234.5",
                        std::string_view second = "-0.25") {
  return respelled(separator, {first, second}, {"2026-01-25", "2026-03-04", "2026-12-01"});
}
std::string with_dates(std::array<std::string_view, 3> dates) {
  return respelled(';', {"1234.5", "-0.25"}, dates);
}

TEST(Csv, EveryFormGivesTheCleanTable) {
  const auto gzip = [](std::string_view text) { return must(avro::compress(avro::Codec::gzip, text)); };
  const std::vector<std::pair<std::string, std::string>> forms{
      {"clean", clean},
      {"semicolons", with_prices(';')},
      {"tabs", with_prices('\t')},
      {"pipes", with_prices('|')},
      {"sep line", "sep=^\r\n" + with_prices('^')},
      {"decimal commas", with_prices(';', "1234,5", "-0,25")},
      {"quoted decimal commas", with_prices(',', "\"1234,5\"", "\"-0,25\"")},
      {"thousands commas", with_prices(',', "\"1,234.50\"")},
      {"thousands points", with_prices(';', "1.234,5", "-0,25")},
      {"thousands spaces", with_prices(';', "1\u00A0234,5", "−0,25")},
      {"thousands apostrophes", with_prices(';', "1'234.5")},
      {"brackets", with_prices(',', "1234.5", "(0.25)")},
      {"trailing minus", with_prices(',', "1234.5", "0.25-")},
      {"exponents", with_prices(',', "1.2345E+03", "-25e-2")},
      {"padded numbers", with_prices(',', " 1234.5 ", "-.25\t")},
      {"day first", with_dates({"25/01/2026", "04/03/2026", "01/12/2026"})},
      {"month first", with_dates({"1/25/2026", "3/4/2026", "12/1/2026"})},
      {"short years", with_dates({"1/25/26", "3/4/26", "12/1/26"})},
      {"dots", with_dates({"25.01.2026", "4.3.2026", "1. 12. 2026"})},
      {"year first", with_dates({"2026/01/25", "2026.3.4", "2026-12-1"})},
      {"month names", with_dates({"25 Jan 2026", "March 4, 2026", "01-DEC-26"})},
      {"BOM", "\uFEFF" + clean},
      {"UTF-16LE", encode("\uFEFF" + clean, "utf-16le")},
      {"UTF-16BE", encode("\uFEFF" + clean, "utf-16be")},
      {"UTF-16 with no mark", encode(clean, "utf-16le")},
      {"UTF-32", encode("\uFEFF" + clean, "utf-32le")},
      {"Windows-1252", encode(clean, "windows-1252")},
      {"CRLF", replaced(clean, "\n", "\r\n")},
      {"CR", replaced(clean, "\n", "\r")},
      {"CR CR LF", replaced(clean, "\n", "\r\r\n")},
      {"no last line end", clean.substr(0, clean.size() - 1)},
      {"Ctrl-Z", clean + "\x1A"},
      {"title", "Prices, 2026\n\n" + clean},
      {"padded title", "Prices,,,\n,,,\nExported:,2026-01-05,,\n" + clean},
      {"comments", "# Exported: today\n# Source: the shop\n" + with_prices(';')},
      {"empty rows", "\n" + replaced(clean, "\n", "\n\n,,,\n  \n")},
      {"trailing empty columns", replaced(clean, "\n", ",,\n")},
      {"trailing separator in rows", clean_header + replaced(clean_rows, "\n", ",\n")},
      {"leading empty column", "," + replaced(clean, "\n", "\n,")},
      {"spaces after separators", replaced(with_prices('|'), "|", ", ")},
      {"padded header", " Code ,  Unit Price,SOLD ,\"Name\n\"\n" + clean_rows},
      {"upper-case header", "CODE,UNIT\u00A0PRICE,SOLD,NAME\n" + clean_rows},
      {"repeated header", replaced(clean, "300,", "\uFEFFCode,unit_price,sold,name\n300,")},
      {"all quoted", replaced(clean, "300,,2026-12-01,", R"("300","","2026-12-01","")")},
      {"gzip", gzip(clean)},
      {"gzip in two parts", gzip(clean_header) + gzip(clean_rows)},
      {"zstd", must(avro::compress(avro::Codec::zstd, clean))},
  };
  for (const auto& [form, bytes] : forms) {
    SCOPED_TRACE(form);
    const auto contents = read_bytes(bytes);
    EXPECT_TRUE(contents) << contents.error().message;
    if (!contents) continue;
    EXPECT_THAT(contents->columns, ElementsAre("code:string unit_price:double sold:date name:string"));
    EXPECT_THAT(contents->rows,
                ElementsAre("007|1234.5|2026-01-25|Café crème", "120|-0.25|2026-03-04|Tea; green, \"loose\"",
                            "300|null|2026-12-01|null"));
  }
}

TEST(Csv, DetectsCodePagesEvenLateInTheFile) {
  const Contents russian = must(read_bytes(encode("Город;Цена\nМосква;1,5\n", "windows-1251")));
  EXPECT_THAT(russian.columns, ElementsAre("город:string цена:double"));
  EXPECT_THAT(russian.rows, ElementsAre("Москва|1.5"));
  EXPECT_THAT(russian.notes, HasSubstr("windows-1251"));

  const std::string ascii = "id,name\n1," + std::string(400'000, 'x') + "\n";
  EXPECT_EQ(must(read_bytes(ascii + encode("2,Müller €\n", "windows-1252"))).rows.back(), "2|Müller €");
  EXPECT_EQ(must(read_bytes(encode("id,name\n2,Łódź\n", "windows-1250"), {{"encoding", "cp1250"}})).rows[0],
            "2|Łódź");
}

TEST(Csv, AsksForAnEncodingThatItCannotTell) {
  EXPECT_THAT(read_bytes(encode("id,sex\n1,м\n", "windows-1251")),
              FailsWith(ErrorKind::invalid, "--encoding windows-1251"));
  const std::string japanese =
      "id,text\n1,これは日本語の文章です。東京はとても大きな都市で、たくさんの人がいます。\n";
  EXPECT_THAT(read_bytes(encode(japanese, "shift_jis")),
              FailsWith(ErrorKind::invalid, "--encoding Shift_JIS"));
}

TEST(Csv, NamesColumns) {
  EXPECT_THAT(must(read_bytes("a,A,a_2,,Price ($)\n1,2,3,4,5\n")).columns,
              ElementsAre("a:long a_3:long a_2:long column_4:long price_($):long"));
  EXPECT_THAT(must(read_bytes(",score\n0,5\n1,7\n")).columns, ElementsAre("column_1:long score:long"));
  EXPECT_THAT(must(read_bytes("region,2025,2026\nnorth,5,7\n")).columns,
              ElementsAre("region:string 2025:long 2026:long"));
  EXPECT_THAT(must(read_bytes("a,b\n")).columns, ElementsAre("a:string b:string"));
  const Options options{.known_types = {{"unit price", {iceberg::TypeId::int32}}}};
  EXPECT_THAT(must(read_bytes("Unit Price\n1\n", {}, options)).columns, ElementsAre("unit price:int"));
}

TEST(Csv, NeverTakesValuesForAHeader) {
  const Contents numbers = must(read_bytes("1,2\n3,4\n"));
  EXPECT_THAT(numbers.rows, ElementsAre("1|2", "3|4"));
  EXPECT_THAT(numbers.notes, HasSubstr("--header 1"));
  EXPECT_THAT(read_bytes("a,0\nb,1\n"), FailsWith(ErrorKind::invalid, "--header 1 or --header none"));
  EXPECT_THAT(must(read_bytes("a,0\nb,1\n", {{"header", "none"}})).rows, ElementsAre("a|0", "b|1"));
  EXPECT_THAT(must(read_bytes("x,y\na,0\nb,1\n", {{"header", "2"}})).columns, ElementsAre("a:string 0:long"));
}

TEST(Csv, ReadsOneColumnWhole) {
  EXPECT_THAT(must(read_bytes("price\n1,5\n2,25\n")).rows, ElementsAre("1.5", "2.25"));
  EXPECT_THAT(must(read_bytes("name\nAda\nSmith, J\nname\n")).rows, ElementsAre("Ada", "Smith, J", "name"));
}

TEST(Csv, KeepsQuotesThatQuoteNothing) {
  EXPECT_THAT(must(read_bytes("id,size\n1,5\" disk\n2,3\"\n")).rows, ElementsAre("1|5\" disk", "2|3\""));
  EXPECT_THAT(must(read_bytes("id\tname\n1\t\"Weird Al\" Y\n")).rows, ElementsAre("1|\"Weird Al\" Y"));
}

TEST(Csv, DamageNamesItsLine) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a,b\n1,\"x\ny\"\n2,\"open\n3,z\n", "upload: line 4: a quote opens"},
      {"a,b\n1,\"open\n2,\"x\"\n", "line 2: text follows the closing quote"},
      {"a,b\n1,2\n3,4,5\n", "line 3: it has 3 cells, but the table has 2"},
      {"a,b\nx,y\nz,w,v\nq,r\n", "line 3: it has 3 cells, but the table has 2"},
      {"a,b,c\r1,2,3\r4,5",
       "line 3: it has 2 cells, but the table has 3 columns; if the rest are meant to be null, give "
       "--short-rows fill"},
      {"a,b\n1,é\n2,\xE9x\n", "line 3: '\\xE9x' is not in the encoding"},
      {encode("\uFEFFa,b\n1,x\n2,", "utf-16le") + std::string("\x00\xD8x\0", 4), "line 3"},
      {"a,b\nx,y\np,q,r,s\n", "line 3 is wider than those around it"},
      {"", "it is empty"},
      {"<html><table>", "save it as XLSX or CSV"},
      {std::string(100, '\x01'), "it is not CSV"},
      {must(avro::compress(avro::Codec::gzip, clean)).substr(0, 40), "cut short"},
      {must(avro::compress(avro::Codec::zstd, clean)).substr(0, 40), "cut short"},
  };
  for (const auto& [bytes, message] : cases)
    EXPECT_THAT(read_bytes(bytes), FailsWith(ErrorKind::invalid, message));
  EXPECT_THAT(must(read_bytes("a,b,c\n1,2,3\n4,5", {{"short-rows", "fill"}})).rows,
              ElementsAre("1|2|3", "4|5|null"));
}

TEST(Csv, RefusesWhatIsPastALimit) {
  EXPECT_THAT(read_bytes("a,b,c\n1,2,3\n", {}, {.columns_max = 2}),
              FailsWith(ErrorKind::invalid, "limit of 2 columns"));
  EXPECT_THAT(read_bytes("a,b\n1,2\n" + std::string(20'000, ',')),
              FailsWith(ErrorKind::invalid, "line 3: it has more cells"));
  EXPECT_THAT(read_bytes("a,b\n1,2\n3,\"" + std::string(300'000, 'x'), {}, {.record_bytes_max = 1000}),
              FailsWith(ErrorKind::invalid, "line 3: the row is larger than the limit"));
  const std::string bomb = must(avro::compress(avro::Codec::zstd, "a\n" + std::string(1_MiB, 'x')));
  EXPECT_THAT(read_bytes(bomb, {}, {.expansion_allowance_bytes = 64_KiB}),
              FailsWith(ErrorKind::invalid, "250 times its size"));
}

TEST(Csv, BlocksAndThreadsChangeNothing) {
  const std::string filler(997, 'x');
  std::string text = "id,amount,note\r\n";
  int rows = 0;
  for (; text.size() < 2 * piece_bytes + 1000; ++rows)
    text += fmt::format("{0},{0},\"{1}\r\n\"\"\"\r\n", rows, filler);
  const Contents contents = must(read_bytes(text + "-1,0.5,end\r\n", {}, {.threads = 3}));
  EXPECT_THAT(contents.columns, ElementsAre("id:long amount:double note:string"));
  ASSERT_EQ(contents.rows.size(), rows + 1);
  for (int i = 0; i < rows; ++i) {
    ASSERT_EQ(contents.rows[i], fmt::format("{0}|{0}|{1}\r\n\"", i, filler));
    ASSERT_EQ(contents.places[i], 2 + 2 * i);
  }
  EXPECT_THAT(read_bytes(text + "1,2,3,4\r\n", {}, {.threads = 3}),
              FailsWith(ErrorKind::invalid, fmt::format("line {}:", 2 + 2 * rows)));
  const calve::testing::NoMoreThreads limit;
  EXPECT_EQ(must(read_bytes(text, {}, {.threads = 3})).rows.size(), rows);
}

TEST(Csv, ReadsCsvSpectrum) {
  const auto folder = public_data("csv-spectrum");
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << folder << " is absent";
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "csvs")) {
    SCOPED_TRACE(entry.path());
    std::vector<std::string> expected;
    const auto answer = folder / "json" / entry.path().filename().replace_extension("json");
    for (const auto& object : nlohmann::ordered_json::parse(read_file(answer))) {
      std::vector<std::string> values;
      for (const auto& value : object)
        values.push_back(value.get<std::string>().empty() ? "null" : value.get<std::string>());
      expected.push_back(fmt::to_string(fmt::join(values, "|")));
    }
    std::string text = read_file(entry.path());
    // Git may have turned their line ends into line feeds.
    if (entry.path().stem().string().ends_with("_crlf") && !text.contains('\r'))
      text = replaced(text, "\n", "\r\n");
    EXPECT_EQ(must(read_bytes(text)).rows, expected);
    ++files;
  }
  EXPECT_GT(files, 10);
}

}  // namespace
}  // namespace calve::files::testing
