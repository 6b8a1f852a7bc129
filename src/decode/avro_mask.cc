#include "decode/avro_mask.h"

#include <algorithm>

#include "avro/decoder.h"
#include "avro/encoder.h"

namespace calve::decode {
namespace {

using avro::Kind;
using avro::Type;

// A date or a decimal that is written as a string would not be one any more.
bool is_text(const Type& type) {
  return (type.kind == Kind::string || type.kind == Kind::bytes) && type.logical_type.empty() &&
         type.connect_name.empty();
}

class AvroMasker {
 public:
  AvroMasker(std::string_view bytes, Masking& masking) : in_(bytes), masking_(masking) {}

  bool run(const Type& type, const MaskPlace& place, std::string& out) {
    visit(type, &place, 0);
    out += out_.bytes();
    return in_.ok() && in_.rest().empty();
  }

 private:
  void copy(const Type& type) {
    const std::string_view before = in_.rest();
    in_.skip(type);
    if (in_.ok()) out_.write_fixed(before.substr(0, before.size() - in_.rest().size()));
  }

  void visit(const Type& declared, const MaskPlace* place, int depth) {
    if (place == nullptr) return copy(declared);
    if (depth > avro::Decoder::depth_max) return in_.reject(avro::Decoder::too_deep);
    const bool is_union = declared.kind == Kind::union_of;
    const size_t branch = is_union ? in_.read_index(declared.branches.size()) : 0;
    if (!in_.ok()) return;
    const Type& type = is_union ? *declared.branches[branch] : declared;
    const bool is_container = type.kind == Kind::record || type.kind == Kind::array || type.kind == Kind::map;

    const MaskRule* rule = place->rule;
    std::optional<std::string> text;
    if (rule != nullptr && type.kind == Kind::null) {
      rule->has_matched = true;
    } else if (rule != nullptr && is_text(type)) {
      text = masking_.replace(*rule, in_.read_bytes());
      if (!text) return write_blank(declared, depth);
    } else if (rule != nullptr && (!is_container || rule->action != MaskAction::hash)) {
      masking_.note_other(*rule);
      in_.skip(type);
      return write_blank(declared, depth);
    }
    if (is_union) out_.write_long(static_cast<int64_t>(branch));
    if (text) return out_.write_bytes(*text);
    is_container ? visit_parts(type, *place, depth + 1) : copy(type);
  }

  void visit_parts(const Type& type, const MaskPlace& place, int depth) {
    if (type.kind == Kind::record) {
      for (const avro::Field& field : type.fields) {
        const MaskPlace* inner = place.find(field.name);
        for (const std::string& alias : field.aliases) inner = inner != nullptr ? inner : place.find(alias);
        if (in_.ok()) visit(*field.type, inner, depth);
      }
      return;
    }
    // In blocks of one, since the count is not known before the end.
    in_.read_items([&] {
      out_.begin_items(1);
      const std::string_view key = type.kind == Kind::map ? in_.read_bytes() : "";
      if (type.kind == Kind::map) out_.write_bytes(key);
      visit(*type.element, type.kind == Kind::map ? place.find(key) : &place, depth);
    });
    out_.end_items();
  }

  void write_blank(const Type& type, int depth) {
    if (depth > avro::Decoder::depth_max || ++blanks_ > blanks_max)
      return in_.reject(avro::Decoder::too_deep);
    switch (type.kind) {
      case Kind::null: return;
      case Kind::float32: return out_.write_float(0);
      case Kind::float64: return out_.write_double(0);
      case Kind::fixed: return out_.write_fixed(std::string(std::min(type.size, blanks_max), '\0'));
      case Kind::bytes: return out_.write_bytes(std::string(is_text(type) ? 0 : 1, '\0'));
      case Kind::string:
        return out_.write_bytes(type.logical_type == "uuid" ? "00000000-0000-0000-0000-000000000000" : "");
      case Kind::record:
        for (const avro::Field& field : type.fields) {
          if (in_.ok()) write_blank(*field.type, depth + 1);
        }
        return;
      case Kind::union_of: {
        if (type.branches.empty()) return in_.reject("a union has no branches");
        auto branch = std::ranges::find(type.branches, Kind::null, &Type::kind);
        if (branch == type.branches.end()) branch = type.branches.begin();
        out_.write_long(branch - type.branches.begin());
        return write_blank(**branch, depth + 1);
      }
      default: return out_.write_long(0);  // False, the first symbol and an empty list are this byte too.
    }
  }

  static constexpr int32_t blanks_max = 1 << 22;

  avro::Decoder in_;
  avro::Encoder out_;
  Masking& masking_;
  int32_t blanks_ = 0;
};

}  // namespace

bool mask_avro(const Type& type, std::string_view bytes, const MaskPlace& place, Masking& masking,
               std::string& out) {
  return AvroMasker(bytes, masking).run(type, place, out);
}

}  // namespace calve::decode
