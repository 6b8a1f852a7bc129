#include "decode/protobuf_mask.h"

#include <algorithm>

#include "protobuf/wire.h"

namespace calve::decode {
namespace {

using protobuf::Field;
using protobuf::Item;
using protobuf::Kind;
using protobuf::Message;
using protobuf::WellKnown;

constexpr int depth_max = 100;

void append_varint(std::string& out, uint64_t number) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

void append_delimited(std::string& out, uint64_t tag, std::string_view bytes) {
  append_varint(out, tag);
  append_varint(out, bytes.size());
  out += bytes;
}

// A group's item is what lies between its tags.
bool take_item(std::string_view& bytes, uint64_t tag, Item& item, int depth) {
  if (tag % 8 != protobuf::group_start) return protobuf::take_plain(bytes, tag % 8, item);
  for (const std::string_view whole = bytes; depth < depth_max;) {
    item = Item(whole.substr(0, whole.size() - bytes.size()));
    uint64_t inner = 0;
    if (!protobuf::take_varint(bytes, inner)) return false;
    if (inner == tag + 1) return true;
    if (Item skipped; !take_item(bytes, inner, skipped, depth + 1)) return false;
  }
  return false;
}

// Calls visit(tag, item, all its bytes) until that is false.
bool each_item(std::string_view bytes, auto visit) {
  while (!bytes.empty()) {
    const std::string_view before = bytes;
    uint64_t tag = 0;
    Item item;
    if (!protobuf::take_varint(bytes, tag) || !take_item(bytes, tag, item, 0) ||
        !visit(tag, item, before.substr(0, before.size() - bytes.size())))
      return false;
  }
  return true;
}

// Where the value of a map's entry is. The last key counts.
const MaskPlace* place_of_value(const Message& entry, std::string_view bytes, const MaskPlace& map) {
  const Kind kind = entry.fields[0].kind;
  std::string key = kind == Kind::string ? "" : "0";
  each_item(bytes, [&](uint64_t tag, Item item, std::string_view) {
    if (tag / 8 == 1 && tag % 8 == protobuf::wire_type_of(kind))
      key = kind == Kind::string ? std::string(item.bytes()) : std::to_string(item.integer(kind));
    return true;
  });
  return map.find(key);
}

class ProtobufMasker {
 public:
  explicit ProtobufMasker(Masking& masking) : masking_(masking) {}

  bool visit(const Message& message, std::string_view bytes, const MaskPlace& place, std::string& out,
             int depth) {
    const MaskPlace* of_value = message.is_map_entry ? place_of_value(message, bytes, place) : nullptr;
    return depth < depth_max &&
           each_item(
               bytes,
               [&](uint64_t tag, Item item, std::string_view written) {
                 const auto field = std::ranges::find_if(
                     message.fields, [&](const Field& each) { return std::cmp_equal(each.number, tag / 8); });
                 if (field == message.fields.end()) {
                   if (place.rule == nullptr) out += written;
                   return true;
                 }
                 // A Struct's members and a wrapper's value are no steps of their own.
                 const MaskPlace* inner = message.is_map_entry ? (field->number == 2 ? of_value : nullptr)
                                          : message.well_known != WellKnown::no ? &place
                                                                                : place.find(field->name);
                 return visit_field(*field, tag, item, written, inner, out, depth);
               });
  }

 private:
  bool visit_field(const Field& field, uint64_t tag, Item item, std::string_view written,
                   const MaskPlace* place, std::string& out, int depth) {
    const MaskRule* rule = place != nullptr ? place->rule : nullptr;
    const bool is_as_declared = tag % 8 == protobuf::wire_type_of(field.kind);
    const bool is_message = field.message != nullptr;
    if (place == nullptr || (rule == nullptr && !is_message)) return out += written, true;

    if (is_message &&
        (rule == nullptr || rule->action == MaskAction::hash ||
         (rule->action == MaskAction::redact && field.message->well_known == WellKnown::wrapper))) {
      std::string inner;
      if (!is_as_declared || !visit(*field.message, item.bytes(), *place, inner, depth + 1)) return false;
      append_message(out, tag, inner);
      return true;
    }
    std::optional<std::string> text;
    if (is_as_declared && (field.kind == Kind::string || field.kind == Kind::bytes)) {
      text = masking_.replace(*rule, item.bytes());
    } else {
      masking_.note_other(*rule);
    }
    if (text) append_delimited(out, tag, *text);
    if (!text && field.is_required) append_zero(out, tag);
    return true;
  }

  static void append_message(std::string& out, uint64_t tag, std::string_view bytes) {
    if (tag % 8 == protobuf::delimited) return append_delimited(out, tag, bytes);
    append_varint(out, tag);
    out += bytes;
    append_varint(out, tag + 1);
  }

  static void append_zero(std::string& out, uint64_t tag) {
    if (tag % 8 == protobuf::group_start) return append_message(out, tag, "");
    append_varint(out, tag);
    out.append(tag % 8 == protobuf::eight_bytes ? 8 : tag % 8 == protobuf::four_bytes ? 4 : 1, '\0');
  }

  Masking& masking_;
};

}  // namespace

bool mask_protobuf(const Message& message, std::string_view bytes, const MaskPlace& place, Masking& masking,
                   std::string& out) {
  return ProtobufMasker(masking).visit(message, bytes, place, out, 0);
}

}  // namespace calve::decode
