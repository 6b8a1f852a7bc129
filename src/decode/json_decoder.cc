#include <algorithm>

#include <fmt/ranges.h>

#include "base/text.h"
#include "decode/json_reader.h"
#include "decode/key_pattern.h"
#include "decode/rows.h"

namespace calve::decode {
namespace {

using iceberg::TypeId;
using Node = JsonPlan::Node;
using Slot = JsonPlan::Slot;

// Enough for inference to go on with. It learns of the rest when it decodes again.
constexpr size_t homeless_max = 100'000;

enum class Fit { fits, misfit, bad_record };

std::string name_of(const Node& parent, std::string_view key) {
  ColumnPath path = parent.path;
  path.push_back(excerpt(key));
  return fmt::format("{}", fmt::join(path, "."));
}

class Decoder final : public RecordReader {
 public:
  Decoder(const JsonPlan& plan, Rows& rows) : plan_(plan), rows_(rows), slots_(plan.slot_count()) {
    bind(plan.root(), rows.root());
  }

  bool read(std::string_view payload) override {
    if (decode_record(payload)) [[likely]] {
      return true;
    }
    // With no reason here, it is the rows that have refused it.
    Reject reject = reader_.take_reject();
    return !reject.reason.empty() && rows_.refuse(reject.code, std::move(reject.reason));
  }

 private:
  // What the loop over an object's keys needs of one slot, in one place.
  struct SlotState {
    KeyPattern key;
    SlotState* successor = this;  // The slot that came next last time: producers keep their key order.
    uint64_t seen_in = 0;         // The last object that had this key.
    uint64_t null_in = 0;         // The last object in which its value was null.
    const Slot* slot = nullptr;
    // Its first column, if that is of a kind that takes scalars as they are.
    const Node* scalar_node = nullptr;
    Column* scalar_column = nullptr;
    // The last time that a key matched only by ignoring case.
    uint64_t respelled_in = 0;
    std::string_view respelled_key;
    std::string_view respelled_json;
  };

  // An object being decoded into a struct.
  struct Object {
    const Node& node;
    Column& column;
    int64_t row;
    std::string overflow;
  };

  struct Member {
    std::string_view key;
    std::string_view written_key;
    JsonToken& token;
  };

  void bind(const Node& node, Column& column) {
    Column& parent = node.type == TypeId::map ? column.child(0) : column;
    for (size_t index = 0; index < node.children.size(); ++index) {
      bind(node.children[index], parent.child(index));
    }
    for (const Slot& slot : node.slots) {
      SlotState& state = slots_[slot.number];
      state.key = KeyPattern(slot.key);
      state.slot = &slot;
      if (slot.columns.empty() || node.children[slot.columns[0]].is_json() || slot.remainder) continue;
      state.scalar_node = &node.children[slot.columns[0]];
      state.scalar_column = &column.child(slot.columns[0]);
    }
  }

  bool decode_record(std::string_view record) {
    JsonToken token;
    if (!reader_.open(record) || !reader_.read(token)) return false;
    Object root{plan_.root(), rows_.root(), rows_.count()};
    if (!plan_.wrapper().empty()) return decode_wrapped(root, token) && reader_.finish();
    if (token.kind == JsonKind::object) [[likely]] {
      return decode_struct(root) && reader_.finish();
    }
    Content content{};
    return reader_.skip(token, content) && reader_.finish() &&
           reader_.refuse(RejectCode::not_an_object,
                          fmt::format("the record is not a JSON object: {}", excerpt(token.json, 30)));
  }

  bool decode_wrapped(Object& target, JsonToken& token) {
    const uint64_t object = ++objects_;
    target.column.set_struct(target.row);
    SlotState* previous = &slots_[target.node.start_number];
    return decode_unforeseen(target, {plan_.wrapper(), plan_.wrapper(), token}, object, previous) &&
           close_struct(target, object);
  }

  bool decode_struct(Object& target) {
    const Node& node = target.node;
    const uint64_t object = ++objects_;
    target.column.set_struct(target.row);
    SlotState* previous = &slots_[node.start_number];
    const auto visit = [&](std::string_view key, std::string_view written) {
      JsonToken token;
      if (!reader_.read(token)) return false;
      SlotState* state = previous->successor;
      if (!state->key.matches(key)) [[unlikely]] {
        state = &slots_[node.numbers_by_hash[KeyPattern::hash(key) & (node.numbers_by_hash.size() - 1)]];
        if (!state->key.matches(key))
          return decode_unforeseen(target, {key, written, token}, object, previous);
        previous->successor = state;
      }
      if (state->seen_in == object) [[unlikely]] {
        return decode_unforeseen(target, {key, written, token}, object, previous);
      }
      previous = state;
      state->seen_in = object;
      if (token.kind == JsonKind::null) {
        state->null_in = object;
        return true;
      }
      const bool is_plain = state->scalar_node != nullptr && !token.is_container();
      return (is_plain && set_scalar(*state->scalar_node, *state->scalar_column, target.row, token)) ||
             decode_member(target, *state->slot, {key, written, token});
    };
    return reader_.each_member(visit) && close_struct(target, object);
  }

  [[gnu::always_inline]] bool close_struct(const Object& target, uint64_t object) {
    const Node& node = target.node;
    if (!target.overflow.empty())
      target.column.child(*node.overflow).set_bytes(target.row, target.overflow + '}');
    return !node.has_required || has_required_fields(node, object);
  }

  // The same as the loop above, for a key that is new, repeated, spelled otherwise or hard to find.
  [[gnu::noinline]] bool decode_unforeseen(Object& target, const Member& member, uint64_t object,
                                           SlotState*& previous) {
    const Node& node = target.node;
    const bool is_null = member.token.kind == JsonKind::null;
    const Slot* slot = nullptr;
    if (const auto exact = node.slot_by_key.find(member.key); exact != node.slot_by_key.end()) {
      slot = &node.slots[exact->second];
    } else if (!is_null) {
      const auto folded = node.slot_by_folded_key.find(fold_case(member.key));
      if (folded != node.slot_by_folded_key.end()) slot = &node.slots[folded->second];
    }
    if (slot == nullptr) return skip_and_keep(target, nullptr, member);

    SlotState& state = slots_[slot->number];
    previous->successor = &state;
    previous = &state;
    if (state.seen_in == object) return decode_repeat(target, state, member, object);
    state.seen_in = object;
    if (is_null) state.null_in = object;
    if (!is_null && !decode_member(target, *slot, member)) return false;
    if (member.key != slot->key) {
      state.respelled_in = object;
      state.respelled_key = member.key;
      state.respelled_json = member.token.json;
    }
    return true;
  }

  [[gnu::always_inline]] static bool set_scalar(const Node& node, Column& column, int64_t row,
                                                const JsonToken& token) {
    if (token.kind == JsonKind::text && node.takes_text_as_it_is()) {
      column.set_bytes_and_test_ascii(row, token.text);
      return true;
    }
    return token.kind == JsonKind::text     ? set_other_text(node, column, row, token.text)
           : token.kind == JsonKind::number ? set_number(node, column, row, token.number)
                                            : set_boolean(node, column, row, token.json[0] == 't');
  }

  [[gnu::noinline]] bool decode_member(Object& target, const Slot& slot, const Member& member) {
    for (const uint32_t index : slot.columns) {
      const Node& child = target.node.children[index];
      if (member.token.is_container() && !enters(child, member.token.kind)) continue;
      const Fit fit = decode_value(child, target.column.child(index), target.row, member.token);
      if (fit == Fit::fits && slot.remainder && index == slot.columns[0]) {
        set_scalar(target.node.children[*slot.remainder], target.column.child(*slot.remainder), target.row,
                   member.token);
      }
      if (fit != Fit::misfit) [[likely]] {
        return fit == Fit::fits;
      }
      if (member.token.is_container()) return keep(target, &slot, member, Content::typed);
    }
    return skip_and_keep(target, &slot, member);
  }

  static bool enters(const Node& node, JsonKind kind) {
    return node.encoding == Encoding::json_text ||
           (kind == JsonKind::array
                ? node.type == TypeId::list || node.encoding == Encoding::pairs
                : node.type == TypeId::structure || node.type == TypeId::map || node.takes_variable_decimal);
  }

  // A container is walked to its end even if it does not fit. A misfit leaves the column unchanged.
  [[gnu::always_inline]] Fit decode_value(const Node& node, Column& column, int64_t row, JsonToken& token) {
    if (token.is_container() || node.encoding == Encoding::json_text) {
      return decode_whole(node, column, row, token);
    }
    return set_scalar(node, column, row, token) ? Fit::fits : Fit::misfit;
  }

  Fit decode_whole(const Node& node, Column& column, int64_t row, JsonToken& token) {
    const bool as_text = node.encoding == Encoding::json_text;
    if (as_text || !enters(node, token.kind)) {
      Content content{};
      if (!reader_.skip(token, content)) return Fit::bad_record;
      if (as_text) column.set_bytes(row, token.json);
      return as_text ? Fit::fits : Fit::misfit;
    }
    if (node.takes_variable_decimal) return decode_variable_decimal(node, column, row, token);
    if (node.type == TypeId::structure) {
      if (Object inner{node, column, row}; !decode_struct(inner)) return Fit::bad_record;
      reader_.close(token);
      return Fit::fits;
    }

    const size_t homeless_before = rows_.homeless.size();
    int64_t end = column.next_element();
    bool fits = true;
    const auto element = [&] { return decode_element(node.children[0], column.child(0), end++, fits); };
    const bool valid = node.type == TypeId::list
                           ? reader_.each_element(element)
                           : decode_entries(node, token.kind, column.child(0), end, fits);
    if (!valid) return Fit::bad_record;
    reader_.close(token);
    if (fits) {
      column.set_list(row, end);
      return Fit::fits;
    }
    column.truncate(row);
    rows_.homeless.resize(homeless_before);
    return Fit::misfit;
  }

  Fit decode_variable_decimal(const Node& node, Column& column, int64_t row, JsonToken& whole) {
    std::optional<int32_t> scale;
    std::optional<std::string> digits;
    int members = 0;
    const bool valid = reader_.each_member([&](std::string_view key, std::string_view) {
      JsonToken token;
      if (Content content{}; !reader_.read(token) || !reader_.skip(token, content)) return false;
      if (key == "scale") scale = parse_number<int32_t>(token.json);
      if (key == "value" && token.kind == JsonKind::text) digits = from_base64(token.text);
      ++members;
      return true;
    });
    if (!valid) return Fit::bad_record;
    reader_.close(whole);
    return members == 2 && scale && digits && set_decimal(node, column, row, *digits, *scale) ? Fit::fits
                                                                                              : Fit::misfit;
  }

  bool decode_element(const Node& node, Column& column, int64_t row, bool& fits) {
    JsonToken token;
    if (!reader_.read(token)) return false;
    if (Content content{}; !fits) return reader_.skip(token, content);
    if (!rows_.spend(node.cells)) return false;
    if (token.kind == JsonKind::null) {
      fits = !node.required;
      return true;
    }
    const Fit fit = decode_value(node, column, row, token);
    fits = fit == Fit::fits;
    return fit != Fit::bad_record;
  }

  bool decode_entries(const Node& map, JsonKind kind, Column& entries, int64_t& end, bool& fits) {
    const int64_t begin = end;
    Column& keys = entries.child(0);
    const auto decode_keyed = [&](std::string_view key, std::string_view) {
      entries.set_struct(end);
      fits = fits && set_key(map.children[0], keys, end, key);
      return decode_element(map.children[1], entries.child(1), end++, fits);
    };
    const bool valid = kind == JsonKind::object
                           ? reader_.each_member(decode_keyed)
                           : reader_.each_element([&] { return decode_pair(map, entries, end++, fits); });
    if (!valid || !fits) return valid;
    // As stored, since "1" and "1.0" are the same key of a map of longs.
    const auto twice = rows_.find_duplicate(keys, begin, end);
    return !twice || refuse_duplicate(map, map.children[0].type == TypeId::string ? *twice : "key");
  }

  bool decode_pair(const Node& map, Column& entries, int64_t row, bool& fits) {
    JsonToken token;
    if (!reader_.read(token)) return false;
    if (Content content{}; token.kind != JsonKind::array) {
      fits = false;
      return reader_.skip(token, content);
    }
    entries.set_struct(row);
    size_t parts = 0;
    const bool valid = reader_.each_element([&] {
      const size_t part = std::min<size_t>(parts++, 1);
      fits = fits && parts <= 2;
      return decode_element(map.children[part], entries.child(part), row, fits);
    });
    fits = fits && parts == 2;
    return valid;
  }

  static bool set_key(const Node& node, Column& column, int64_t row, std::string_view key) {
    JsonNumber number;
    return set_text(node, column, row, key) || (number.parse(key) && set_number(node, column, row, number));
  }

  bool skip_and_keep(Object& target, const Slot* slot, const Member& member) {
    Content content{};
    if (!reader_.skip(member.token, content)) return false;
    const bool has_column = slot != nullptr && !slot->columns.empty();
    return (content == Content::blank && !has_column) || keep(target, slot, member, content);
  }

  static bool has_no_room(const Node& node, const Member& member) {
    return node.is_full &&
           (node.vital_keys.empty() || !std::ranges::contains(node.vital_keys, fold_case(member.key)));
  }

  // Finds a place for a value that none of its key's typed columns took.
  bool keep(Object& target, const Slot* slot, const Member& member, Content content) {
    const Node& node = target.node;
    const JsonToken& token = member.token;
    // A required column cannot be left empty while its value goes elsewhere.
    const SchemaMode mode = rows_.options().mode;
    if (mode != SchemaMode::inferred || (slot != nullptr && slot->required)) {
      if (slot != nullptr && !slot->columns.empty()) {
        return reader_.refuse(
            RejectCode::type_mismatch,
            fmt::format("{} is {}, which a {} column cannot hold exactly", name_of(node, member.key),
                        excerpt(token.json), node.children[slot->columns[0]].type_name));
      }
      return rows_.options().drops_unknown_fields ||
             reader_.refuse(
                 RejectCode::unknown_field,
                 fmt::format("{} is not in the declared schema; add it, or set unknown_fields: ignore",
                             name_of(node, member.key)));
    }

    if (slot != nullptr && slot->fallback) {
      const bool could_be_typed =
          content == Content::typed && (!token.is_container() || slot->columns.empty());
      if (has_no_room(node, member) || !could_be_typed) {
        target.column.child(*slot->fallback).set_bytes(target.row, token.json);
        return true;
      }
    }
    if (node.overflow && has_no_room(node, member)) {
      fmt::format_to(std::back_inserter(target.overflow), "{}\"{}\":{}", target.overflow.empty() ? '{' : ',',
                     member.written_key, token.json);
    } else {
      report({&node, slot, false, std::string(member.key), token.json});
    }
    return true;
  }

  // A second key for one slot: a true duplicate, or a spelling that needs a column of its own.
  [[gnu::cold]] bool decode_repeat(Object& target, const SlotState& first, const Member& member,
                                   uint64_t object) {
    const Node& node = target.node;
    const Slot& slot = *first.slot;
    const std::string_view first_key = first.respelled_in == object ? first.respelled_key : slot.key;
    if (first_key == member.key) return refuse_duplicate(node, member.key);
    if (rows_.options().mode != SchemaMode::inferred) {
      return reader_.refuse(
          RejectCode::duplicate_key,
          fmt::format("{} and {} differ only in case, and the declared schema has one column for both",
                      name_of(node, first_key), name_of(node, member.key)));
    }
    Content content{};
    if (!reader_.skip(member.token, content)) return false;
    if (has_no_room(node, member)) return keep(target, nullptr, member, content);
    // The column stays with its exact spelling, whichever came first.
    if (member.key == slot.key) {
      report({&node, &slot, true, std::string(first_key), first.respelled_json});
    } else {
      report({&node, &slot, true, std::string(member.key), member.token.json});
    }
    return true;
  }

  void report(Homeless value) {
    if (rows_.homeless.size() < homeless_max) rows_.homeless.push_back(std::move(value));
  }

  bool refuse_duplicate(const Node& node, std::string_view key) {
    return reader_.refuse(RejectCode::duplicate_key, fmt::format("{} appears twice", name_of(node, key)));
  }

  bool has_required_fields(const Node& node, uint64_t object) {
    const auto missing = std::ranges::find_if(node.slots, [&](const Slot& slot) {
      const SlotState& state = slots_[slot.number];
      return slot.required && (state.seen_in != object || state.null_in == object);
    });
    return missing == node.slots.end() ||
           reader_.refuse(RejectCode::missing_field,
                          fmt::format("{} is required, but is null or absent", name_of(node, missing->key)));
  }

  const JsonPlan& plan_;
  Rows& rows_;
  JsonReader reader_;
  std::vector<SlotState> slots_;
  uint64_t objects_ = 0;
};

}  // namespace

std::unique_ptr<RecordReader> JsonPlan::begin(Rows& rows) const {
  return std::make_unique<Decoder>(*this, rows);
}

}  // namespace calve::decode
