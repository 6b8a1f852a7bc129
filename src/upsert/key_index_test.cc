#include "upsert/key_index.h"

#include "base/testing/support.h"
#include "base/units.h"

namespace calve::upsert {
namespace {

using calve::testing::must;

IndexedFile& add_file(KeyIndex& index, const std::string& name, std::span<const std::string> keys) {
  IndexedFile& file = index.add_file({.location = name}, IndexedFile::Kind::rows);
  for (const auto part : std::views::chunk(keys, 37)) {
    std::vector<Note> notes;
    for (const std::string& key : part) notes.push_back({key, key});
    must(index.add_rows(file, notes));
  }
  return file;
}

using Found = std::set<std::pair<std::string, RowAddress>>;

Found find(KeyIndex& index, const std::set<std::string>& keys) {
  const std::vector<std::string_view> sought(keys.begin(), keys.end());
  Found found;
  must(index.find(sought, [&](size_t key, RowAddress row, const Note& note) {
    EXPECT_EQ(note.order, sought[key]);
    EXPECT_TRUE(found.emplace(sought[key], row).second);
  }));
  return found;
}

struct Conditions {
  size_t memory_bytes;
  uint64_t hash_mask;
};

class KeyIndexUnder : public ::testing::TestWithParam<Conditions> {};

TEST_P(KeyIndexUnder, FindsExactlyTheLiveRowsOfEachKey) {
  const auto budget = std::make_shared<MemoryBudget>(GetParam().memory_bytes);
  {
    KeyIndex index({budget, GetParam().hash_mask});
    SeededRandom random(7);
    const auto any_key = [&] {
      return std::string(random.below(3) * 20, 'x') + std::to_string(random.below(300));
    };
    Found model;
    for (int round = 0; round < 30; ++round) {
      std::vector<std::string> keys(random.below(200));
      std::ranges::generate(keys, any_key);
      const IndexedFile& file = add_file(index, std::to_string(round), keys);
      for (const auto [position, key] : std::views::enumerate(keys))
        model.emplace(key, RowAddress{file.number, static_cast<uint32_t>(position)});

      std::vector<RowAddress> retired;
      std::erase_if(model, [&](const auto& entry) {
        return random.one_in(10) && (retired.push_back(entry.second), true);
      });
      index.retire(retired);
      const auto gone = static_cast<uint32_t>(random.below(60));
      index.drop_files([&](const IndexedFile& each) { return each.number == gone; });
      std::erase_if(model, [&](const auto& entry) { return entry.second.file == gone; });
      must(index.tidy());

      std::set<std::string> sought;
      std::generate_n(std::inserter(sought, sought.end()), 100, any_key);
      Found expected = model;
      std::erase_if(expected, [&](const auto& entry) { return !sought.contains(entry.first); });
      ASSERT_EQ(find(index, sought), expected);
      ASSERT_EQ(index.live_rows(), model.size());
    }
    EXPECT_EQ(index.rows_on_disk() > 0, GetParam().memory_bytes < 1_MiB);
  }
  EXPECT_EQ(budget->left(), GetParam().memory_bytes);
}

constexpr uint64_t sixteen_hashes = 0xC000'0003'0000'0000;
INSTANTIATE_TEST_SUITE_P(, KeyIndexUnder,
                         ::testing::Values(Conditions{1_MiB, UINT64_MAX}, Conditions{1_MiB, sixteen_hashes},
                                           Conditions{20_KiB, UINT64_MAX}, Conditions{0, sixteen_hashes}));

std::vector<std::string> long_keys(size_t first, size_t count) {
  std::vector<std::string> keys(count);
  for (std::string& key : keys) key = fmt::format("{:040}", first++);
  return keys;
}

TEST(KeyIndex, TakesAtMost32BytesAKeyHoweverLongAndGivesThemBack) {
  KeyIndex index({});
  for (size_t file = 0; file < 16; ++file) {
    add_file(index, std::to_string(file), long_keys(file * 5000, 5000));
    EXPECT_LE(index.memory_bytes(), 32 * index.live_rows());
  }
  index.drop_files([](const IndexedFile& file) { return file.number > 4; });
  must(index.tidy());
  EXPECT_LE(index.memory_bytes(), 32 * 20'000);
}

TEST(KeyIndex, DeadRowsDoNotPileUpOnDisk) {
  KeyIndex index({std::make_shared<MemoryBudget>(0)});
  const uint32_t kept = add_file(index, "kept", long_keys(0, 10)).number;
  add_file(index, "gone", long_keys(10, 20'000));
  index.drop_files([&](const IndexedFile& file) { return file.number != kept; });
  must(index.tidy());
  EXPECT_EQ(index.rows_on_disk(), 10);
  EXPECT_EQ(find(index, {long_keys(3, 1)[0]}).size(), 1);
}

}  // namespace
}  // namespace calve::upsert
