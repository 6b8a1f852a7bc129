#include "decode/reject.h"

#include <array>
#include <utility>

namespace calve::decode {

std::string_view to_string(RejectCode code) {
  constexpr std::array names{"malformed_json",  "malformed_avro", "malformed_protobuf", "invalid_utf8",
                             "not_an_object",   "too_large",      "too_deep",           "duplicate_key",
                             "type_mismatch",   "missing_field",  "unknown_field",      "bad_headers",
                             "bad_framing",     "unknown_schema", "bad_schema",         "unroutable",
                             "too_many_tables", "missing_key",    "unknown_operation",  "unavailable_value",
                             "too_old",         "unmaskable",     "transform_failed",   "expectation_failed",
                             "refused_schema",  "lost_route",     "expectation_stop"};
  return names.at(std::to_underlying(code));
}

}  // namespace calve::decode
