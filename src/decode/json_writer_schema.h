#pragma once

#include <nlohmann/json_fwd.hpp>

#include "decode/json_plan.h"
#include "decode/writer_schema.h"

namespace calve::decode {

// A schema whose records are JSON. It gives their columns; what does not fit those goes the way of any JSON.
class JsonWriterSchema : public WriterSchema {
 public:
  [[nodiscard]] std::optional<RejectCode> mask(size_t /*type*/, std::string_view payload,
                                               const MaskPlace& place, Masking& masking,
                                               std::string& out) const final {
    if (mask_json(payload, place, masking, out)) return std::nullopt;
    return RejectCode::malformed_json;
  }

  [[nodiscard]] std::unique_ptr<Plan> compile(size_t /*type*/, const Binding& binding,
                                              const Destination& destination) const final {
    return std::make_unique<JsonPlan>(destination.fields, destination.notes, destination.options,
                                      binding.is_wrapped ? binding.root.source->children[0].name : "",
                                      &binding.root);
  }
};

// The order of an object's members is kept, since it becomes that of the columns. `language` is for the
// message.
Result<nlohmann::ordered_json> parse_schema_json(std::string_view text, std::string_view language);

// Null, or empty text, if `object` is no object or has no such member.
const nlohmann::ordered_json& member_of(const nlohmann::ordered_json& object, const std::string& key);
std::string text_of(const nlohmann::ordered_json& object, const std::string& key);

// The column for a value with one of Kafka Connect's logical types, if `name` is one.
SourceField describe_connect_value(SourceField plain, const std::string& name,
                                   const nlohmann::ordered_json& parameters);

}  // namespace calve::decode
