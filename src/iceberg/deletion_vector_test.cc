#include "iceberg/deletion_vector.h"

#include <nlohmann/json.hpp>

#include "base/testing/support.h"

namespace calve::iceberg {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;

Positions positions(std::initializer_list<uint64_t> rows) { return Positions::bitmapOfList(rows); }

TEST(DeletionVector, ReadsAndWritesJavasOwnSamplesByteForByte) {
  const auto folder = calve::testing::public_data("iceberg/org/apache/iceberg/deletes");
  if (!exists(folder)) GTEST_SKIP() << folder << " is absent";
  Positions containers;
  for (const uint64_t high : {uint64_t{0}, uint64_t{1} << 32}) {
    containers |= positions({high + 5 + 5 * (high >> 32), high + 7 + 13 * (high >> 32)});
  }
  const auto sample = [&](const std::string& name) {
    return calve::testing::read_file(folder / (name + "-position-index.bin"));
  };
  EXPECT_EQ(must(decode_deletion_vector(sample("empty"))), Positions());
  EXPECT_EQ(must(decode_deletion_vector(sample("small-alternating-values"))), positions({1, 3, 5, 7, 9}));
  EXPECT_EQ(must(decode_deletion_vector(sample("small-and-large-values"))),
            positions({100, 101, 2'147'483'747, 2'147'483'748}));
  EXPECT_TRUE(containers.isSubset(must(decode_deletion_vector(sample("all-container-types")))));
  for (const char* name :
       {"empty", "small-alternating-values", "small-and-large-values", "all-container-types"}) {
    EXPECT_EQ(encode_deletion_vector(must(decode_deletion_vector(sample(name)))), sample(name)) << name;
  }
}

TEST(DeletionVector, AnyDamageIsNoticed) {
  const std::string blob = encode_deletion_vector(positions({1, 70'000, uint64_t{1} << 40}));
  for (size_t at = 0; at < blob.size(); ++at) {
    std::string damaged = blob;
    damaged[at] ^= 0x10;
    EXPECT_THAT(decode_deletion_vector(damaged), FailsWith(ErrorKind::corrupt, "deletion vector")) << at;
    EXPECT_THAT(decode_deletion_vector(blob.substr(0, at)), FailsWith(ErrorKind::corrupt, "deletion vector"))
        << at;
  }
}

TEST(DeletionVector, APuffinFilesFooterAgreesWithTheManifest) {
  PuffinBuilder builder("memory://t/deletes.puffin");
  builder.add({.location = "a \"quoted\" name"}, positions({1, 2}));
  builder.add({.location = "b"}, positions({9}));
  const auto [bytes, vectors] = std::move(builder).finish();

  const size_t footer = bytes.find("PFA1", 4) + 4;
  const size_t footer_bytes = bytes.size() - 12 - footer;
  EXPECT_EQ(
      bytes.substr(footer + footer_bytes),
      std::string({static_cast<char>(footer_bytes), static_cast<char>(footer_bytes >> 8), 0, 0, 0, 0, 0, 0}) +
          "PFA1");
  const auto blobs = nlohmann::json::parse(bytes.substr(footer, footer_bytes))["blobs"];
  ASSERT_EQ(blobs.size(), 2);
  for (const auto& [blob, vector] : std::views::zip(blobs, vectors)) {
    EXPECT_EQ(blob["offset"], *vector.content_offset);
    EXPECT_EQ(blob["length"], *vector.content_bytes);
    EXPECT_EQ(blob["properties"]["referenced-data-file"], *vector.referenced_data_file);
    EXPECT_EQ(must(decode_deletion_vector(bytes.substr(*vector.content_offset, *vector.content_bytes)))
                  .cardinality(),
              vector.record_count);
    EXPECT_EQ(vector.size_bytes, bytes.size());
  }
}

}  // namespace
}  // namespace calve::iceberg
