#include "base/testing/support.h"
#include "base/text.h"
#include "files/number_formats.h"
#include "files/shared_strings.h"
#include "files/testing/workbooks.h"

namespace calve::files::testing {
namespace {

using namespace ::testing;
using namespace calve::testing;

// Lines of cells between commas, each a number, or text, or XML of its own.
std::string sheet_rows(std::string_view lines) {
  std::string xml;
  for (const std::string& line : split(lines, '\n')) {
    xml += "<row>";
    for (const std::string& cell : split(line, ',')) {
      xml += cell.starts_with('<')        ? cell
             : parse_number<double>(cell) ? "<c><v>" + cell + "</v></c>"
                                          : "<c t='inlineStr'><is><t>" + cell + "</t></is></c>";
    }
    xml += "</row>";
  }
  return xml;
}

std::string one_sheet(std::string_view lines) { return Xlsx{{{"Data", sheet_rows(lines)}}}.bytes(); }

TEST(NumberFormats, SayWhatANumberMeans) {
  const std::vector<std::tuple<std::string, double, std::string>> cases{
      {"General", 46027, "46027"},
      {"#,##0.00 \"days\";[Red]-0", 1.5, "1.5"},
      {"0.0\\ \\m", 2, "2"},
      {"0%", 0.15, "0.15"},
      {"00000", 8123, "08123"},
      {"000\\-0000", 12345, "001-2345"},
      {"[$-409]d\\-mmm\\-yy;@", 46027, "2026-01-05"},
      {"yyyy-mm-dd", 46027.5, "2026-01-05 12:00:00"},
      {"yyyy-mm-dd", 59, "1900-02-28"},
      {"yyyy-mm-dd", 60, "1900-02-29"},
      {"yyyy-mm-dd", 61, "1900-03-01"},
      {"yyyy-mm-dd", -1, "-1"},
      {"m/d/yy h:mm", 46027.99999999999, "2026-01-06 00:00:00"},
      {"h:mm AM/PM", 0.395836226851852, "09:30:00.250"},
      {"[h]:mm", 1.5, "36:00:00"},
  };
  for (const auto& [code, number, expected] : cases) {
    NumberFormats formats;
    must(formats.define(164, code));
    must(formats.add_style(164));
    std::string text;
    formats.spell(number, 0, text);
    EXPECT_EQ(text, expected) << code;
  }
}

TEST(SharedStrings, SpillWhatDoesNotFit) {
  const auto text_at = [](size_t index) {
    return std::string(index % 40, 'x') + (index % 7 == 0 ? "" : std::to_string(index));
  };
  SharedStrings strings(4_KiB);
  constexpr size_t count = 10'000;
  for (size_t i = 0; i < count; ++i) must(strings.add(text_at(i)));
  std::string text;
  for (size_t i = 0; i < count; ++i) {
    must(strings.get(i, text));
    ASSERT_EQ(text, text_at(i));
  }
  EXPECT_THAT(strings.get(count, text), FailsWith(ErrorKind::invalid, "damaged"));
}

TEST(Xlsx, BothDateSystemsGiveTheSameDates) {
  for (const auto& [counts_from_1904, serial] : {std::pair(false, 46027), std::pair(true, 44565)}) {
    const Xlsx book{
        .sheets = {{"Data", sheet_rows(fmt::format("day\n<c s='1'><v>{}</v></c>", serial))}},
        .styles =
            "<cellStyleXfs><xf/></cellStyleXfs><cellXfs><xf numFmtId='0'/><xf numFmtId='14'/></cellXfs>",
        .counts_from_1904 = counts_from_1904};
    EXPECT_THAT(must(read_bytes(book.bytes())).rows, ElementsAre("2026-01-05"));
  }
}

TEST(Xlsx, ReadsEverySortOfCell) {
  const Xlsx book{
      .sheets = {{"Data", sheet_rows("Prices\n\nText,Number,Id,Flag,Result\n"
                                     "<c t='s'><v>0</v></c>,1.234,9007199254740993,<c "
                                     "t='b'><v>1</v></c>,<c><f>1+1</f><v>2</v></c>\n"
                                     "<c t='s'><v>1</v></c>,<c r='E5' t='e'><f>1/0</f><v>#DIV/0!</v></c>")}},
      .strings =
          "<si><r><t>a &amp; </t></r><!-- > --><r><t>&#xE9;_x000D_</t></r><rPh><t>guide</t></rPh></si>"
          "<si><t><![CDATA[<b>]]>_x005F_x0041_</t></si>"};
  const Contents contents = must(read_bytes(book.bytes(), {{"decimal", "comma"}}));
  EXPECT_THAT(contents.names, ElementsAre("upload, sheet Data"));
  EXPECT_THAT(contents.columns, ElementsAre("text:string number:double id:long flag:boolean result:string"));
  EXPECT_THAT(contents.rows,
              ElementsAre("a & é\r|1.234|9007199254740993|true|2", "<b>_x0041_|null|null|null|#DIV/0!"));
  EXPECT_THAT(contents.places, ElementsAre(4, 5));
  EXPECT_THAT(contents.notes, HasSubstr("cell E5, column 'result': '#DIV/0!'"));
}

TEST(Xlsx, LoadsTheSheetsOfOneTableAndNamesTheRest) {
  const std::string book = Xlsx{
      {{"Read me", sheet_rows("Exported today\nby the shop\nfor you\nwith love")},
       {"Jan", sheet_rows("id,price\n1,2")},
       {"Blank", ""},
       {"Feb", sheet_rows("Price,ID\n2.5,2")},
       {"Old", sheet_rows("id,price\n0,0\n0,0"),
        "hidden"}}}.bytes();
  const Contents usual = must(read_bytes(book));
  EXPECT_THAT(usual.columns, ElementsAre("id:long price:double", "price:double id:long"));
  EXPECT_THAT(usual.notes, AllOf(HasSubstr("--sheet 'Read me'"), HasSubstr("'Old', which is hidden"),
                                 Not(HasSubstr("Blank"))));
  EXPECT_THAT(must(read_bytes(book, {{"sheet", "old"}, {"sheet", "2"}})).rows,
              ElementsAre("1|2", "0|0", "0|0"));
  EXPECT_THAT(must(read_bytes(book, {{"sheet", "*"}})).names, SizeIs(4));
  EXPECT_THAT(read_bytes(book, {{"sheet", "Mar"}}),
              FailsWith(ErrorKind::invalid, "no sheet 'Mar', only 'Read me', 'Jan'"));
}

TEST(Xlsx, StreamsASheetOfManyBlocks) {
  const std::string filler(2000, 'x');
  std::string lines = "id,text";
  for (int i = 0; i < 600; ++i) lines += fmt::format("\n{},{}", i, filler);
  const Contents contents = must(read_bytes(one_sheet(lines), {}, {.threads = 2}));
  ASSERT_THAT(contents.rows, SizeIs(600));
  for (int i = 0; i < 600; ++i) ASSERT_EQ(contents.rows[i], fmt::format("{}|{}", i, filler));
}

TEST(Xlsx, RefusalsSayWhereAndWhatToDo) {
  std::string flipped = one_sheet("id\n1234");
  flipped[flipped.find("1234")] = '9';
  std::string deep;
  for (int i = 0; i < 200; ++i) deep += "<a>";
  const std::vector<std::pair<std::string, std::string>> cases{
      {one_sheet("a,b\n1,<c><f>A2</f><v/></c>"),
       "upload, sheet Data: cell B2: its formula was saved without a result"},
      {one_sheet("a,b\n1,<c><v>x</v></c>"), "cell B2: the workbook is damaged: 'x' is not a number"},
      {one_sheet("a\n<c t='s'><v>7</v></c>"), "cell A2: the workbook is damaged"},
      {one_sheet("a\n<c r='XFD2'><v>1</v></c>"), "cell XFD2: it is past the limit of 2,000 columns"},
      {one_sheet("a\n1\n<c r='B1'><v>1</v></c>"), "out of order"},
      {one_sheet("a\n&bomb;"), "unknown entity"},
      {one_sheet("a\n<!DOCTYPE x>"), "has a DTD"},
      {one_sheet(deep), "nests more than 100"},
      {one_sheet("a\n<c>"), "cut short"},
      {one_sheet("a\n1").substr(0, 300), "damaged or cut short"},
      {flipped, "damaged or cut short"},
      {one_sheet(""), "it is empty"},
      {zip_of({{"content.xml", ""}}), "(.ods); save it as XLSX"},
      {zip_of({{"_rels/.rels", "<Relationship Type='x/officeDocument' Target='xl/workbook.bin'/>"}}),
       "(.xlsb); save it as XLSX"},
      {zip_of({{"a.csv", "a"}}), "unpack it"},
  };
  for (const auto& [bytes, message] : cases)
    EXPECT_THAT(read_bytes(bytes), FailsWith(ErrorKind::invalid, message));
}

class Calamine : public Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(public_data("calamine")))
      GTEST_SKIP() << public_data("calamine") << " is absent";
  }
  static std::string bytes_of(const std::string& name) { return read_file(public_data("calamine") / name); }
  static std::vector<std::string> rows_of(const std::string& name) {
    return must(read_bytes(bytes_of(name), {{"header", "none"}, {"sheet", "*"}})).rows;
  }
};

TEST_F(Calamine, SamplesHaveTheRightValues) {
  for (const std::string ending : {".xls", ".xlsx"}) {
    EXPECT_THAT(rows_of("date" + ending), ElementsAre("2021-01-01|15", "2021-01-02|16", "255:10:10|17"));
    EXPECT_THAT(rows_of("merge_cells" + ending),
                ElementsAre("Row Merge|null|Not Merged", "Column Merge|Chunk Merged|null"));
    EXPECT_THAT(rows_of("any_sheets" + ending),
                ElementsAre("1|2", "3|4", "5|6", StartsWith("This workbook contains 4 sheets")));
  }
  EXPECT_THAT(rows_of("biff5_write.xls"),
              ElementsAre("1|2|3|null", "true|false|null|sheetjs", "foo|bar|2014-02-19 14:30:00|0.3",
                          "baz|null|qux|null"));
  EXPECT_THAT(rows_of("xls_formula.xls"), ElementsAre("10", "20", "110", "65", "55"));
  EXPECT_THAT(rows_of("errors.xlsx"),
              ElementsAre("#DIV/0!", "#NAME?", "#VALUE!", "#NULL!", "#REF!", "#NUM!", "#N/A"));
  EXPECT_THAT(rows_of("richtext-namespaced.xlsx"),
              ElementsAre("inline string\nLine 2\nLine 3|shared string\nLine 2\nLine 3"));
  const auto continued = rows_of("sst_continue.xls");
  ASSERT_THAT(continued, SizeIs(136));
  for (int i = 0; i < 134; ++i) {
    EXPECT_EQ(continued[i],
              fmt::format("This is a long string with a serial number at the end {:04}", i + 1));
  }
  EXPECT_EQ(continued.back(), "New CONTINUE block");
  EXPECT_THAT(must(read_bytes(bytes_of("header-row.xlsx"))).columns,
              ElementsAre(StartsWith("columns:string column_a:")));
  EXPECT_THAT(read_bytes(bytes_of("no-header.xlsx")),
              FailsWith(ErrorKind::invalid, "--header 3 or --header none"));
}

TEST_F(Calamine, AProtectedOrCutWorkbookIsRefused) {
  const std::string whole = bytes_of("xls_formula.xls");
  EXPECT_THAT(read_bytes(whole.substr(0, whole.size() / 2)),
              FailsWith(ErrorKind::invalid, "damaged or cut short"));
  // Excel keeps an encrypted XLSX in the same container, under this name.
  std::string encrypted = whole;
  encrypted.replace(whole.find(encode("Workbook", "utf-16le")), 32, encode("EncryptedPackage", "utf-16le"));
  EXPECT_THAT(read_bytes(encrypted), FailsWith(ErrorKind::invalid, "protected by a password"));
}

}  // namespace
}  // namespace calve::files::testing
