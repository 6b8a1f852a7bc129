#include "shape/unite.h"

#include <algorithm>

#include "base/ranges.h"
#include "base/text.h"
#include "decode/json_plan.h"
#include "shape/bind.h"
#include "shape/column_editor.h"
#include "shape/placement.h"

namespace calve::shape {
namespace {

using decode::ColumnPath;
using decode::SourceField;
using iceberg::Field;
using iceberg::Type;
using iceberg::TypeId;

constexpr std::string_view deprecation = "Deprecated: the newest schema no longer fills this column.";
constexpr size_t doc_bytes_max = 2000;

std::string_view without_deprecation(std::string_view doc) {
  return doc.starts_with(deprecation) ? trim(doc.substr(deprecation.size())) : doc;
}

// The type with its structs still empty.
Type empty_type_for(const SourceField& source) {
  if (source.as.type == TypeId::list) return iceberg::list_of(empty_type_for(source.children[0]));
  if (source.as.type != TypeId::map) return source.as.to_iceberg();
  return iceberg::map_of(empty_type_for(source.children[0]), empty_type_for(source.children[1]));
}

// "string", "long_list"
std::string label_of(const SourceField& source) {
  if (source.as.is_json()) return "json";
  switch (source.as.type) {
    case TypeId::structure: return "struct";
    case TypeId::list: return label_of(source.children.back()) + "_list";
    case TypeId::map: return label_of(source.children.back()) + "_map";
    case TypeId::decimal: return "decimal";
    case TypeId::fixed: return "fixed";
    default: return to_string(source.as.to_iceberg());
  }
}

// A full history forgets its oldest version, which is simply taken in again if it comes back.
uint32_t free_place(Columns& columns) {
  History& history = columns.history;
  if (history.versions.size() < History::versions_max) {
    history.versions.emplace_back();
    return history.versions.size() - 1;
  }
  const uint32_t oldest =
      std::ranges::min(std::views::iota(uint32_t{0}, static_cast<uint32_t>(history.versions.size())), {},
                       [&](uint32_t version) {
                         return std::pair(history.is_newest(version), history.versions[version].serial);
                       });
  for (auto& [path, note] : columns.notes) note.versions.erase(oldest);
  return oldest;
}

Result<uint32_t> enrol(Columns& columns, const WriterType& type) {
  History& history = columns.history;
  const std::optional<uint32_t> known = history.find_lineage(type.lineage);
  if (!known && history.lineages.size() >= History::lineages_max) {
    return fail(ErrorKind::invalid,
                "the table already has {} subjects or record types; route some to other tables",
                History::lineages_max);
  }
  const int64_t newest_rank = known ? history.versions[history.lineages[*known].newest].rank : 0;
  const int64_t serial =
      history.versions.empty() ? 0 : std::ranges::max(history.versions, {}, &Version::serial).serial;
  const Version version{type.provenance.id,
                        type.name,
                        type.fingerprint,
                        known.value_or(history.lineages.size()),
                        type.provenance.rank.value_or(newest_rank + 1),
                        serial + 1};
  const uint32_t place = free_place(columns);
  history.versions[place] = version;
  if (!known) history.lineages.emplace_back();
  if (!known || version.rank >= newest_rank)
    history.lineages[version.lineage] = {type.lineage, place, type.outline};
  return place;
}

class Uniter {
 public:
  // The version that has just become the newest gives the columns their names and docs.
  Uniter(Columns& columns, uint32_t version, bool leads, const Rules& rules,
         const std::set<const SourceField*>& remainders)
      : columns_(columns),
        editor_(columns),
        version_(version),
        leads_(leads),
        rules_(rules),
        remainders_(remainders) {}

  void unite_fields(const SourceField& parent, const ColumnPath& path,
                    std::span<const DeclaredColumn> declared) {
    const auto placed = [&] {
      return place(parent, {columns_, editor_.fields_at(path), path, declared, rules_.is_closed()}, version_);
    };
    // One rename may free the name for another.
    std::vector<Placement> placements = placed();
    for (size_t rounds = 0; leads_ && rounds < rename_rounds_max && rename(parent, path, placements);
         ++rounds)
      placements = placed();

    std::vector<std::string> names(placements.size());
    for (const auto& [name, placement] : std::views::zip(names, placements)) {
      if (placement.column >= 0) name = editor_.fields_at(path)[placement.column].name;
    }
    for (const auto& [source, placement, name] : std::views::zip(parent.children, placements, names)) {
      if (name.empty()) {
        if (!placement.is_wanted ||
            (source.use == SourceField::Use::spare_remainder && !remainders_.contains(&source)))
          continue;
        // Nanoseconds come right after their time, and are named after its column.
        const Placement* time = source.is_remainder() ? std::prev(&placement) : nullptr;
        name = add(source, path, placement,
                   time != nullptr && time->is_renamed ? time->key + std::string(decode::remainder_suffix)
                                                       : source.name);
      }
      annotate(source, child_path(path, name));
      unite_value(source, child_path(path, name), placement.declared);
    }
  }

 private:
  static constexpr size_t rename_rounds_max = 8;

  bool rename(const SourceField& parent, const ColumnPath& path, std::span<const Placement> placements) {
    bool has_renamed = false;
    bool keeps_its_name = false;  // The field before, with which its nanoseconds must stay.
    for (const auto& [source, placement] : std::views::zip(parent.children, placements)) {
      const auto is_kept = [&](size_t index) {
        const Field& field = editor_.fields_at(path)[index];
        const auto is_anothers = [&](uint32_t other) {
          return !columns_.history.are_kin(version_, other) && columns_.history.is_newest(other);
        };
        const bool is_sql_ready = rules_.sql.read.contains(fold_case(source.name)) &&
                                  !rules_.sql.read.contains(fold_case(field.name));
        const bool is_needed_by_sql = !is_sql_ready && is_named_in_sql(child_path(path, field.name), rules_);
        return is_needed_by_sql || is_relied_on(field, child_path(path, field.name), columns_, rules_) ||
               std::ranges::any_of(columns_.note_at(child_path(path, field.name)).versions, is_anothers);
      };
      const bool stays_with_time =
          std::exchange(keeps_its_name, placement.is_renamed) && source.is_remainder();
      if (!placement.is_renamed || stays_with_time || placement.declared != nullptr || rules_.is_closed() ||
          std::ranges::any_of(placement.family, is_kept)) {
        continue;
      }
      keeps_its_name = !editor_.rekey(path, placement.family, source.name);
      has_renamed |= !keeps_its_name;
    }
    return has_renamed;
  }

  std::string add(const SourceField& source, const ColumnPath& parent, const Placement& placement,
                  const std::string& new_key) {
    if (placement.family.empty()) return editor_.add(parent, new_key, "", empty_type_for(source)).back();
    return editor_
        .add(parent, placement.key, "__" + label_of(source), empty_type_for(source),
             {.role = decode::Role::sibling})
        .back();
  }

  void annotate(const SourceField& source, const ColumnPath& path) {
    decode::ColumnNote& note = columns_.notes[path];
    Field& field = editor_.field_at(path);
    const bool is_first_time = note.versions.insert(version_).second;
    add_all(note.aliases, source.aliases);
    note.aliases.insert(source.name);
    note.aliases.erase(note.key.value_or(field.name));
    if (source.number != 0) note.numbers.emplace(columns_.history.versions[version_].lineage, source.number);
    if (is_first_time && !source.doc.empty() && (leads_ || without_deprecation(field.doc).empty())) {
      field.doc = excerpt(source.doc, doc_bytes_max);
    }
  }

  void unite_value(const SourceField& source, const ColumnPath& path, const DeclaredColumn* declared) {
    Type& type = editor_.field_at(path).type;
    if (type.id == TypeId::structure) {
      unite_fields(source, path,
                   declared != nullptr ? std::span(declared->children) : std::span<const DeclaredColumn>());
    } else if (type.is_nested()) {
      unite_value(source.children.back(), child_path(path, type.fields.back().name),
                  declared_part(declared, type.fields.size() - 1));
    } else if (source.as.is_json()) {
      editor_.set_encoding(path, decode::Encoding::json_text);
    } else if (declared == nullptr && !rules_.is_closed() && can_promote(type, source.as.to_iceberg())) {
      type = source.as.to_iceberg();
    }
  }

  Columns& columns_;
  ColumnEditor editor_;
  uint32_t version_;
  bool leads_;
  const Rules& rules_;
  const std::set<const SourceField*>& remainders_;
};

void mark_within(std::vector<Field>& fields, const ColumnPath& parent, const Columns& columns) {
  for (Field& field : fields) {
    const ColumnPath path = child_path(parent, field.name);
    const bool is_retired = columns.is_retired(path);
    if (!columns.note_at(path).versions.empty()) {
      const std::string doc(without_deprecation(field.doc));
      field.doc = is_retired ? fmt::format("{}{}{}", deprecation, doc.empty() ? "" : " ", doc) : doc;
    }
    if (!is_retired) mark_within(field.type.fields, path, columns);
  }
}

}  // namespace

Result<Columns> unite(Columns columns, const WriterType& type, const Rules& rules,
                      const std::set<const SourceField*>& wanted_remainders) {
  const size_t leaves_before = decode::count_leaves(columns.fields);
  const std::optional<uint32_t> known = type.find_in(columns.history);
  const uint32_t version = known ? *known : CALVE_TRY(enrol(columns, type));
  // What one pass notes can change the best place of a field, where names and aliases contradict each other.
  constexpr int passes_max = 4;
  for (int passes = 0; passes == 0 || !bind(type.source, version, columns, rules); ++passes) {
    if (passes == passes_max)
      return fail(ErrorKind::invalid, "its names and aliases do not say which column each field is");
    const bool leads = passes == 0 && !known && columns.history.is_newest(version);
    Uniter(columns, version, leads, rules, wanted_remainders).unite_fields(type.source, {}, rules.declared);
  }
  // Nanoseconds are taken past the limit, as there is nowhere else for them.
  const size_t leaves = decode::count_leaves(columns.fields);
  if (wanted_remainders.empty() && leaves > std::max(leaves_before, rules.decoding.columns_max)) {
    return fail(ErrorKind::invalid, "it would give the table {} columns; raise max_columns from {}", leaves,
                rules.decoding.columns_max);
  }
  mark_deprecated(columns);
  return columns;
}

void mark_deprecated(Columns& columns) { mark_within(columns.fields, {}, columns); }

bool is_deprecated(const Field& field) { return field.doc.starts_with(deprecation); }

bool is_named_in_sql(const ColumnPath& path, const Rules& rules) {
  return rules.sql.mentioned.contains(fold_case(path.front())) &&
         rules.sql.mentioned.contains(fold_case(path.back()));
}

bool is_relied_on(const Field& field, const ColumnPath& path, const Columns& columns, const Rules& rules) {
  const auto is_its_name = [name = fold_case(full_name(path))](const std::string& named) {
    return fold_case(named) == name;
  };
  return (field.id != iceberg::FieldId{} && columns.layout_sources.contains(field.id)) ||
         std::ranges::any_of(rules.named_columns, is_its_name) ||
         std::ranges::any_of(field.type.fields, [&](const Field& child) {
           return is_relied_on(child, child_path(path, child.name), columns, rules);
         });
}

}  // namespace calve::shape
