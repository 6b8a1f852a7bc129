#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/result.h"
#include "base/strong_id.h"

namespace calve::iceberg {

using FieldId = StrongId<struct FieldIdTag, int32_t>;

// The ids above this are for columns that are no part of a table's schema.
constexpr FieldId field_id_max{2147483447};

enum class TypeId {
  boolean,
  int32,
  int64,
  float32,
  float64,
  decimal,
  date,
  time,
  timestamp,
  timestamptz,
  string,
  uuid,
  fixed,
  binary,
  structure,
  list,
  map,
};

struct Field;

struct Type {
  TypeId id;
  int32_t precision = 0;  // decimal
  int32_t scale = 0;      // decimal
  int32_t length = 0;     // fixed
  // A struct's fields; a list's "element"; a map's "key" and "value".
  std::vector<Field> fields;
  // The name of a type of version 3, such as "variant", that Calve keeps for other engines but cannot read.
  // `id` is then only the nearest that it has.
  std::string foreign_name{};

  [[nodiscard]] bool is_nested() const { return id >= TypeId::structure; }
  bool operator==(const Type&) const = default;
};

struct Field {
  FieldId id;  // 0 until assign_ids() gives it one.
  std::string name;
  Type type;
  bool required = false;
  std::string doc;
  // What other engines put in this field's JSON that Calve does not model, as `,"key":value` pairs.
  std::string other_members{};

  bool operator==(const Field&) const = default;
};

// Elements and values are optional and, like the fields, have no ids yet.
Type decimal_of(int32_t precision, int32_t scale);
Type struct_of(std::vector<Field> fields);
Type list_of(Type element);
Type map_of(Type key, Type value);

// As the specification spells it: "long", "decimal(9,2)", "fixed[16]", "list<string>".
std::string to_string(const Type& type);
Result<Type> parse_primitive_type(std::string_view text);

// Whether a column of one primitive type may be changed to the other. A type promotes to itself.
bool can_promote(const Type& from, const Type& to);

struct Schema {
  int32_t id = 0;
  std::vector<Field> fields;
  std::vector<FieldId> identifier_field_ids;

  // These walk the whole schema: for many look-ups, use index_by_id().

  // At any depth. Null if there is no such field.
  [[nodiscard]] const Field* find(FieldId field_id) const;
  // By full name, as in "geo.city" or "tags.element".
  [[nodiscard]] const Field* find(std::string_view full_name) const;
  // The full name of the field that a user means by `name`, which may differ from it in case.
  [[nodiscard]] std::optional<std::string> resolve(const std::string& name) const;
  // The full name that `name` is most likely a misspelling of.
  [[nodiscard]] std::string nearest_name(std::string_view name) const;
  // Empty if there is no such field.
  [[nodiscard]] std::string full_name(FieldId field_id) const;
  [[nodiscard]] FieldId highest_field_id() const;

  bool operator==(const Schema&) const = default;
};

// Gives every field that has no id, at any depth, one above `last_id`. Returns the new last id.
FieldId assign_ids(std::vector<Field>& fields, FieldId last_id);

// Every field at any depth, by FieldId::value.
std::unordered_map<int32_t, const Field*> index_by_id(const std::vector<Field>& fields);

// Visits every field at any depth, parents first. `parent` is null at the top.
using FieldVisitor =
    std::function<void(const Field& field, const std::string& full_name, const Field* parent)>;
void for_each_field(const std::vector<Field>& fields, const FieldVisitor& visit);

// Fails with `invalid` unless every engine could load these fields. Java refuses a table in which two
// fields share a full name, as a column "a.b" and the field "b" of a column "a" would.
Result<> check_fields(const std::vector<Field>& fields);

}  // namespace calve::iceberg
