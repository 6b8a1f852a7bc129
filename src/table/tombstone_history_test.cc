#include "table/tombstone_history.h"

#include "base/testing/support.h"
#include "table/committer.h"
#include "table/testing/test_table.h"

namespace calve::table {
namespace {

using calve::testing::must;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Each file is known by one letter, and the earlier letter is the older.
class TombstoneHistoryTest : public ::testing::Test {
 protected:
  static TombstoneFile file_called(char letter) {
    return {.location = {letter}, .newest = from_epoch_micros(letter)};
  }

  static std::string letters_of(const Tombstones& tombstones) {
    std::string letters;
    for (const TombstoneFile& file : tombstones.files) letters += file.location;
    return letters;
  }

  iceberg::Snapshot commit(const Tombstones& after) {
    const Tombstones before = history().present();
    Commit commit{.table_uuid = table_.metadata->uuid, .extras = [&](int64_t sequence) {
                    return iceberg::TableChange{.updates = {replace_tombstones(before, after, sequence)}};
                  }};
    table_ = must(Committer(*lake_.catalog, table_.name, commit, lake_.clock, lake_.random).run()).table;
    return *table_.metadata->current_snapshot();
  }

  iceberg::Snapshot keep_only(std::string_view letters, std::string ordered_by = "") {
    Tombstones after = history().present();
    std::erase_if(after.files, [&](const TombstoneFile& file) { return !letters.contains(file.location); });
    for (const char letter : letters) {
      if (!letters_of(after).contains(letter)) after.files.push_back(file_called(letter));
    }
    after.ordered_by = std::move(ordered_by);
    return commit(after);
  }

  void change(const iceberg::TableChange& change) {
    table_ = must(lake_.catalog->commit(table_.name, change));
  }
  void expire(const iceberg::Snapshot& snapshot) {
    change({.updates = {iceberg::RemoveSnapshots{{snapshot.id}}}});
  }
  TombstoneHistory history() { return must(TombstoneHistory::read(*lake_.catalog, table_)); }

  testing::TestLake lake_;
  catalog::Table table_ = testing::TestTable(lake_, "keyed", {testing::column("id", "long")}).get();
};

TEST_F(TombstoneHistoryTest, GivesEachSnapshotItsOwnFilesInOrderThroughAnyRollbacks) {
  std::vector<std::pair<iceberg::Snapshot, std::string>> states;
  for (const char* letters : {"", "a", "ab", "bc", "d"}) states.emplace_back(keep_only(letters), letters);
  for (const size_t target : {2, 0, 3, 1, 6, 4, 5}) {
    const auto [snapshot, letters] = states[target];
    states.emplace_back(commit(history().at(snapshot)), letters);
    for (const auto& [each, its_letters] : states) {
      EXPECT_EQ(letters_of(history().at(each)), its_letters) << "after a rollback to " << target;
      EXPECT_FALSE(history().at(each).forgotten_through);
    }
  }
}

TEST_F(TombstoneHistoryTest, NeedsAFileOnlyWhileASnapshotHasIt) {
  const iceberg::Snapshot first = keep_only("a");
  const iceberg::Snapshot second = keep_only("b");
  const iceberg::Snapshot restored = commit(history().at(first));
  expire(first);
  EXPECT_THAT(history().unneeded(), IsEmpty());
  keep_only("c");
  expire(second);
  EXPECT_THAT(history().unneeded(), ElementsAre("b"));
  expire(restored);
  EXPECT_THAT(history().unneeded(), ElementsAre("a", "b"));
  EXPECT_THAT(history().needed(), IsEmpty());
}

TEST_F(TombstoneHistoryTest, RestoresNoOrderValuesOfOtherColumns) {
  const iceberg::Snapshot first = keep_only("a", "version");
  keep_only("b", "version");
  EXPECT_TRUE(history().at(first).files.at(0).has_orders);
  keep_only("b", "time");
  EXPECT_FALSE(history().at(first).files.at(0).has_orders);
}

TEST_F(TombstoneHistoryTest, OwnsUpToAListThatIsMissingOrDamaged) {
  const iceberg::Snapshot first = keep_only("a");
  keep_only("b");
  Tombstones listed = history().present();
  listed.former_list = table_.metadata->location + "/list.former";
  const std::string whole = to_json(std::exchange(listed.former, {}));
  commit(listed);
  for (const std::string& text : {std::string(), whole.substr(0, 30), whole}) {
    if (!text.empty()) must(table_.store->put(listed.former_list, text, storage::Put::replace_unsynced));
    EXPECT_EQ(letters_of(history().at(first)), text == whole ? "a" : "");
    EXPECT_EQ(history().at(first).forgotten_through.has_value(), text != whole);
  }
}

TEST_F(TombstoneHistoryTest, GoesByTimeForFilesWithNoSequenceNumber) {
  const iceberg::Snapshot first = keep_only("");
  Tombstones unnumbered{.files = {file_called('a'), file_called('b')}, .restorable_from = std::nullopt};
  unnumbered.files[1].newest = first.timestamp + 1s;
  change({.updates = {iceberg::SetProperties{{{std::string(tombstones_property), to_json(unnumbered)}}}}});
  EXPECT_EQ(letters_of(history().at(first)), "a");
  EXPECT_EQ(history().at(first).forgotten_through, first.timestamp);
}

}  // namespace
}  // namespace calve::table
