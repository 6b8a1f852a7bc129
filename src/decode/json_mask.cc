#include "base/encoding.h"
#include "decode/json_reader.h"
#include "decode/mask.h"

namespace calve::decode {
namespace {

// Copies the text, but for the values that it replaces.
class JsonMasker {
 public:
  JsonMasker(JsonReader& reader, std::string_view json, Masking& masking, std::string& out)
      : reader_(reader), rest_(json), masking_(masking), out_(out) {}

  bool run(const MaskPlace& root) {
    JsonToken token;
    // Text that is not in an object or a list has no fields to go by, and may be JSON that was encoded twice.
    if (!reader_.open(rest_) || !reader_.read(token) || token.kind == JsonKind::text ||
        !visit(token, &root) || !reader_.finish())
      return false;
    out_ += rest_;
    return true;
  }

 private:
  bool visit(JsonToken& token, const MaskPlace* place) {
    const MaskRule* rule = place != nullptr ? place->rule : nullptr;
    if (place == nullptr || (rule != nullptr && rule->action != MaskAction::hash)) {
      if (Content content = Content::blank; token.is_container() && !reader_.skip(token, content))
        return false;
    } else if (token.is_container()) {
      const auto visit_next = [&](const MaskPlace* inner) {
        JsonToken next;
        return reader_.read(next) && visit(next, inner);
      };
      if (token.kind == JsonKind::array) return reader_.each_element([&] { return visit_next(place); });
      return reader_.each_member(
          [&](std::string_view key, std::string_view) { return visit_next(place->find(key)); });
    }
    if (rule != nullptr) replace(token, *rule);
    return true;
  }

  void replace(const JsonToken& token, const MaskRule& rule) {
    std::optional<std::string> text;
    if (token.kind == JsonKind::null) {
      rule.has_matched = true;
    } else if (token.kind == JsonKind::text || rule.action == MaskAction::hash) {
      text = masking_.replace(rule, token.kind == JsonKind::text ? token.text : token.json);
    } else {
      masking_.note_other(rule);
    }
    out_.append(rest_.begin(), token.json.begin());
    rest_ = {token.json.end(), rest_.end()};
    if (text) return append_json_string(out_, *text);
    out_ += "null";
  }

  JsonReader& reader_;
  std::string_view rest_;
  Masking& masking_;
  std::string& out_;
};

}  // namespace

bool mask_json(std::string_view json, const MaskPlace& place, Masking& masking, std::string& out) {
  thread_local JsonReader reader;
  std::string padded;
  padded.reserve(json.size() + record_padding);
  padded.append(json).append(record_padding, '\0');
  return JsonMasker(reader, std::string_view(padded).substr(0, json.size()), masking, out).run(place);
}

}  // namespace calve::decode
