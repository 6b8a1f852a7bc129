#include "decode/change_event.h"
#include "decode/json_reader.h"

namespace calve::decode {
namespace {

class JsonEventReader final : public EventReader {
 public:
  std::optional<Reject> read(std::string_view payload, ChangeEvent& event) override {
    JsonToken token;
    const auto read_member = [&](std::string_view key, std::string_view) { return read_part(key, event); };
    const bool is_valid = reader_.open(payload) && reader_.read(token) &&
                          (token.kind == JsonKind::object ? reader_.each_member(read_member) : skip(token)) &&
                          reader_.finish();
    return is_valid ? std::nullopt : std::optional(reader_.take_reject());
  }
  [[nodiscard]] bool gives_json() const override { return true; }

 private:
  bool skip(JsonToken& token) {
    Content content{};
    return reader_.skip(token, content);
  }

  bool read_part(std::string_view key, ChangeEvent& event) {
    JsonToken token;
    if (!reader_.read(token)) return false;
    if (key == "source" && token.kind == JsonKind::object) {
      return reader_.each_member(
          [&](std::string_view name, std::string_view) { return read_fact(name, event); });
    }
    if (!skip(token)) return false;
    if (key == "op" && token.kind != JsonKind::null)
      event.op = token.kind == JsonKind::text ? token.text : token.json;
    if (key == "before" && token.kind == JsonKind::object) event.before = token.json;
    if (key == "after" && token.kind == JsonKind::object) event.after = token.json;
    return true;
  }

  bool read_fact(std::string_view name, ChangeEvent& event) {
    JsonToken token;
    if (!reader_.read(token) || !skip(token)) return false;
    const size_t index = ChangeEvent::fact_index(name);
    if (index == event.facts.size()) return true;
    if (token.kind == JsonKind::number) event.facts.at(index).number = token.number.to_long();
    if (token.kind == JsonKind::text) event.facts.at(index).text = token.text;
    return true;
  }

  JsonReader reader_;
};

}  // namespace

std::unique_ptr<EventReader> read_json_events() { return std::make_unique<JsonEventReader>(); }

}  // namespace calve::decode
