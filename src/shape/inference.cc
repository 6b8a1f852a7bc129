#include "shape/inference.h"

#include <algorithm>
#include <map>

#include "base/text.h"

#include "decode/json_shape.h"
#include "shape/column_editor.h"

namespace calve::shape {
namespace {

using decode::ColumnPath;
using decode::Encoding;
using decode::Homeless;
using decode::JsonShape;
using decode::Role;
using iceberg::Type;
using iceberg::TypeId;
using Kind = JsonShape::Kind;

// The homeless values of one key in one struct.
struct Demand {
  const Homeless* first;
  std::vector<std::string_view> values;
};

// In order of first appearance, which becomes the order of the columns.
std::vector<Demand> group(std::span<const Homeless> homeless) {
  // While two spellings share a column its misfits are misleading, so collisions are settled first.
  const bool only_collisions = std::ranges::any_of(homeless, &Homeless::collides);
  std::vector<Demand> demands;
  std::map<std::pair<ColumnPath, std::string>, size_t> positions;
  for (const Homeless& value : homeless) {
    if (value.collides != only_collisions) continue;
    const std::string key = value.collides          ? value.key
                            : value.slot != nullptr ? value.slot->key
                                                    : fold_case(value.key);
    const auto [at, is_new] = positions.try_emplace({value.parent->path, key}, demands.size());
    if (is_new) demands.push_back({&value, {}});
    demands[at->second].values.push_back(value.json);
  }
  return demands;
}

Type scalar_type(TypeId id) { return id == TypeId::decimal ? iceberg::decimal_of(38, 0) : Type{id}; }

// Debezium's decimals of variable scale become text.
void join_variable_decimals(JsonShape& shape) {
  const auto has = [&](size_t index, std::string_view key, Kind kind) {
    return shape.members[index].key == key && shape.members[index].shape->kind == kind;
  };
  if (shape.kind == Kind::object && shape.members.size() == 2 && has(0, "scale", Kind::number) &&
      has(1, "value", Kind::text)) {
    shape = {.kind = Kind::text};
  }
  if (shape.element) join_variable_decimals(*shape.element);
  for (const JsonShape::Member& member : shape.members) join_variable_decimals(*member.shape);
}

// One round of growth.
class Grower {
 public:
  Grower(Columns& columns, const decode::Options& options)
      : editor_(columns), options_(options), leaves_(decode::count_leaves(columns.fields)) {}

  void meet(const Demand& demand) {
    const Homeless& first = *demand.first;
    const ColumnPath& parent = first.parent->path;
    const bool is_vital = std::ranges::contains(options_.vital_keys(parent, leaves_), fold_case(first.key));
    const auto has_room = [&] { return is_vital || !is_full(parent); };
    if (!has_room()) {
      if (!first.parent->overflow && overflowed_.insert(parent).second) {
        add_json(parent, "_overflow", "", Role::overflow);
      }
      return;
    }
    const decode::JsonPlan::Slot* slot = first.collides ? nullptr : first.slot;
    const std::string& key = slot != nullptr ? slot->key : first.key;
    const bool has_column = slot != nullptr && !slot->columns.empty();
    // Keys that are always null count here too, so the bound is generous.
    std::optional<JsonShape> seen = decode::shape_of(demand.values, 10 * options_.columns_max);
    if (!seen && !has_column) {
      add_json(parent, key, "", Role::primary);
      return;
    }
    JsonShape shape = std::move(seen).value_or(JsonShape{});
    if (options_.has_change_events && !has_column) join_variable_decimals(shape);
    if (!has_column && shape.kind != Kind::none) {
      add_primary(parent, key, shape, is_vital);
      return;
    }
    for (const TypeId id : shape.scalar_types) {
      if (!has_room()) return;
      const std::string name = id == TypeId::decimal ? "decimal" : to_string(Type{id});
      editor_.add(parent, key, "__" + name, scalar_type(id), {.role = Role::sibling});
      ++leaves_;
    }
    const bool needs_json = shape.has_non_scalars || shape.scalar_types.empty();
    if (needs_json && (slot == nullptr || !slot->fallback) && has_room()) {
      add_json(parent, key, "__json", Role::sibling);
    }
  }

 private:
  bool is_full(const ColumnPath& parent) {
    return options_.is_full(parent, editor_.fields_at(parent).size(), editor_.note_at(parent).growths,
                            leaves_);
  }

  void add_json(const ColumnPath& parent, const std::string& key, std::string_view suffix, Role role) {
    editor_.add(parent, key, suffix, Type{TypeId::string}, {.role = role, .encoding = Encoding::json_text});
    ++leaves_;
  }

  void add_primary(const ColumnPath& parent, const std::string& key, const JsonShape& shape, bool is_vital) {
    const size_t leaves = leaves_of(shape, parent.size());
    if (leaves_ + leaves > options_.columns_max && !(is_vital && leaves <= options_.columns_max)) {
      add_json(parent, key, "", Role::primary);
    } else {
      fill(editor_.add(parent, key, "", outline_of(shape, parent.size())), shape);
    }
  }

  [[nodiscard]] bool stays_json(const JsonShape& shape, size_t depth) const {
    if (shape.kind != Kind::object && shape.kind != Kind::list) return false;
    return depth + 1 >= decode::column_depth_max ||
           (shape.kind == Kind::object && shape.members.size() > options_.nested_fields_max());
  }

  [[nodiscard]] size_t leaves_of(const JsonShape& shape, size_t depth) const {
    if (shape.kind == Kind::none) return 0;
    if (shape.kind < Kind::list || stays_json(shape, depth)) return 1;
    if (shape.kind == Kind::list) return leaves_of(*shape.element, depth + 1);
    size_t leaves = 0;
    for (const auto& member : shape.members) leaves += leaves_of(*member.shape, depth + 1);
    return leaves;
  }

  // The type with its structs still empty.
  [[nodiscard]] Type outline_of(const JsonShape& shape, size_t depth) const {
    if (stays_json(shape, depth)) return {TypeId::string};
    switch (shape.kind) {
      case Kind::object: return iceberg::struct_of({});
      case Kind::list: return iceberg::list_of(outline_of(*shape.element, depth + 1));
      case Kind::text: return {shape.timestamps * 2 > shape.texts ? TypeId::timestamptz : TypeId::string};
      case Kind::number:
        if (shape.scalar_types.contains(TypeId::float64)) return {TypeId::float64};
        return scalar_type(shape.scalar_types.contains(TypeId::decimal) ? TypeId::decimal : TypeId::int64);
      default: return {TypeId::boolean};
    }
  }

  void fill(const ColumnPath& path, const JsonShape& shape) {
    if (stays_json(shape, path.size() - 1)) {
      editor_.set_encoding(path, Encoding::json_text);
      ++leaves_;
    } else if (shape.kind == Kind::list) {
      fill(child_path(path, "element"), *shape.element);
    } else if (shape.kind == Kind::object) {
      for (const auto& [key, member] : shape.members) {
        if (member->kind != Kind::none) {
          fill(editor_.add(path, key, "", outline_of(*member, path.size())), *member);
        }
      }
    } else {
      ++leaves_;
    }
  }

  ColumnEditor editor_;
  const decode::Options& options_;
  size_t leaves_;
  std::set<ColumnPath> overflowed_;
};

}  // namespace

std::vector<ColumnPath> infer(Columns& columns, std::span<const Homeless> homeless,
                              const decode::Options& options) {
  std::vector<ColumnPath> grown;
  if (homeless.empty()) return grown;
  const size_t leaves_before = decode::count_leaves(columns.fields);
  Grower grower(columns, options);
  for (const Demand& demand : group(homeless)) {
    grower.meet(demand);
    grown.push_back(demand.first->parent->path);
  }
  CALVE_CHECK(decode::count_leaves(columns.fields) > leaves_before);
  return grown;
}

}  // namespace calve::shape
