#include "shape/column_editor.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.h"

namespace calve::shape {
namespace {

using decode::ColumnPath;
using iceberg::Field;

// Engines add these to every table.
constexpr auto metadata_columns = std::to_array<std::string_view>(
    {"_file", "_pos", "_spec_id", "_partition", "_deleted", "_row_id", "_last_updated_sequence_number"});

constexpr size_t name_bytes_max = 240;

std::string usable_name(const std::string& key) {
  if (trim(key).empty()) return "_empty";
  std::string name = excerpt(key, name_bytes_max);
  std::ranges::replace_if(name, [](unsigned char byte) { return byte < 0x20 || byte == 0x7F; }, '_');
  // It would be the full name of a field that the key may yet get.
  if (fold_case(name).starts_with(fmt::format("{}.", key_column))) name.insert(0, "_");
  return name;
}

std::string prefix_of(std::span<const std::string> parent) {
  std::string prefix;
  for (const std::string& name : parent) prefix += fold_case(name) + ".";
  return prefix;
}

}  // namespace

ColumnEditor::ColumnEditor(Columns& columns)
    : columns_(columns), folded_full_names_(metadata_columns.begin(), metadata_columns.end()) {
  for (const std::string_view name : added_columns) folded_full_names_.emplace(name);
  for (const char* name : {"topic", "partition", "offset", "timestamp", "key", "headers", "headers.element",
                           "headers.element.key", "headers.element.value"}) {
    folded_full_names_.insert(fmt::format("{}.{}", kafka_column, name));
  }
  for (const std::string& name : columns_.taken_names) folded_full_names_.insert(fold_case(name));
  for (const Field& field : columns_.fields) remember("", field);
}

void ColumnEditor::remember(const std::string& prefix, const Field& field) {
  const std::string name = prefix + fold_case(field.name);
  folded_full_names_.insert(name);
  for (const Field& child : field.type.fields) remember(name + ".", child);
}

void ColumnEditor::forget(const std::string& prefix, const Field& field) {
  const std::string name = prefix + fold_case(field.name);
  folded_full_names_.erase(name);
  for (const Field& child : field.type.fields) forget(name + ".", child);
}

bool ColumnEditor::is_free(const std::string& prefix, const Field& field) const {
  const std::string name = prefix + fold_case(field.name);
  return !folded_full_names_.contains(name) &&
         std::ranges::all_of(field.type.fields,
                             [&](const Field& child) { return is_free(name + ".", child); });
}

std::vector<Field>& ColumnEditor::fields_at(const ColumnPath& path) {
  std::vector<Field>* fields = &columns_.fields;
  for (const std::string& name : path) {
    const auto found = std::ranges::find(*fields, name, &Field::name);
    CALVE_CHECK(found != fields->end());
    fields = &found->type.fields;
  }
  return *fields;
}

Field& ColumnEditor::field_at(const ColumnPath& path) {
  return *std::ranges::find(fields_at({path.begin(), path.end() - 1}), path.back(), &Field::name);
}

ColumnPath ColumnEditor::add(const ColumnPath& parent, const std::string& key, std::string_view suffix,
                             iceberg::Type type, decode::ColumnNote note) {
  const std::string prefix = prefix_of(parent);
  const std::string wanted = usable_name(key).append(suffix);
  Field field{.name = wanted, .type = std::move(type)};
  for (int copy = 2; !is_free(prefix, field); ++copy) field.name = fmt::format("{}__{}", wanted, copy);
  remember(prefix, field);

  const ColumnPath path = child_path(parent, field.name);
  if (field.name != key) note.key = key;
  if (note != decode::ColumnNote{}) columns_.notes[path] = note;

  std::vector<Field>& fields = fields_at(parent);
  auto position = fields.end();
  if (note.role == decode::Role::sibling) {
    const auto last =
        std::ranges::find_last_if(fields, [&](const Field& other) { return key_of(parent, other) == key; });
    if (!last.empty()) position = last.begin() + 1;
  }
  fields.insert(position, std::move(field));
  return path;
}

bool ColumnEditor::rekey(const ColumnPath& parent, std::span<const size_t> family, const std::string& key) {
  const std::string old_key = key_of(parent, fields_at(parent)[family[0]]);
  for (const size_t index : family) {
    const Field& field = fields_at(parent)[index];
    const bool is_sibling = note_at(child_path(parent, field.name)).role == decode::Role::sibling;
    const std::string suffix =
        is_sibling ? field.name.substr(std::min(usable_name(old_key).size(), field.name.size())) : "";
    if (!rename(child_path(parent, field.name), usable_name(key) + suffix) && index == family[0])
      return false;
    decode::ColumnNote& note = columns_.notes[child_path(parent, field.name)];
    note.key = field.name == key ? std::nullopt : std::optional(key);
    note.aliases.insert(old_key);
    note.aliases.erase(key);
  }
  return true;
}

bool ColumnEditor::rename(const ColumnPath& path, const std::string& name) {
  const std::string prefix = prefix_of(std::span(path).first(path.size() - 1));

  Field& field = field_at(path);
  forget(prefix, field);
  field.name = name;
  const bool is_renamed = is_free(prefix, field);
  if (!is_renamed) field.name = path.back();
  remember(prefix, field);
  for (auto& [below, note] : extract_notes(path)) {
    ColumnPath moved = below;
    moved[path.size() - 1] = field.name;
    columns_.notes[moved] = std::move(note);
  }
  return is_renamed;
}

void ColumnEditor::remove(const ColumnPath& path) {
  forget(prefix_of(std::span(path).first(path.size() - 1)), field_at(path));
  extract_notes(path);
  std::erase_if(fields_at({path.begin(), path.end() - 1}),
                [&](const Field& field) { return field.name == path.back(); });
}

// Those of the column, and of all within it.
decode::ColumnNotes ColumnEditor::extract_notes(const ColumnPath& path) {
  decode::ColumnNotes extracted;
  auto at = columns_.notes.lower_bound(path);
  while (at != columns_.notes.end() && std::ranges::mismatch(path, at->first).in1 == path.end()) {
    extracted.insert(columns_.notes.extract(at++));
  }
  return extracted;
}

void ColumnEditor::set_encoding(const ColumnPath& path, decode::Encoding encoding) {
  decode::ColumnNote& note = columns_.notes[path];
  note.encoding = encoding;
  if (note == decode::ColumnNote{}) columns_.notes.erase(path);
}

std::string ColumnEditor::key_of(const ColumnPath& parent, const Field& field) const {
  return note_at(child_path(parent, field.name)).key.value_or(field.name);
}

}  // namespace calve::shape
