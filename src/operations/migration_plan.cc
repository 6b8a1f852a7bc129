#include "operations/migration_plan.h"

#include <algorithm>

#include "base/text.h"
#include "shape/bind.h"
#include "shape/placement.h"
#include "shape/stored_notes.h"
#include "shape/unite.h"

namespace calve::operations {
namespace {

using decode::ColumnPath;
using iceberg::Field;
using iceberg::TypeId;
using shape::child_path;
using Family = std::vector<const Field*>;  // The primary column first.

class Planner {
 public:
  Planner(const shape::Columns& columns, const shape::Rules& rules, MigrationPlan& plan)
      : columns_(columns), rules_(rules), plan_(plan) {}

  void plan_drops_and_folds(const std::vector<Field>& fields, const ColumnPath& parent,
                            std::span<const shape::DeclaredColumn> declared) {
    for (const auto& [key, family] : families_of(fields, parent)) {
      const auto declaration = std::ranges::find(declared, fold_case(key),
                                                 [](const auto& column) { return fold_case(column.key); });
      const bool is_declared = declaration != declared.end();
      const auto is_relied_on = [&](const Field* field) {
        return shape::is_relied_on(*field, child_path(parent, field->name), columns_, rules_);
      };
      const bool is_pinned = is_declared || std::ranges::any_of(family, is_relied_on);
      const auto has_versions = [&](const Field* field) { return !note_of(parent, *field).versions.empty(); };
      const auto is_current = [&](const Field* field) {
        return has_versions(field) && !columns_.is_retired(child_path(parent, field->name));
      };
      if (std::ranges::any_of(family, has_versions) && std::ranges::none_of(family, is_current)) {
        const bool is_kept = is_pinned || shape::is_named_in_sql(child_path(parent, family[0]->name), rules_);
        for (const Field* field : family) plan_.drops.push_back({parent, field->name, is_kept});
        continue;
      }
      if (family.size() > 1) plan_fold(family, parent, is_pinned, is_current);
      // What lies within a column that is to move is left for the next migration.
      if (family.size() > 1) continue;
      plan_drops_and_folds(
          family[0]->type.fields, child_path(parent, family[0]->name),
          is_declared ? std::span(declaration->children) : std::span<const shape::DeclaredColumn>());
    }
  }

  // `versions` are those of the lineage that have the parent.
  void plan_fills(const decode::Target& parent, const std::vector<Field>& fields, const ColumnPath& path,
                  const std::set<uint32_t>& versions) {
    const auto families = families_of(fields, path);
    for (const decode::Target& target : parent.children) {
      if (!target.has_column()) continue;
      const Field& field = fields[target.column];
      std::set<uint32_t> lacking = parent.as.type == TypeId::structure ? versions : std::set<uint32_t>{};
      for (const Field* member : families.at(key_of(path, field))) {
        for (const uint32_t version : note_of(path, *member).versions) lacking.erase(version);
      }
      // A row's partition, order or age would change with its value.
      if (!lacking.empty() && !target.source->default_json.empty() &&
          !shape::is_relied_on(field, child_path(path, field.name), columns_, rules_)) {
        MigrationPlan::Fill fill{path, {columns_, child_path(path, field.name), field}, target, lacking};
        fill.bound.column = 0;
        if (ValueBuilder(fill.column, &fill.bound).add(target.source->default_json))
          plan_.fills.push_back(std::move(fill));
      }
      std::set<uint32_t> having = versions;
      if (parent.as.type == TypeId::structure) {
        std::erase_if(having,
                      [&](uint32_t version) { return !note_of(path, field).versions.contains(version); });
      }
      plan_fills(target, field.type.fields, child_path(path, field.name), having);
    }
  }

 private:
  [[nodiscard]] const decode::ColumnNote& note_of(const ColumnPath& parent, const Field& field) const {
    return columns_.note_at(child_path(parent, field.name));
  }
  [[nodiscard]] std::string key_of(const ColumnPath& parent, const Field& field) const {
    return note_of(parent, field).key.value_or(field.name);
  }

  [[nodiscard]] std::map<std::string, Family> families_of(const std::vector<Field>& fields,
                                                          const ColumnPath& parent) const {
    std::map<std::string, Family> families;
    for (const Field& field : fields) {
      const decode::Role role = note_of(parent, field).role;
      if (role == decode::Role::overflow) continue;
      Family& family = families[key_of(parent, field)];
      family.insert(role == decode::Role::primary ? family.begin() : family.end(), &field);
    }
    return families;
  }

  [[nodiscard]] bool is_layout_source(const Field& field) const {
    return columns_.layout_sources.contains(field.id) ||
           std::ranges::any_of(field.type.fields,
                               [&](const Field& child) { return is_layout_source(child); });
  }

  // Into the type of the newest schema; or, without one, into the narrowest that holds every value.
  void plan_fold(const Family& family, const ColumnPath& parent, bool is_pinned, auto is_current) {
    MigrationPlan::Fold& fold = plan_.folds.emplace_back(parent);
    const auto current = std::ranges::count_if(family, is_current);
    // SQL that computes with a column would fail on text.
    const bool is_in_sql = shape::is_named_in_sql(child_path(parent, family[0]->name), rules_);
    for (const auto [index, field] : std::views::enumerate(family)) {
      fold.members.push_back({{columns_, child_path(parent, field->name), *field}});
      const bool may_take_over = !is_pinned && !(is_in_sql && field->type.id == TypeId::string);
      if ((current == 0 || (current == 1 && is_current(field))) && (index == 0 || may_take_over))
        fold.candidates.push_back(index);
    }
    if (std::ranges::any_of(family, [&](const Field* field) { return is_layout_source(*field); }))
      fold.candidates.clear();
    std::ranges::stable_sort(fold.candidates, {}, [&](size_t index) {
      const TypeId type = family[index]->type.id;
      const bool is_json = note_of(parent, *family[index]).encoding == decode::Encoding::json_text;
      return index == 0 ? 0 : is_json ? 4 : type == TypeId::string ? 3 : type == TypeId::float64 ? 2 : 1;
    });
  }

  const shape::Columns& columns_;
  const shape::Rules& rules_;
  MigrationPlan& plan_;
};

}  // namespace

const MigrationPlan::Fold::Member* MigrationPlan::Fold::target() const {
  const auto found =
      std::ranges::find_if(candidates, [&](size_t index) { return members[index].misfit.empty(); });
  return found == candidates.end() ? nullptr : &members[*found];
}

Result<MigrationPlan> MigrationPlan::of(const shape::Columns& columns, const shape::Options& options,
                                        const std::vector<std::string>& kept_columns) {
  const shape::Rules rules(options, shape::Part::value);
  shape::Rules keeping = rules;
  const iceberg::Schema schema{.fields = columns.fields};
  for (const std::string& name : kept_columns) {
    if (!schema.resolve(name)) {
      return fail(ErrorKind::invalid, "there is no column '{}' to keep; did you mean '{}'?", excerpt(name),
                  schema.nearest_name(name));
    }
    keeping.named_columns.insert(name);
  }
  MigrationPlan plan{columns.history};
  Planner(columns, keeping, plan).plan_drops_and_folds(columns.fields, {}, rules.declared);
  // Under a declared schema a null may be a value that was ignored, not one that was never there.
  if (rules.is_closed()) return plan;
  for (const auto [index, lineage] : std::views::enumerate(columns.history.lineages)) {
    const auto& outline = plan.outlines.emplace_back(
        std::make_shared<decode::SourceField>(CALVE_TRY(shape::parse_outline(lineage.outline))));
    std::set<uint32_t> versions;
    for (const auto [version, its] : std::views::enumerate(columns.history.versions)) {
      if (its.lineage == index) versions.insert(version);
    }
    if (const auto root = shape::bind(*outline, lineage.newest, columns, rules))
      Planner(columns, rules, plan).plan_fills(*root, columns.fields, {}, versions);
  }
  return plan;
}

}  // namespace calve::operations
