#include "decode/source_position.h"

#include "base/testing/support.h"
#include "decode/plan.h"

namespace calve::decode {
namespace {

std::string position_of(std::string_view op, std::string_view source) {
  const std::string record = fmt::format(R"({{"op":"{}","source":{{{}}}}})", op, source);
  const std::string padded = record + std::string(record_padding, '\0');
  const auto reader = read_json_events();
  ChangeEvent event;
  EXPECT_FALSE(reader->read({padded.data(), record.size()}, event));
  std::string bytes;
  append_source_position(bytes, event);
  return bytes;
}

// Each is an op, and then the members of `source`.
bool is_older(std::string_view change, std::string_view stored) {
  const std::string left = position_of(change.substr(0, 1), change.substr(1));
  const std::string right = position_of(stored.substr(0, 1), stored.substr(1));
  return compare(SourcePosition::parse(left), SourcePosition::parse(right)) < 0;
}

TEST(SourcePosition, PostgresGoesByLsnUntilItsLogBeginsAnew) {
  EXPECT_TRUE(is_older(R"(u"lsn":9,"ts_ms":1000)", R"(u"lsn":4294967296,"ts_ms":1000)"));
  EXPECT_FALSE(is_older(R"(u"lsn":9)", R"(u"lsn":9)"));
  EXPECT_FALSE(is_older(R"(u"lsn":10,"ts_ms":1000)", R"(u"lsn":9,"ts_ms":999000)"));
  EXPECT_TRUE(is_older(R"(r"lsn":5,"ts_ms":2000)", R"(u"lsn":9,"ts_ms":1000)"));
  EXPECT_FALSE(is_older(R"(r"lsn":5,"ts_ms":62000)", R"(u"lsn":9,"ts_ms":1000)"));
}

TEST(SourcePosition, ATransactionThatWasOpenDuringASnapshotFollowsIt) {
  constexpr const char* snapshot = R"(r"lsn":100,"sequence":"[null,\"100\"]")";
  EXPECT_FALSE(is_older(R"(u"lsn":90,"sequence":"[null,\"90\"]")", snapshot));
  EXPECT_FALSE(is_older(R"(u"lsn":90,"sequence":"[\"120\",\"90\"]")", snapshot));
  EXPECT_TRUE(is_older(R"(u"lsn":90,"sequence":"[\"80\",\"90\"]")", snapshot));
  EXPECT_TRUE(is_older(R"(u"lsn":90,"sequence":"[\"120\",\"90\"]")", R"(u"lsn":100)"));
}

TEST(SourcePosition, MysqlGoesByGtidAcrossServersAndByTimeAcrossPrimaries) {
  EXPECT_TRUE(is_older(R"(u"file":"bin.999999","pos":900)", R"(u"file":"bin.1000000","pos":4)"));
  EXPECT_TRUE(is_older(R"(u"file":"bin.1","pos":4,"row":1)", R"(u"file":"bin.1","pos":4,"row":10)"));
  constexpr const char* stored = R"(u"gtid":"a-a:10","file":"old.7","pos":500,"ts_ms":5000)";
  EXPECT_TRUE(is_older(R"(u"gtid":"a-a:9","file":"new.9","pos":900,"ts_ms":5000)", stored));
  EXPECT_TRUE(is_older(R"(u"gtid":"a-a:10","file":"old.7","pos":400,"ts_ms":5000)", stored));
  EXPECT_FALSE(is_older(R"(u"gtid":"a-a:10","file":"new.1","pos":4,"ts_ms":5000)", stored));
  EXPECT_FALSE(is_older(R"(u"gtid":"b-b:1","file":"new.1","pos":4,"ts_ms":6000)", stored));
  EXPECT_TRUE(is_older(stored, R"(u"gtid":"b-b:1","file":"new.1","pos":4,"ts_ms":6000)"));
  EXPECT_FALSE(is_older(stored, R"(r"file":"old.7","pos":400,"ts_ms":9000)"));
  EXPECT_TRUE(is_older(R"(u"gtid":"0-2-9","file":"b.9")", R"(u"gtid":"0-1-10","file":"a.1")"));
}

TEST(SourcePosition, OthersGoByTheirCommitsOrElseByKafka) {
  EXPECT_TRUE(
      is_older(R"(u"commit_lsn":"00000027:00000758:0005")", R"(u"commit_lsn":"00000027:00000ac0:0002")"));
  EXPECT_TRUE(is_older(R"(u"commit_scn":"999")", R"(u"commit_scn":"1000")"));
  EXPECT_FALSE(is_older(R"(u"ts_ms":1000)", R"(u"ts_ms":2000)"));
  EXPECT_FALSE(is_older(R"(u"file":"","pos":0)", R"(u"lsn":9)"));
}

}  // namespace
}  // namespace calve::decode
