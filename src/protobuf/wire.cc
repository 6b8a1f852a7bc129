#include "protobuf/wire.h"

#include <algorithm>

namespace calve::protobuf {
namespace {

int32_t index_of(const Message& message, uint64_t number) {
  if (number < message.index_by_low_number.size()) [[likely]] {
    return message.index_by_low_number[number];
  }
  const auto found = message.index_by_high_number.find(static_cast<int32_t>(number));
  return found == message.index_by_high_number.end() ? -1 : found->second;
}

[[gnu::always_inline]] inline bool take_tag(std::string_view& bytes, uint64_t& tag) {
  return take_varint(bytes, tag) && tag >= 8 && tag <= UINT32_MAX;
}

}  // namespace

void Wire::begin_record() {
  problem_ = Problem::none;
  work_left_ = 8 * items_max_;
}

bool Wire::reject(Problem problem, std::string reason) {
  if (ok()) std::tie(problem_, reason_) = std::pair(problem, std::move(reason));
  return false;
}

bool Wire::reject_cut_short() {
  return reject(Problem::malformed, "a field is cut short, or its tag or length makes no sense");
}

bool Wire::spend(size_t work) {
  if (work > work_left_ || items_.size() > items_max_) [[unlikely]] {
    return reject(Problem::too_large, "the record has too many values");
  }
  work_left_ -= work;
  return true;
}

bool Wire::take_value(std::string_view& bytes, uint64_t tag, Item& item, int group_depth) {
  if (tag % 8 != group_start) return take_plain(bytes, tag % 8, item) || reject_cut_short();
  if (group_depth > depth_max)
    return reject(Problem::too_deep, fmt::format("groups nest more than {} deep", depth_max));
  // A group has no length, so finding its end means passing over all of it.
  const std::string_view start = bytes;
  while (spend(1)) {
    const size_t size = start.size() - bytes.size();
    uint64_t inner = 0;
    if (!take_tag(bytes, inner)) return reject_cut_short();
    if (inner == tag - group_start + group_end) {
      item = Item(start.substr(0, size));
      return true;
    }
    if (!take_value(bytes, inner, item, group_depth + 1)) break;
  }
  return false;
}

bool Wire::take_packed(std::string_view& bytes, Kind kind, Item& item) {
  return take_plain(bytes, wire_type_of(kind), item) || reject_cut_short();
}

bool Wire::index(const Message& message, std::string_view bytes, size_t first_slot) {
  Slot* const slots = slots_.data() + first_slot;
  const std::span plain = message.plain_index_by_tag;
  while (!bytes.empty()) {
    std::string_view rest = bytes;
    uint64_t tag = 0;
    if (!take_varint(rest, tag) || tag >= plain.size() || plain[tag] < 0) {
      // A copy, so that `bytes` can stay in registers.
      std::string_view other = bytes;
      if (!index_other(message, other, slots)) return false;
      bytes = other;
      continue;
    }
    Item item;
    if (!take_plain(rest, tag % 8, item)) return reject_cut_short();
    slots[plain[tag]] = {.first = item, .is_written = true};
    bytes = rest;
  }
  return true;
}

bool Wire::index_other(const Message& message, std::string_view& bytes, Slot* slots) {
  uint64_t tag = 0;
  Item item;
  if (!take_tag(bytes, tag)) return reject_cut_short();
  if (!take_value(bytes, tag, item, 0)) return false;
  const int32_t position = index_of(message, tag / 8);
  if (position < 0) [[unlikely]] {
    return skips_unknown_ ||
           reject(Problem::unknown_field,
                  fmt::format("the record has a field number {} in {}, which its schema lacks; use the "
                              "producer's schema, or set unknown_fields: ignore",
                              tag / 8, message.name));
  }
  const Field& field = message.fields[position];
  if (tag % 8 != wire_type_of(field.kind)) {
    item.is_packed = field.is_repeated && tag % 8 == delimited && field.kind < Kind::string;
    if (!item.is_packed) {
      return reject(Problem::malformed,
                    fmt::format("{}.{} is not written as its type is", message.name, field.name));
    }
  }
  if (field.oneof >= 0) {
    uint32_t& chosen = slots[message.fields.size() + field.oneof].last;
    if (chosen != 0 && chosen != position + 1U) slots[chosen - 1] = {};
    chosen = position + 1;
  }

  Slot& slot = slots[position];
  if (!slot.is_written || !field.accumulates()) {
    slot = {.first = item, .is_written = true};
    return true;
  }
  const auto at = static_cast<uint32_t>(items_.size());
  if (at > items_max_) return spend(0);
  items_.push_back(item);
  (slot.last == 0 ? slot.first : items_[slot.last]).next = at;
  slot.last = at;
  return true;
}

Wire::Fields::Fields(Wire& wire, const Message& message, Item item)
    : wire_(wire), first_slot_(wire.slots_used_), first_item_(wire.items_.size()), depth_(++wire.depth_) {
  const size_t count = message.fields.size() + message.oneof_count;
  wire.slots_used_ += count;
  if (wire.slots_.size() < wire.slots_used_) wire.slots_.resize(wire.slots_used_);
  const auto slots = std::span(wire.slots_).subspan(first_slot_, count);
  std::ranges::fill(slots, Slot{});
  if (depth_ > depth_max)
    wire.reject(Problem::too_deep, fmt::format("messages nest more than {} deep", depth_max));
  if (wire.ok() && wire.spend(count)) {
    while (wire.index(message, item.bytes(), first_slot_) && item.next != 0) item = wire.items_[item.next];
  }
  if (!wire.ok()) std::ranges::fill(slots, Slot{});
}

Wire::Fields::~Fields() {
  wire_.slots_used_ = first_slot_;
  wire_.items_.resize(first_item_);
  --wire_.depth_;
}

std::span<const Item> Wire::Fields::entries(size_t field, const Message& entry) const {
  if (!has(field)) return {};
  std::vector<Item>& entries = wire_.entries_[depth_];
  std::vector<KeyedEntry>& keyed = wire_.keyed_;
  entries.clear();
  keyed.clear();
  const Kind kind = entry.fields[0].kind;
  each(field, Kind::message, [&](Item item) {
    const Item key = Fields(wire_, entry, item)[0];
    const bool is_text = kind >= Kind::string;
    const uint64_t number = kind == Kind::boolean ? key.bits != 0 : key.integer(kind);
    keyed.push_back({is_text ? 0 : number, is_text ? key.bytes() : "", entries.size()});
    entries.push_back(item);
    return wire_.ok();
  });
  std::ranges::sort(keyed);
  for (size_t index = 1; index < keyed.size(); ++index) {
    const KeyedEntry& before = keyed[index - 1];
    // No entry is packed, so the flag is free to mark those that go.
    entries[before.position].is_packed =
        before.number == keyed[index].number && before.text == keyed[index].text;
  }
  std::erase_if(entries, [](Item item) { return item.is_packed; });
  return entries;
}

}  // namespace calve::protobuf
