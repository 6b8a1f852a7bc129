#pragma once

#include <string>
#include <string_view>

namespace calve::decode {

enum class RejectCode {
  malformed_json,
  malformed_avro,
  malformed_protobuf,
  invalid_utf8,
  not_an_object,
  too_large,
  too_deep,
  duplicate_key,
  type_mismatch,
  missing_field,
  unknown_field,
  bad_headers,
  bad_framing,
  unknown_schema,
  bad_schema,
  unroutable,
  too_many_tables,
  missing_key,
  unknown_operation,
  unavailable_value,
  too_old,
  unmaskable,
  transform_failed,
  expectation_failed,
  // These are about good records. They stop the table, and are never dead letters.
  refused_schema,
  lost_route,
  expectation_stop,
};

constexpr bool is_stop(RejectCode code) { return code >= RejectCode::refused_schema; }

// The `error_code` of a dead letter.
std::string_view to_string(RejectCode code);

struct Reject {
  size_t record = 0;
  RejectCode code{};
  std::string reason;
};

}  // namespace calve::decode
