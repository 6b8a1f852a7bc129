#include <arrow/adapters/orc/adapter.h>
#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <arrow/json/from_string.h>
#include <parquet/arrow/writer.h>

#include "avro/container.h"
#include "base/testing/support.h"
#include "base/text.h"
#include "files/byte_stream.h"
#include "files/testing/reading.h"

namespace calve::files::testing {
namespace {

using namespace ::testing;
using namespace calve::testing;

using ArrowColumns = std::vector<std::tuple<std::string, std::shared_ptr<arrow::DataType>, std::string>>;

std::string written_as(Format format, const ArrowColumns& columns, bool uses_int96 = false) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const auto& [name, type, json] : columns) {
    fields.push_back(arrow::field(name, type));
    arrays.push_back(*arrow::json::ArrayFromJSONString(type, json));
  }
  const auto table = arrow::Table::Make(arrow::schema(fields), arrays);
  const auto sink = *arrow::io::BufferOutputStream::Create();
  if (format == Format::orc) {
    const auto writer = *arrow::adapters::orc::ORCFileWriter::Open(sink.get());
    CALVE_CHECK(writer->Write(*table).ok() && writer->Close().ok());
  } else {
    parquet::ArrowWriterProperties::Builder properties;
    if (uses_int96) properties.enable_deprecated_int96_timestamps();
    CALVE_CHECK(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), sink, /*chunk_size=*/100,
                                           parquet::default_writer_properties(), properties.build())
                    .ok());
  }
  return (*sink->Finish())->ToString();
}

TEST(Columnar, KeepsTypesAndNesting) {
  const ArrowColumns columns{
      {"Unit Price", arrow::decimal128(9, 2), R"(["-12.50", null])"},
      {"day", arrow::date32(), "[20458, null]"},
      {"at", arrow::timestamp(arrow::TimeUnit::NANO, "UTC"), "[1000, null]"},
      {"fine", arrow::timestamp(arrow::TimeUnit::NANO), "[1001, null]"},
      {"tags", arrow::list(arrow::utf8()), R"([["a", null], []])"},
      {"geo", arrow::struct_({{"lat", arrow::float64()}}), R"([{"lat": 1.5}, null])"},
      {"counts", arrow::map(arrow::utf8(), arrow::int8()), R"([[["k", 1]], null])"},
      {"by_id", arrow::map(arrow::int32(), arrow::boolean()), "[[[7, true]], null]"},
  };
  for (const Format format : {Format::parquet, Format::orc}) {
    const Contents contents = must(read_bytes(written_as(format, columns)));
    EXPECT_THAT(contents.columns,
                ElementsAre("Unit Price:decimal(9,2) day:date at:timestamp-micros fine:local-timestamp-nanos "
                            "tags:array geo:record counts:map by_id:array"));
    EXPECT_THAT(
        contents.rows,
        ElementsAre(
            R"(-1250e-2|2026-01-05|1970-01-01T00:00:00.000001Z|1001|["a",null]|{"lat":1.5}|{"k":1}|[{"key":7,"value":true}])",
            "null|null|null|null|[]|null|null|null"));
  }
}

TEST(Columnar, GivesEachRowOnceAndRefusesDamage) {
  std::vector<int> numbers(500);
  std::ranges::iota(numbers, 1);
  for (const Format format : {Format::parquet, Format::orc}) {
    const std::string bytes = written_as(format, {{"n", arrow::int64(), fmt::format("{}", numbers)}});
    const Contents contents = must(read_bytes(bytes));
    EXPECT_EQ(fmt::format("{}", fmt::join(contents.rows, " ")), fmt::format("{}", fmt::join(numbers, " ")));
    EXPECT_THAT(contents.places, ElementsAreArray(numbers));
    EXPECT_THAT(read_bytes(bytes.substr(0, bytes.size() - 9)),
                FailsWith(ErrorKind::invalid, "upload: it is damaged or cut short"));
  }
}

TEST(Columnar, FarTimestampsDoNotWrapAround) {
  const ArrowColumns columns{
      {"until", arrow::timestamp(arrow::TimeUnit::MICRO), R"(["9999-12-31 00:00:00"])"}};
  EXPECT_THAT(must(read_bytes(written_as(Format::parquet, columns, /*uses_int96=*/true))).rows,
              ElementsAre("9999-12-31T00:00:00"));
  EXPECT_THAT(read_bytes(written_as(Format::orc, columns)),
              FailsWith(ErrorKind::invalid, "outside the years 1678 to 2261"));
}

TEST(Survey, AnOutageIsNotDamage) {
  class FailingObject final : public storage::ObjectReader {
   public:
    explicit FailingObject(std::string_view bytes) : object_(object_in_memory(bytes)) {}
    [[nodiscard]] int64_t size() const override { return object_->size(); }
    Result<> read_at(int64_t position, std::span<char> into) const override {
      if (position + std::ssize(into) > 4096) return fail(ErrorKind::unavailable, "the bucket is down");
      return object_->read_at(position, into);
    }

   private:
    std::shared_ptr<const storage::ObjectReader> object_;
  };
  for (const std::string start : {"PAR1\x01", "ORC\x01", "PK\x03\x04", "a,b\n"}) {
    const std::string bytes = start + std::string(10'000, 'x');
    const Input input{"file", [&] { return std::make_shared<FailingObject>(bytes); }};
    EXPECT_THAT(survey({input}, {}).transform([](auto&&) {}),
                FailsWith(ErrorKind::unavailable, "the bucket is down"))
        << start;
  }
}

TEST(AvroFile, StreamsItsBlocks) {
  avro::ContainerWriter writer(R"({"type":"record","name":"r","fields":[{"name":"text","type":"string"}]})",
                               {});
  std::vector<std::string> texts;
  for (int i = 0; i < 300; ++i) {
    writer.encoder().write_bytes(texts.emplace_back(std::string(10'000, 'x') + std::to_string(i)));
    must(writer.end_record());
  }
  const std::string bytes = must(std::move(writer).finish());
  const Contents contents = must(read_bytes(bytes));
  EXPECT_EQ(contents.rows, texts);
  EXPECT_EQ(contents.places.back(), 300);
  EXPECT_THAT(read_bytes(bytes.substr(0, bytes.size() - 20)),
              FailsWith(ErrorKind::invalid, "record 211: the Avro file is cut short"));
  EXPECT_THAT(read_bytes(bytes, {}, {.record_bytes_max = 100}),
              FailsWith(ErrorKind::invalid, "record 1: it is larger"));
}

TEST(AvroFile, ReadsAvrosOwnSamples) {
  const auto folder = public_data("avro/data");
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << folder << " is absent";
  std::vector<std::string> expected;
  for (const std::string& line : split(trim(read_file(folder / "weather.json")), '\n')) {
    const auto record = nlohmann::json::parse(line);
    expected.push_back(fmt::format("{}|{}|{}", record["station"].get<std::string>(), record["time"].dump(),
                                   record["temp"].dump()));
  }
  for (const std::string name :
       {"weather", "weather-deflate", "weather-snappy", "weather-zstd", "weather-sorted"}) {
    EXPECT_THAT(must(read_bytes(read_file(folder / (name + ".avro")))).rows,
                UnorderedElementsAreArray(expected))
        << name;
  }
}

}  // namespace
}  // namespace calve::files::testing
