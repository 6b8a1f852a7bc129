#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/schema.h"

namespace calve::iceberg {

constexpr int32_t first_partition_field_id = 1000;

struct Transform {
  enum class Kind { identity, bucket, truncate, year, month, day, hour, always_null, unknown };

  Kind kind;
  int32_t parameter = 0;  // The number of buckets, or the width to truncate to.
  std::string unknown_name;

  [[nodiscard]] bool accepts(const Type& source) const;
  [[nodiscard]] Type result_type(const Type& source) const;
  // Java refuses the same transform twice, and two units of time, on one column.
  [[nodiscard]] bool overlaps(const Transform& other) const {
    const auto is_time = [](Kind of) { return of >= Kind::year && of <= Kind::hour; };
    return *this == other || (is_time(kind) && is_time(other.kind));
  }
  bool operator==(const Transform&) const = default;
};

// As the specification spells it: "day", "bucket[16]", "void".
std::string to_string(const Transform& transform);
// The reverse. What this version does not know is kept as `unknown`.
Transform parse_transform(std::string_view text);

struct PartitionField {
  FieldId source_id;
  FieldId id;
  std::string name;
  Transform transform;

  bool operator==(const PartitionField&) const = default;
};

struct PartitionSpec {
  int32_t id = 0;
  std::vector<PartitionField> fields;

  bool operator==(const PartitionSpec&) const = default;
};

// Fails with `invalid` unless rows of `schema` can be partitioned by `spec`.
Result<> check_spec(const PartitionSpec& spec, const Schema& schema);

// A partition field as a user asks for it, before any id is known.
struct PartitionTerm {
  std::string column;  // A full name.
  Transform transform;

  bool operator==(const PartitionTerm&) const = default;
};

// Reads "country", "day(event_time)", "bucket(16, user_id)" and "truncate(4, code)". Plural names,
// either order of arguments, any case, and a column in double quotes are accepted too.
Result<PartitionTerm> parse_partition_term(std::string_view text);
std::string to_string(const PartitionTerm& term);

}  // namespace calve::iceberg
