#include "decode/json_writer_schema.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace calve::decode {

Result<nlohmann::ordered_json> parse_schema_json(std::string_view text, std::string_view language) {
  constexpr int depth_max = 256;
  // An ordered object finds its members one by one, so parsing it takes the square of their number.
  constexpr size_t keys_max = 100'000;
  size_t keys = 0;
  bool is_too_much = false;
  const auto watch = [&](int depth, nlohmann::ordered_json::parse_event_t event,
                         const nlohmann::ordered_json& /*value*/) {
    is_too_much |=
        depth > depth_max || (event == nlohmann::ordered_json::parse_event_t::key && ++keys > keys_max);
    return !is_too_much;
  };
  nlohmann::ordered_json parsed = nlohmann::ordered_json::parse(text, watch, /*allow_exceptions=*/false);
  if (is_too_much) {
    return fail(ErrorKind::invalid, "the {} nests more than {} deep or has more than {} keys", language,
                depth_max, keys_max);
  }
  if (parsed.is_discarded()) return fail(ErrorKind::invalid, "the {} is not valid JSON", language);
  return parsed;
}

const nlohmann::ordered_json& member_of(const nlohmann::ordered_json& object, const std::string& key) {
  static const nlohmann::ordered_json none;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

std::string text_of(const nlohmann::ordered_json& object, const std::string& key) {
  const nlohmann::ordered_json& member = member_of(object, key);
  return member.is_string() ? member.get<std::string>() : "";
}

SourceField describe_connect_value(SourceField plain, const std::string& name,
                                   const nlohmann::ordered_json& parameters) {
  const auto scale = parse_number<int32_t>(text_of(parameters, "scale"));
  if (name != "org.apache.kafka.connect.data.Decimal" || !scale)
    return with_connect_meaning(std::move(plain), name);
  const auto precision = parse_number<int32_t>(text_of(parameters, "connect.decimal.precision"));
  return SourceField::decimal(precision.value_or(38), *scale, Encoding::unscaled);
}

}  // namespace calve::decode
