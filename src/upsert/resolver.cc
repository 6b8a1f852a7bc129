#include "upsert/resolver.h"

#include "base/units.h"
#include "upsert/key_bytes.h"
#include "upsert/precedence.h"

namespace calve::upsert {
namespace {

using decode::SourcePosition;
using Act = Change::Act;
using Kind = IndexedFile::Kind;

// In the place of the tombstone at which the halves of a change of key meet.
constexpr std::string_view awaits_values = "?";  // The insert has come, with placeholders.
constexpr std::string_view has_no_values = "-";  // The delete has come, and found no row.
// As its order: no row wants the values.
constexpr std::string_view no_heir(&key_change_mark, 1);

// Only PostgreSQL gives the two halves of a change of key one position, which no other change has.
std::string_view key_change_position(const Change& change, const Note& note) {
  const SourcePosition source = change.changes_key ? SourcePosition::parse(note.order) : SourcePosition{};
  return source.log == decode::postgres_log ? source.position : "";
}

// The insert in a change of key may set one that it does not carry. A filter hides whether it does.
bool sets_large_value(const Change& change, const Note& note) {
  return change.has_large_value || (change.changes_key && (change.lacks_values || change.act == Act::erase) &&
                                    SourcePosition::parse(note.order).op != 'd');
}

bool marks_deleted(const SourcePosition& source) { return source.op == 'd' || source.op == 't'; }

}  // namespace

Result<Resolution> Resolver::resolve(std::span<const Image> changes) {
  state_by_key_.reserve(changes.size());
  states_.reserve(changes.size());
  std::vector<uint32_t> states;
  states.reserve(changes.size());
  for (const Image change : changes)
    states.push_back(state_for(group_[change.source]->keys[change.position]));
  CALVE_TRY(look_up(0));

  for (const auto [change, state] : std::views::zip(changes, states)) {
    const Verdict verdict = CALVE_TRY(play(change, state));
    if (entry_of(change).is_record) verdicts_[change.source][change.position] = verdict;
  }

  Resolution resolution{.merges = std::move(merges_)};
  resolution.drafts.reserve(states_.size());
  for (const State& state : states_) {
    if (!state.is_changed) continue;
    resolution.drafts.push_back(state);
    // Nothing in a soft-deleted row says whose order it has.
    if (state.has_row() && state.note.inherits_order && !is_debezium())
      resolution.drafts.push_back({Kind::tombstones, state.note});
  }
  for (const auto& [row, state] : found_) {
    if (states_[state].is_changed) resolution.replaced.push_back(row);
  }
  return resolution;
}

uint32_t Resolver::state_for(std::string_view key) {
  const auto [entry, is_new] = state_by_key_.try_emplace(key, states_.size());
  if (is_new) states_.emplace_back().note.key = key;
  return entry->second;
}

Result<> Resolver::look_up(uint32_t first_state) {
  std::vector<std::string_view> keys;
  keys.reserve(states_.size() - first_state);
  for (const State& state : std::span(states_).subspan(first_state)) keys.push_back(state.note.key);
  const KeyIndex& index = setting_.index;
  // A row outranks any tombstone, which is then from before it, or from before a rollback.
  const auto standing = [&](RowAddress row) {
    return std::pair(index.file_of(row).kind == Kind::rows, index.file_of(row).rank);
  };

  return setting_.index.find(keys, [&](size_t key, RowAddress row, const Note& note) {
    found_.push_back({row, static_cast<uint32_t>(first_state + key)});
    State& state = states_[first_state + key];
    if (setting_.purpose == Purpose::retry && index.file_of(row).kind == Kind::tombstones)
      remembered_deletes_.emplace(first_state + key, keep(note.place));
    if (std::exchange(state.exists, true) && standing(row) < standing(state.record.address())) return;
    const IndexedFile& file = index.file_of(row);
    const std::optional<int64_t>& first_row_id = file.description.first_row_id;
    state.kind = file.kind;
    state.note = {state.note.key, keep(note.order), keep(note.place),
                  note.row_id < 0 && first_row_id ? *first_row_id + row.position : note.row_id,
                  note.inherits_order};
    state.values = state.record = {Image::Kind::stored, row.file, row.position};
  });
}

Result<uint32_t> Resolver::looked_up_state(std::string_view key) {
  const auto first_new = static_cast<uint32_t>(states_.size());
  const uint32_t state = state_for(key);
  return look_up(first_new).transform([&] { return state; });
}

std::string_view Resolver::keep(std::string_view bytes) {
  if (bytes.empty()) return {};
  if (kept_.empty() || kept_.back().capacity() - kept_.back().size() < bytes.size()) {
    kept_.emplace_back().reserve(std::max(bytes.size(), 16_KiB));
  }
  const std::string_view block = kept_.back().append(bytes);
  return block.substr(block.size() - bytes.size());
}

Result<Verdict> Resolver::play(Image change, uint32_t state) {
  const Changes& changes = *group_[change.source];
  const Change& entry = entry_of(change);
  const Note note{states_[state].note.key, changes.orders[change.position], changes.places[change.position]};
  table::Tombstones& tombstones = setting_.tombstones;
  // It names no key that could be remembered, so a dead letter from before it may be of the row that it
  // deletes.
  if (note.key.empty() && !is_debezium()) {
    tombstones.forgotten_through =
        std::max(tombstones.forgotten_through, {from_epoch_micros(Place::parse(note.place)->timestamp_us)});
  }
  const Mode mode = setting_.options.mode;
  const bool is_truncated = !tombstones.truncation.empty() &&
                            is_stale(note, {.order = tombstones.truncation}, mode, Purpose::stream);
  if (setting_.purpose == Purpose::retry && !is_debezium() && !settle_whose_order(note, state))
    return Verdict::too_old;
  const bool is_late =
      is_truncated || (states_[state].exists && is_stale(note, states_[state].note, mode, setting_.purpose));
  if (follows_void_delete(note, entry, is_late) || note.key.empty()) return Verdict::null_value;
  if (setting_.purpose == Purpose::retry && states_[state].exists && !is_truncated) {
    const Note stored = states_[state].note;
    if (setting_.may_span_logs && is_order_in_doubt(note, stored, mode)) return Verdict::unordered;
    if (is_late && sets_large_value(entry, note) && CALVE_TRY(may_live_on(note, stored)))
      return Verdict::doubtful_value;
    // Its null value has deleted the row meanwhile, with the values that the new key needs.
    if (const std::string_view key_change = key_change_position(entry, note);
        is_late && entry.act == Act::erase && !key_change.empty() &&
        CALVE_TRY(hand_on_nothing(key_change, /*may_have_met=*/false)) == Verdict::unavailable_value)
      return Verdict::unavailable_value;
  }
  if (is_late) return Verdict::superseded;

  // The key may have been deleted since, and that tombstone forgotten; an earlier delete's may be a retry's.
  const bool adds_row = entry.act == Act::put || (entry.is_marked && setting_.options.has_soft_deletes);
  if (setting_.purpose == Purpose::retry && adds_row && !states_[state].has_row() &&
      precedes_forgotten_deletes(note))
    return Verdict::too_old;
  return entry.act == Act::put ? put(change, note, state) : erase(change, note, state);
}

bool Resolver::precedes_forgotten_deletes(const Note& late) const {
  const std::optional<Instant>& through = setting_.tombstones.forgotten_through;
  return through && Place::parse(late.place)->timestamp_us <= epoch_micros(*through);
}

// A stored soft-deleted row only hints at whether its delete had an order of its own: a filter's has, but
// leaves no marker, and a null value may follow a marker. A tombstone beside it says that it had none. False
// if that matters to this change, and may have been forgotten.
bool Resolver::settle_whose_order(const Note& late, uint32_t state) {
  if (!states_[state].has_row() || states_[state].is_changed) return true;
  Note settled = states_[state].note;
  settled.inherits_order = remembered_deletes_.contains({state, settled.place});
  const auto is_stale_against = [&](const Note& stored) {
    return is_stale(late, stored, setting_.options.mode, Purpose::retry);
  };
  if (is_stale_against(states_[state].note) && !is_stale_against(settled) && precedes_forgotten_deletes(late))
    return false;
  states_[state].note = settled;
  return true;
}

// Debezium follows each delete with a null value, which has no position of its own to show that it is sent
// again.
bool Resolver::follows_void_delete(const Note& note, const Change& change, bool is_late) {
  auto& void_deletes = setting_.tombstones.void_deletes;
  const bool is_void_delete = is_late && change.act == Act::erase;
  if (!is_debezium() || setting_.purpose != Purpose::stream || !change.is_record ||
      (void_deletes.empty() && !is_void_delete))
    return false;
  const Place place = *Place::parse(note.place);
  const std::pair log(std::string(place.topic), static_cast<int32_t>(place.partition));
  const auto last = void_deletes.extract(log);
  if (is_void_delete) void_deletes.emplace(log, note.key);
  return change.act == Act::tombstone && last && last.mapped() == note.key;
}

// Whether the value that a late change was to replace may have been taken over: by an update, or by another
// key. Nothing says which key that came from, so any later change of key counts.
Result<bool> Resolver::may_live_on(const Note& late, const Note& stored) {
  const SourcePosition source = SourcePosition::parse(late.order);
  if (source.log != decode::postgres_log) return false;
  if (SourcePosition::parse(stored.order).op == 'u') return true;
  if (!std::exchange(has_searched_, true)) {
    for (const IndexedFile* file : setting_.index.files()) {
      if (file->kind == Kind::rows) continue;
      CALVE_TRY(KeyIndex::for_each_row(*file, [&](size_t, RowAddress, const Note& note) {
        if (note.key.starts_with(key_change_mark) && note.key.substr(1) > last_meeting_)
          last_meeting_ = note.key.substr(1);
      }));
    }
  }
  return last_meeting_ > source.position;
}

Result<Verdict> Resolver::put(Image change, const Note& note, uint32_t state) {
  const Change& entry = entry_of(change);
  Draft draft{Kind::rows, note, change, change};
  if (!is_debezium()) {
    replace(state, draft);
    return Verdict::row;
  }

  const State before = states_[state];
  const std::string_view key_change = key_change_position(entry, note);
  if (!key_change.empty()) {
    const uint32_t meeting = CALVE_TRY(meeting_at(key_change));
    const State met = states_[meeting];
    std::string_view mark = entry.lacks_values ? awaits_values : "";
    if (entry.lacks_values && met.exists && met.kind == Kind::parcels) {
      draft.values = merge(change, met.values);
      mark = "";
    } else if (entry.lacks_values && before.has_row() &&
               SourcePosition::parse(before.note.order).position == key_change) {
      draft.values = merge(change, before.values);
      mark = met.note.place;
    } else if (entry.lacks_values && met.exists && met.note.place != awaits_values) {
      // The delete had none, or this is sent again and the row that got them has gone.
      return Verdict::unavailable_value;
    }
    replace(meeting, {Kind::tombstones, {met.note.key, entry.lacks_values ? note.key : no_heir, mark}});
    if (entry.lacks_values) CALVE_TRY(note_passage(note.key, key_change, Passage::arrival));
  } else if (entry.lacks_values) {
    // A soft-deleted row lacks the changes that a filter has stopped.
    const SourcePosition last = SourcePosition::parse(before.note.order);
    const bool is_outdated =
        marks_deleted(last) && last.position != SourcePosition::parse(note.order).position;
    if (!before.has_row() || is_outdated) return Verdict::unavailable_value;
    draft.values = merge(change, before.values);
  }
  // An incremental snapshot's rows have no position, and must not open the way for changes that are sent
  // again.
  const SourcePosition source = SourcePosition::parse(note.order);
  if (source.position.empty() && before.exists &&
      !SourcePosition::parse(before.note.order).position.empty()) {
    draft.note.order = with_position_of(before.note.order, source.op, source.time_ms);
    draft.has_own_order = false;
  }
  replace(state, draft);
  return Verdict::row;
}

Result<Verdict> Resolver::erase(Image change, const Note& note, uint32_t state) {
  const Change& entry = entry_of(change);
  const State before = states_[state];
  const SourcePosition last =
      is_debezium() && before.exists ? SourcePosition::parse(before.note.order) : SourcePosition{};
  const bool is_there = before.has_row() && !marks_deleted(last);
  if (is_debezium() && entry.act == Act::tombstone && before.exists && !is_there) return Verdict::null_value;

  Draft draft{Kind::tombstones, note};
  if (note.order.empty() && !before.note.order.empty()) {
    draft.note.order =
        is_debezium() ? with_position_of(before.note.order, 'd', last.time_ms) : before.note.order;
    draft.note.inherits_order = true;
    draft.has_own_order = false;
  }
  // A record with a delete marker is a whole row, unless the row's order value would be lost with it. Any
  // other delete keeps the values that the row had.
  const bool is_whole = entry.is_marked && !is_debezium() && draft.has_own_order;
  if (setting_.options.has_soft_deletes && (is_whole || before.has_row())) {
    draft.kind = Kind::rows;
    draft.values = is_whole ? change : before.values;
    if (!is_whole && !is_debezium() && !note.order.empty()) draft.values = merge(change, before.values);
    draft.record = change;
    // The index knows a soft-deleted row only by its operation.
    if (const SourcePosition source = SourcePosition::parse(is_debezium() ? draft.note.order : "");
        is_debezium() && !marks_deleted(source)) {
      draft.note.order = with_position_of(draft.note.order, 'd', source.time_ms);
      draft.has_own_order = false;
    }
  }
  replace(state, draft);
  const std::string_view key_change = key_change_position(entry, note);
  if (key_change.empty()) return Verdict::deleted;
  if (is_there) {
    CALVE_TRY(note_passage(note.key, key_change, Passage::departure));
    return hand_on(key_change, before.values, change).transform([] { return Verdict::deleted; });
  }
  const Verdict verdict =
      CALVE_TRY(hand_on_nothing(key_change, /*may_have_met=*/last.position == key_change));
  // A row must not name a dead letter as its record, or a retry would take that for done.
  if (verdict == Verdict::unavailable_value && draft.kind == Kind::rows) {
    states_[state].record = before.record;
    states_[state].has_own_order = false;
  }
  return verdict;
}

void Resolver::replace(uint32_t state, const Draft& draft) {
  State& now = states_[state];
  const int64_t row_id = now.has_row() && draft.kind == Kind::rows ? now.note.row_id : -1;
  now = {draft, /*exists=*/true, /*is_changed=*/true};
  now.note.row_id = row_id;
}

Image Resolver::merge(Image newer, Image older) {
  merges_.push_back({newer, older});
  return {Image::Kind::merged, static_cast<uint32_t>(merges_.size() - 1)};
}

std::string_view Resolver::with_position_of(std::string_view stored, char op,
                                            std::optional<int64_t> time_ms) {
  SourcePosition source = SourcePosition::parse(stored);
  source.op = op;
  source.time_ms = time_ms;
  std::string bytes;
  source.append_to(bytes);
  return keep(bytes);
}

// A change of key is a delete and an insert, in either order, since they may be in different partitions. The
// insert lacks the large values, and the delete takes away the row that has them. So they meet under a key of
// their own: the delete leaves a parcel with the row there, and the insert a tombstone whose order is the new
// key.
Result<uint32_t> Resolver::meeting_at(std::string_view position) {
  if (position > last_meeting_) last_meeting_ = position;
  return looked_up_state(keep(key_change_mark + std::string(position)));
}

// Whichever half comes second is then a dead letter, if the insert lacks values.
Result<Verdict> Resolver::hand_on_nothing(std::string_view position, bool may_have_met) {
  const uint32_t meeting = CALVE_TRY(meeting_at(position));
  const State met = states_[meeting];
  if (!met.exists && !may_have_met) replace(meeting, {Kind::tombstones, {met.note.key, {}, has_no_values}});
  return met.note.place == awaits_values ? Verdict::unavailable_value : Verdict::deleted;
}

// Values may come for a row that has long left this key, which another may have by then. So each key
// remembers the meeting at which its row came, and that is pointed onward when the row goes: to its next
// meeting, or to none.
Result<> Resolver::note_passage(std::string_view key, std::string_view position, Passage passage) {
  const uint32_t arrival = CALVE_TRY(looked_up_state(keep(arrival_mark + std::string(key))));
  const Note last = states_[arrival].note;
  if (last.order >= position || (last.order.empty() && passage == Passage::departure)) return {};
  replace(arrival, {Kind::tombstones, {last.key, passage == Passage::arrival ? position : ""}});
  if (last.order.empty()) return {};
  const uint32_t meeting = CALVE_TRY(meeting_at(last.order));
  const State met = states_[meeting];
  if (met.note.order != key) return {};
  const std::string_view onward =
      passage == Passage::departure ? keep(key_change_mark + std::string(position)) : no_heir;
  replace(meeting, {Kind::tombstones, {met.note.key, onward, met.note.place}});
  return {};
}

Result<> Resolver::hand_on(std::string_view position, Image values, Image record) {
  while (!position.empty()) {
    const uint32_t meeting = CALVE_TRY(meeting_at(position));
    const State met = states_[meeting];
    const std::string_view onward = met.note.order;
    if (onward.empty()) {
      const bool has_parcel = met.exists && met.kind == Kind::parcels;
      replace(meeting,
              {Kind::parcels, {met.note.key}, has_parcel ? merge(met.values, values) : values, record});
      return {};
    }
    replace(meeting, {Kind::tombstones, {met.note.key, onward}});
    if (!onward.starts_with(key_change_mark)) return mend(onward, values);
    position = onward.substr(1);
  }
  return {};
}

Result<> Resolver::mend(std::string_view key, Image values) {
  const uint32_t heir = CALVE_TRY(looked_up_state(key));
  if (!states_[heir].has_row()) return {};
  Draft mended = states_[heir];
  mended.values = merge(mended.values, values);
  replace(heir, mended);
  return {};
}

}  // namespace calve::upsert
