#include "avro/compression.h"
#include "base/testing/support.h"
#include "files/inflate.h"
#include "files/json_split.h"
#include "files/testing/reading.h"

namespace calve::files::testing {
namespace {

using namespace ::testing;
using namespace calve::testing;

// Each record after its line, with the text given `step` bytes at a time.
Result<std::vector<std::string>> split_in_steps(std::string_view text, size_t step) {
  JsonSplitter splitter({});
  std::vector<JsonRecord> records;
  for (size_t done = 0, end = 0; end < text.size();) {
    end = std::min(end + step, text.size());
    done += CALVE_TRY(splitter.split(text.substr(done, end - done), end == text.size(), records));
  }
  std::vector<std::string> spelled;
  spelled.reserve(records.size());
  for (const JsonRecord& record : records) spelled.push_back(fmt::format("{} {}", record.line, record.text));
  return spelled;
}

TEST(JsonSplit, FindsRecordsInEveryLayoutHoweverItIsCut) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> cases{
      {R"({"a":1})", {R"(1 {"a":1})"}},
      {"\uFEFF{\"a\":1}\r\n\r\n {\"a\":2} \r\n", {R"(1 {"a":1})", R"(3 {"a":2})"}},
      {"{}\r{}\r{}", {"1 {}", "2 {}", "3 {}"}},
      {"[{\"a\":\"]\\\"}\"},\n {\"b\":[{}]}, 5]", {R"(1 {"a":"]\"}"})", R"(2 {"b":[{}]})", "2 5"}},
      {" [ ] ", {}},
      {"{\n \"a\": 1\n}\n{\n}", {"1 {\n \"a\": 1\n}", "4 {\n}"}},
      {"{\"a\": [\n{}\n]}", {"1 {\"a\": [\n{}\n]}"}},
      {R"({"a":1}{"a":2} {})", {R"(1 {"a":1})", R"(1 {"a":2})", "1 {}"}},
      // A bad line keeps to itself.
      {"{\"a\":1\n{\"b\":2}\n", {R"(1 {"a":1)", R"(2 {"b":2})"}},
      {"{\"a\":\n{\"b\":2}\n{}", {R"(1 {"a":)", R"(2 {"b":2})", "3 {}"}},
      {"{\"a\n{\"b\":2}", {R"(1 {"a)", R"(2 {"b":2})"}},
      {"{}\n{\"a\":\n[\n{}", {"1 {}", R"(2 {"a":)", "3 [", "4 {}"}},
      {"oops\n{}", {"1 oops", "2 {}"}},
  };
  for (const auto& [text, expected] : cases) {
    for (const size_t step : {1, 3, 1000})
      EXPECT_EQ(must(split_in_steps(text, step)), expected) << text << " by " << step;
  }
}

TEST(JsonSplit, ABrokenArrayNamesItsLine) {
  for (const std::string_view text : {"[{},\n{}", "[{}\n{}]", "[{},\n]", "[{},\n{\"a\":", "[{}]\nx",
                                      "[\n,{}]", "[\n{\"a\n\"}]", "{}{}\n{"}) {
    EXPECT_THAT(split_json(text), FailsWith(ErrorKind::invalid, "line 2: ")) << text;
  }
  EXPECT_THAT(must(split_json("[1\n{}", {.format = Format::jsonl})), SizeIs(2));
}

TEST(JsonFile, StreamsAnArrayLargerThanAPiece) {
  const std::string record = R"({"a":")" + std::string(5000, 'x') + "\"}";
  std::string text = "[" + record;
  for (int i = 1; i < 300; ++i) text += ",\n" + record;
  const Contents contents = must(read_bytes(text + "]", {}, {.record_bytes_max = 6000}));
  EXPECT_EQ(contents.rows, std::vector(300, record));
  EXPECT_EQ(contents.places.back(), 300);
  EXPECT_THAT(read_bytes(text, {}, {.record_bytes_max = 100}),
              FailsWith(ErrorKind::invalid, "line 1: the record is larger"));
}

TEST(JsonFile, MayBeCompressedOrInUtf16) {
  const std::string text = "{\"a\":\"é\"}\n";
  for (const std::string& bytes :
       {encode("\uFEFF" + text, "utf-16le"), must(avro::compress(avro::Codec::zstd, text))}) {
    EXPECT_THAT(must(read_bytes(bytes)).rows, ElementsAre("{\"a\":\"é\"}"));
  }
}

TEST(JsonFile, IsRefusedIfEmpty) {
  EXPECT_THAT(read_files({{"a.json", "\n"}}), FailsWith(ErrorKind::invalid, "a.json: it is empty"));
  EXPECT_THAT(must(read_bytes("[]")).rows, IsEmpty());
}

TEST(Inflate, StopsAtItsLimit) {
  const std::string text(100'000, 'x');
  for (const avro::Codec codec : {avro::Codec::gzip, avro::Codec::zstd}) {
    const std::string bytes = must(avro::compress(codec, text));
    const Compression compression = compression_of(bytes);
    EXPECT_EQ(must(inflate(compression, bytes, text.size())), text);
    EXPECT_EQ(must(inflate(compression, bytes, text.size() - 1)), std::nullopt);
    EXPECT_THAT(inflate(compression, bytes.substr(0, bytes.size() - 1), 1_MiB),
                FailsWith(ErrorKind::invalid, "cut short"));
    EXPECT_THAT(inflate(compression, bytes + "trailing", 1_MiB), FailsWith(ErrorKind::invalid, "damaged"));
  }
}

}  // namespace
}  // namespace calve::files::testing
