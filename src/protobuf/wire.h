#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "protobuf/schema.h"

namespace calve::protobuf {

// One value as it stands on the wire. The default is every kind's zero.
struct Item {
  Item() = default;
  explicit Item(uint64_t number) : bits(number) {}
  explicit Item(std::string_view text) : bits(std::bit_cast<uint64_t>(text.data())), size(text.size()) {}

  [[nodiscard]] std::string_view bytes() const { return {std::bit_cast<const char*>(bits), size}; }
  // For every whole kind but uint64 and fixed64, which are `bits`.
  [[nodiscard]] int64_t integer(Kind kind) const {
    const auto unzigzag = [](uint64_t zigzag) { return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1)); };
    switch (kind) {
      case Kind::int32:
      case Kind::sfixed32:
      case Kind::enumeration: return static_cast<int32_t>(bits);
      case Kind::uint32: return static_cast<uint32_t>(bits);
      case Kind::sint32: return unzigzag(static_cast<uint32_t>(bits));
      case Kind::sint64: return unzigzag(bits);
      default: return static_cast<int64_t>(bits);
    }
  }
  [[nodiscard]] float float32() const { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
  [[nodiscard]] double float64() const { return std::bit_cast<double>(bits); }

  uint64_t bits = 0;
  uint32_t size : 31 = 0;
  uint32_t is_packed : 1 = 0;
  uint32_t next = 0;  // The field's next item, where a list goes on or a message is to be merged; 0 for none.
};

// Takes a varint off the front. False if it is cut short or too long.
inline bool take_varint(std::string_view& bytes, uint64_t& value) {
  if (!bytes.empty() && static_cast<uint8_t>(bytes.front()) < 0x80) [[likely]] {
    value = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    return true;
  }
  value = 0;
  for (size_t index = 0; index < bytes.size() && index < 10; ++index) {
    const auto byte = static_cast<uint8_t>(bytes[index]);
    value |= uint64_t{byte & 0x7FU} << (7 * index);
    if (byte < 0x80) {
      bytes.remove_prefix(index + 1);
      return true;
    }
  }
  return false;
}

[[gnu::always_inline]] inline bool take_fixed(std::string_view& bytes, size_t size, Item& item) {
  static_assert(std::endian::native == std::endian::little);
  if (bytes.size() < size) return false;
  std::memcpy(&item.bits, bytes.data(), size);
  bytes.remove_prefix(size);
  return true;
}

// A value of any wire type but a group.
[[gnu::always_inline]] inline bool take_plain(std::string_view& bytes, uint64_t type, Item& item) {
  if (type == varint) return take_varint(bytes, item.bits);
  if (type == eight_bytes) return take_fixed(bytes, 8, item);
  if (type == four_bytes) return take_fixed(bytes, 4, item);
  uint64_t size = 0;
  if (type != delimited || !take_varint(bytes, size) || size > bytes.size()) return false;
  item = Item(bytes.substr(0, size));
  bytes.remove_prefix(size);
  return true;
}

// Reads a message whose fields come as serializers write them: once each, and by rising number.
class OrderedFields {
 public:
  explicit OrderedFields(std::string_view bytes) : rest_(bytes) { advance(); }

  static constexpr uint64_t tag_of(int32_t number, WireType type) {
    return static_cast<uint64_t>(number) * 8 + type;
  }

  // False, with `item` as it was, unless the next field has this tag.
  [[gnu::always_inline]] bool take(uint64_t tag, Item& item) {
    if (tag != tag_) return false;
    tag_ = 0;
    if (take_plain(rest_, tag % 8, item)) advance();
    return true;
  }
  // Otherwise the message is out of order or damaged, and what was taken means nothing.
  [[nodiscard]] bool is_all_taken() const { return has_ended_; }

 private:
  [[gnu::always_inline]] void advance() {
    has_ended_ = rest_.empty();
    if (!take_varint(rest_, tag_)) tag_ = 0;
  }

  std::string_view rest_;
  uint64_t tag_ = 0;
  bool has_ended_ = false;
};

// Protobuf lets fields come in any order, come again, and lists come in pieces, while columns are filled in
// order. So each message is first indexed by field, and then read. The index is a stack that is reused from
// record to record. The first failure sticks, and later messages look empty.
class Wire {
 public:
  static constexpr int depth_max = 100;

  enum class Problem { none, malformed, unknown_field, too_deep, too_large };

  // `items_max` bounds the memory and, with the record's size, the time.
  Wire(size_t items_max, bool skips_unknown_fields)
      : items_max_(items_max), skips_unknown_(skips_unknown_fields) {}

  void begin_record();
  [[nodiscard]] bool ok() const { return problem_ == Problem::none; }
  [[nodiscard]] Problem problem() const { return problem_; }
  [[nodiscard]] const std::string& reason() const { return reason_; }
  // Always false.
  [[gnu::cold]] bool reject(Problem problem, std::string reason);

  // The index of one message, for as long as this lives.
  class Fields {
   public:
    Fields(Wire& wire, const Message& message, Item item);
    Fields(const Fields&) = delete;
    Fields& operator=(const Fields&) = delete;
    ~Fields();

    [[nodiscard]] bool has(size_t field) const { return wire_.slots_[first_slot_ + field].is_written; }
    // The last scalar, all of a message, or the start of a list.
    [[nodiscard]] Item operator[](size_t field) const { return wire_.slots_[first_slot_ + field].first; }

    // Calls visit(item) for each element of a repeated field, until it returns false.
    bool each(size_t field, Kind kind, auto visit) const {
      if (!has(field)) return true;
      for (Item item = (*this)[field];;) {
        const uint32_t next = std::exchange(item.next, 0);
        if (!item.is_packed && !visit(item)) return false;
        for (std::string_view rest = item.is_packed ? item.bytes() : ""; !rest.empty();) {
          if (Item element; !wire_.take_packed(rest, kind, element) || !visit(element)) return false;
        }
        if (next == 0) return true;
        item = wire_.items_[next];
      }
    }

    // The entries of a map, without those that a later one with the same key replaces. Valid until the next
    // call for the same message.
    std::span<const Item> entries(size_t field, const Message& entry) const;

   private:
    Wire& wire_;
    size_t first_slot_;
    size_t first_item_;
    size_t depth_;
  };

 private:
  struct Slot {
    Item first;
    uint32_t last = 0;  // Of the items after the first, if any. For a oneof: 1 + the index of its field.
    bool is_written = false;
  };
  struct KeyedEntry {
    uint64_t number;
    std::string_view text;
    size_t position;
    auto operator<=>(const KeyedEntry&) const = default;
  };

  bool index(const Message& message, std::string_view bytes, size_t first_slot);
  bool index_other(const Message& message, std::string_view& bytes, Slot* slots);
  bool take_value(std::string_view& bytes, uint64_t tag, Item& item, int group_depth);
  bool take_packed(std::string_view& bytes, Kind kind, Item& item);
  bool spend(size_t work);
  [[gnu::cold]] bool reject_cut_short();

  size_t items_max_;
  bool skips_unknown_;
  std::vector<Slot> slots_;  // For each open message, its fields' and then its oneofs'.
  size_t slots_used_ = 0;
  std::vector<Item> items_ = std::vector<Item>(1);  // Those that follow a slot's first.
  std::vector<std::vector<Item>> entries_ = std::vector<std::vector<Item>>(depth_max + 2);  // By depth.
  std::vector<KeyedEntry> keyed_;
  size_t depth_ = 0;
  size_t work_left_ = 0;
  Problem problem_ = Problem::none;
  std::string reason_;
};

}  // namespace calve::protobuf
