#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "decode/options.h"
#include "decode/scalar.h"

namespace calve::decode {

constexpr std::string_view remainder_suffix = "__nanos";

// A field of a writer's schema as the column that it asks for, whatever the schema's language.
struct SourceField {
  enum class Use {
    value,
    nothing,    // It gets no column from the schema: it is always null, or only its values can tell its type.
    marker,     // Not written. It is true wherever its struct is there, since Parquet has no empty struct.
    remainder,  // Not written. It has the nanoseconds of the field before it.
    spare_remainder,  // Likewise, but it gets a column only once a value needs one.
  };

  static SourceField of(iceberg::TypeId type, Encoding encoding = Encoding::native);
  static SourceField json() { return of(iceberg::TypeId::string, Encoding::json_text); }
  // Text, where no Iceberg decimal can hold it.
  static SourceField decimal(int32_t precision, int32_t scale, Encoding encoding);
  static SourceField list(SourceField element);
  static SourceField map(SourceField key, SourceField value);

  // Adds a field to a struct, with its remainder if it needs one.
  void add(SourceField field);
  // Gives a struct a marker if none of its fields gets a column.
  void close();
  [[nodiscard]] bool is_remainder() const { return use >= Use::remainder; }
  bool operator==(const SourceField&) const = default;

  std::string name;
  ValueType as;
  std::vector<SourceField> children;  // A struct's fields, a list's element, or a map's key and value.
  Use use = Use::value;
  bool may_have_nanos = false;
  std::string doc;
  // What it is in records from before it was added, as a JsonPlan that is bound to it reads that. Empty for
  // null.
  std::string default_json;

  // What makes it the same field in another version.
  std::vector<std::string> aliases;
  int32_t number = 0;  // Protobuf's; negated for a remainder.

  // What the rules of compatibility ask about.
  bool is_nullable = false;
  bool may_be_absent = false;        // A reader can do without it.
  bool is_union = false;             // A struct with one field for each branch.
  std::vector<std::string> symbols;  // An enum's.
  bool takes_any_symbol = false;
};

// The column for one of Kafka Connect's or Debezium's logical types, if `name` is one and suits `plain`.
SourceField with_connect_meaning(SourceField plain, std::string_view name);

// Gives each of Debezium's decimals of variable scale, a struct of `scale` and `value`, one column of text.
void join_variable_decimals(SourceField& parent);

// Keeps a description within the table's limits. Types that are used in many places can make a small schema
// stand for millions of columns.
class Room {
 public:
  // The description at the greatest depth that has no more than `columns_max` leaves, or else at depth 1.
  static SourceField fit(const Options& options, const std::function<SourceField(Room&)>& describe);

  // Whether a nested type this many levels down may have columns of its own, rather than be JSON.
  [[nodiscard]] bool admits(size_t depth) const {
    return depth == 0 || (depth < depth_max_ && leaves_left_ >= 0);
  }
  // For what a type brings to each of its uses: defaults, symbols and docs. Past a total, they are left out.
  bool affords(size_t bytes) { return (bytes_left_ -= static_cast<int64_t>(bytes)) >= 0; }
  // Counts a field that has been described.
  SourceField count(SourceField field) {
    leaves_left_ -= field.children.empty() ? 1 : 0;
    return field;
  }

 private:
  size_t depth_max_ = column_depth_max;
  int64_t leaves_left_ = 0;
  int64_t bytes_left_ = 0;
};

}  // namespace calve::decode
