#include "shape/renamed_masks.h"

#include <algorithm>

#include "base/text.h"

namespace calve::shape {
namespace {

using decode::MaskPlace;

// A name that is now another column's stays that one's.
std::set<std::string> names_of(const decode::ColumnNote& note, const std::string& key,
                               const std::set<std::string>& keys) {
  std::set<std::string> names{key};
  for (const std::string& alias : note.aliases) {
    if (std::string name = fold_case(alias); !keys.contains(name)) names.insert(std::move(name));
  }
  return names;
}

void add_other_names(MaskPlace& place, const iceberg::Type& type, const decode::ColumnPath& path,
                     const Columns& columns) {
  if (type.id == iceberg::TypeId::list)
    return add_other_names(place, type.fields[0].type, child_path(path, type.fields[0].name), columns);
  if (type.id != iceberg::TypeId::structure || place.children.empty()) return;
  const auto key_of = [&](const iceberg::Field& field) {
    return fold_case(columns.note_at(child_path(path, field.name)).key.value_or(field.name));
  };
  const auto keys = type.fields | std::views::transform(key_of) | std::ranges::to<std::set>();
  for (const iceberg::Field& field : type.fields) {
    const decode::ColumnPath own = child_path(path, field.name);
    const std::set<std::string> names = names_of(columns.note_at(own), key_of(field), keys);
    const auto masked = std::ranges::find_if(
        place.children, [&](const MaskPlace& child) { return names.contains(child.step); });
    if (masked == place.children.end()) continue;
    add_other_names(*masked, field.type, own, columns);
    MaskPlace copy = *masked;
    for (const std::string& name : names) {
      copy.step = name;
      if (!std::ranges::contains(place.children, name, &MaskPlace::step)) place.children.push_back(copy);
    }
  }
}

}  // namespace

std::shared_ptr<const decode::Mask> follow_renames(std::shared_ptr<const decode::Mask> mask,
                                                   const Shape& shape) {
  MaskPlace fields = mask->fields();
  for (const Part part : both_parts) {
    iceberg::Type root{iceberg::TypeId::structure};
    root.fields = shape.of(part).fields;
    add_other_names(fields, root, {}, shape.of(part));
  }
  return std::make_shared<const decode::Mask>(std::move(mask), std::move(fields));
}

}  // namespace calve::shape
