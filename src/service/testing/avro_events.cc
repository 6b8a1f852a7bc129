#include "service/testing/avro_events.h"

#include "avro/encoder.h"

namespace calve::service::testing {

using nlohmann::json;

void AvroEvents::register_next() {
  const size_t version = prefixes_.size();
  json fields = json::array();
  const auto add = [&](const std::string& name, const json& type) {
    fields.push_back({{"name", name}, {"type", type}});
  };
  for (const char* name : {"id", "who"}) add(name, "long");
  add("amount", version == 0 ? "int" : "long");
  for (const char* name : {"kind", "email"}) add(name, "string");
  for (size_t number = 0; number <= version; ++number) {
    add(fmt::format("field{}", number), json::array({"null", "string"}));
    fields.back()["default"] = nullptr;
  }
  prefixes_.push_back(
      registry_.add("events-value", json{{"type", "record"}, {"name", "Event"}, {"fields", fields}}.dump()));
}

std::string AvroEvents::encode(const json& event) {
  avro::Encoder body;
  for (const char* name : {"id", "who", "amount"}) body.write_long(event[name]);
  for (const char* name : {"kind", "email"}) body.write_bytes(event[name].get<std::string>());
  for (size_t version = 0;; ++version) {
    if (version == prefixes_.size()) register_next();
    const auto field = event.find(fmt::format("field{}", version));
    body.write_long(field == event.end() ? 0 : 1);
    if (field == event.end()) continue;
    body.write_bytes(field->get<std::string>());
    return prefixes_[version] + body.bytes();
  }
}

}  // namespace calve::service::testing
