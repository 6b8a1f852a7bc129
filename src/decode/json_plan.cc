#include "decode/json_plan.h"

#include <bit>

#include "base/text.h"
#include "decode/key_pattern.h"
#include "decode/target.h"

namespace calve::decode {
namespace {

ColumnNote note_of(const ColumnPath& path, const ColumnNotes& notes) {
  const auto found = notes.find(path);
  return found == notes.end() ? ColumnNote{} : found->second;
}

// A note can outlive its column, when another engine drops the column and reuses the name.
bool suits(Encoding encoding, iceberg::TypeId type) {
  switch (encoding) {
    case Encoding::native: return true;
    case Encoding::json_text: return type == iceberg::TypeId::string;
    case Encoding::number_or_text: return type == iceberg::TypeId::decimal;
    default: return type == iceberg::TypeId::timestamptz;
  }
}

}  // namespace

size_t count_leaves(std::span<const iceberg::Field> fields) {
  size_t leaves = 0;
  for (const iceberg::Field& field : fields) {
    leaves += field.type.is_nested() ? count_leaves(field.type.fields) : 1;
  }
  return leaves;
}

JsonPlan::JsonPlan(std::span<const iceberg::Field> fields, const ColumnNotes& notes, Options options,
                   std::string wrapper, const Target* bound)
    : options_(std::move(options)), wrapper_(std::move(wrapper)), leaves_(count_leaves(fields)) {
  compile_children(root_, fields, notes, bound);
}

void JsonPlan::compile_children(Node& node, std::span<const iceberg::Field> fields, const ColumnNotes& notes,
                                const Target* bound) {
  Targets targets(fields.size());
  for (const Target& target : bound != nullptr ? std::span(bound->children) : std::span<const Target>()) {
    if (target.has_column()) targets[target.column] = &target;
  }
  node.children.resize(fields.size());
  for (auto [child, field, target] : std::views::zip(node.children, fields, targets)) {
    child.path = node.path;
    child.path.push_back(field.name);
    const Encoding noted = note_of(child.path, notes).encoding;
    static_cast<ValueType&>(child) =
        target != nullptr ? target->as
                          : ValueType::of(field.type, suits(noted, field.type.id) ? noted : Encoding::native);
    child.required = field.required;
    const bool suits_decimal =
        child.type == iceberg::TypeId::decimal || (child.type == iceberg::TypeId::string && !child.is_json());
    child.takes_variable_decimal =
        suits_decimal &&
        (options_.has_change_events || (options_.has_keyed_changes && child.encoding == Encoding::unscaled));
    child.type_name = child.type == iceberg::TypeId::structure ? "struct" : to_string(field.type);
    compile_children(child, field.type.fields, notes, target);
  }
  if (node.type == iceberg::TypeId::structure) compile_slots(node, notes, targets);
}

JsonPlan::Slot& JsonPlan::slot_for(Node& node, const std::string& key) {
  if (!node.slot_by_key.contains(key)) {
    const auto position = static_cast<uint32_t>(node.slots.size());
    node.slot_by_key.emplace(node.slots.emplace_back(key, slot_count_++).key, position);
    node.slot_by_folded_key.emplace(fold_case(key), position);
  }
  return node.slots[node.slot_by_key.at(key)];
}

void JsonPlan::compile_slots(Node& node, const ColumnNotes& notes, const Targets& targets) {
  node.start_number = slot_count_++;
  node.is_full =
      options_.is_full(node.path, node.children.size(), note_of(node.path, notes).growths, leaves_);
  if (node.is_full) node.vital_keys = options_.vital_keys(node.path, leaves_);
  node.slots.reserve(node.children.size());  // slot_by_key points into the slots.
  for (uint32_t index = 0; index < node.children.size(); ++index) {
    const Node& child = node.children[index];
    const ColumnNote note = note_of(child.path, notes);
    const Target* target = targets[index];
    node.cells += child.cells;
    if (note.role == Role::overflow && child.is_json()) {
      node.overflow = index;
      continue;
    }
    if (target != nullptr && target->source->is_remainder()) {
      // It follows the field whose remainder it is.
      if (!child.is_nested()) slot_for(node, std::prev(target)->source->name).remainder = index;
      continue;
    }

    Slot& slot =
        slot_for(node, target != nullptr ? target->source->name : note.key.value_or(child.path.back()));
    const bool has_bound = !slot.columns.empty() && targets[slot.columns[0]] != nullptr;
    if (target != nullptr || (note.role != Role::sibling && !has_bound)) {
      slot.columns.insert(slot.columns.begin(), index);
    } else if (child.is_json()) {
      slot.fallback = index;
    } else {
      slot.columns.push_back(index);
    }
    slot.required |= child.required;
    node.has_required |= child.required;
  }
  node.numbers_by_hash.assign(std::bit_ceil(8 * node.slots.size()), node.start_number);
  for (Slot& slot : node.slots) {
    node.numbers_by_hash[KeyPattern::hash(slot.key) & (node.numbers_by_hash.size() - 1)] = slot.number;
    // Siblings from a time when the schema was inferred take no more values.
    if ((slot.required || options_.mode != SchemaMode::inferred) && slot.columns.size() > 1)
      slot.columns.resize(1);
    // Within a list or a map the nanoseconds have nowhere to go, so such a value goes to a sibling whole.
    Node* inner = slot.columns.empty() ? nullptr : &node.children[slot.columns[0]];
    while (inner != nullptr &&
           (inner->type == iceberg::TypeId::list || inner->type == iceberg::TypeId::map)) {
      inner = &inner->children.back();
      inner->drops_nanos = false;
    }
  }
}

}  // namespace calve::decode
