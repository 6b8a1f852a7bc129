#pragma once

#include <deque>
#include <set>

#include <absl/container/flat_hash_map.h>

#include "table/tombstones.h"
#include "upsert/drafts.h"

namespace calve::upsert {

// Plays changes in order against what the index has, and keeps only the last word on each key. It reads no
// data file and writes nothing. For one use.
class Resolver {
 public:
  struct Setting {
    const Options& options;
    Purpose purpose;
    KeyIndex& index;
    table::Tombstones& tombstones;  // Its void deletes are kept up to date.
    bool may_span_logs = false;     // An offset may have been used twice, as after a topic was re-created.
  };

  Resolver(Setting setting, ChangeGroup group, Verdicts& verdicts)
      : setting_(setting), group_(group), verdicts_(verdicts) {}

  // `changes` has no truncate. The result points into the group and into this.
  Result<Resolution> resolve(std::span<const Image> changes);

 private:
  // What a key has now: nothing, a row or a tombstone.
  struct State : Draft {
    [[nodiscard]] bool has_row() const { return exists && kind == IndexedFile::Kind::rows; }

    bool exists = false;
    bool is_changed = false;
  };

  uint32_t state_for(std::string_view key);
  Result<> look_up(uint32_t first_state);
  Result<uint32_t> looked_up_state(std::string_view key);
  std::string_view keep(std::string_view bytes);

  Result<Verdict> play(Image change, uint32_t state);
  [[nodiscard]] bool precedes_forgotten_deletes(const Note& late) const;
  bool settle_whose_order(const Note& late, uint32_t state);
  bool follows_void_delete(const Note& note, const Change& change, bool is_late);
  Result<bool> may_live_on(const Note& late, const Note& stored);
  Result<Verdict> put(Image change, const Note& note, uint32_t state);
  Result<Verdict> erase(Image change, const Note& note, uint32_t state);
  void replace(uint32_t state, const Draft& draft);
  Image merge(Image newer, Image older);
  std::string_view with_position_of(std::string_view stored, char op, std::optional<int64_t> time_ms);

  Result<uint32_t> meeting_at(std::string_view position);
  Result<Verdict> hand_on_nothing(std::string_view position, bool may_have_met);
  enum class Passage { arrival, departure };
  Result<> note_passage(std::string_view key, std::string_view position, Passage passage);
  Result<> hand_on(std::string_view position, Image values, Image record);
  Result<> mend(std::string_view key, Image values);

  [[nodiscard]] const Change& entry_of(Image change) const {
    return group_[change.source]->entries[change.position];
  }
  [[nodiscard]] bool is_debezium() const { return setting_.options.mode == Mode::debezium; }

  Setting setting_;
  ChangeGroup group_;
  Verdicts& verdicts_;
  absl::flat_hash_map<std::string_view, uint32_t> state_by_key_;
  std::vector<State> states_;
  std::vector<Candidate> found_;  // The rows that the index has, each with its state.
  std::set<std::pair<uint32_t, std::string_view>> remembered_deletes_;  // For a retry: state and place.
  std::vector<Merge> merges_;
  std::deque<std::string> kept_;  // In blocks.
  std::string last_meeting_;      // The highest position of a change of key,
  bool has_searched_ = false;     // the index's included.
};

}  // namespace calve::upsert
