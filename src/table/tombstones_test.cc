#include "table/tombstones.h"

#include "base/testing/support.h"

namespace calve::table {
namespace {

Tombstones after_truncates(int64_t count) {
  Tombstones stored;
  for (int64_t number = 1; number <= count; ++number) {
    Tombstones next = stored;
    next.truncation = std::to_string(number);
    iceberg::TableMetadata table;
    for (const auto& [name, text] : replace_tombstones(stored, next, number * 10).updates)
      table.properties[name] = text;
    stored = calve::testing::must(read_tombstones(table));
  }
  return stored;
}

TEST(Tombstones, KnowTheTruncateThatHeldAtASnapshot) {
  const Tombstones tombstones = after_truncates(2);
  EXPECT_EQ(tombstones.truncation_at(9), "");
  EXPECT_EQ(tombstones.truncation_at(10), "1");
  EXPECT_EQ(tombstones.truncation_at(19), "1");
  EXPECT_EQ(tombstones.truncation_at(20), "2");
}

TEST(Tombstones, NeverGiveAnOldSnapshotALaterTruncate) {
  const Tombstones tombstones = after_truncates(100);
  EXPECT_EQ(tombstones.earlier_truncations.size(), 16);
  EXPECT_EQ(tombstones.truncation_at(15), "");
  EXPECT_EQ(tombstones.truncation_at(855), "85");
}

}  // namespace
}  // namespace calve::table
