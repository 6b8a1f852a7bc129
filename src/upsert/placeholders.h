#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

namespace calve::upsert {

// What Debezium sends in place of a large value that an update left unchanged, in the form for each type.
// Immutable.
class Placeholders {
 public:
  // As Debezium's unavailable.value.placeholder is set.
  explicit Placeholders(const std::string& setting);

  static bool suits(const arrow::DataType& type);
  // Whether PostgreSQL may keep the value out of line. For a type that suits.
  static bool may_be_left_out(const arrow::Array& values, int64_t row);
  [[nodiscard]] bool is_at(const arrow::Array& values, int64_t row) const;

 private:
  [[nodiscard]] bool is_list_at(const arrow::Array& elements, int64_t begin, int64_t count) const;

  std::string bytes_;
  std::vector<std::string> texts_;
  std::string uuid_;
};

}  // namespace calve::upsert
