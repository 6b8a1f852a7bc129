#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/text.h"
#include "iceberg/name_mapping.h"
#include "iceberg/table_change.h"

namespace calve::iceberg {
namespace {

using Kind = Transform::Kind;

std::unexpected<Error> refuse(const std::string& column, std::string_view reason) {
  return fail(ErrorKind::invalid, "column '{}' {}", printable(column), reason);
}

// Checks each change from one schema's fields to the next, and numbers the new fields.
class FieldMatcher {
 public:
  explicit FieldMatcher(FieldId last_id) : last_id_(last_id) {}

  Result<> match(const std::vector<Field>& before, std::vector<Field>& after, const std::string& prefix) {
    std::unordered_map<int32_t, const Field*> siblings;
    for (const Field& field : before) siblings[field.id.value] = &field;
    for (Field& field : after) {
      const std::string column = prefix + field.name;
      // Some engines number a column 0, which here also stands for "new".
      const auto old = siblings.find(field.id.value);
      if (old != siblings.end() && (field.id != FieldId{} || field.name == old->second->name)) {
        CALVE_TRY(change(*old->second, field, column));
      } else {
        CALVE_TRY(add(field, column));
      }
    }
    return {};
  }

 private:
  static Result<> check_all_new(const Field& field, const std::string& column) {
    if (field.id != FieldId{}) {
      return refuse(column,
                    fmt::format("has the id {}, which is not at that place in the table's schema", field.id));
    }
    for (const Field& child : field.type.fields) CALVE_TRY(check_all_new(child, column + "." + child.name));
    return {};
  }

  Result<> add(Field& field, const std::string& column) {
    CALVE_TRY(check_all_new(field, column));
    if (field.required) {
      return refuse(column, "is new, so it must be optional: older rows have no value for it");
    }
    field.id = FieldId{last_id_.value + 1};
    last_id_ = assign_ids(field.type.fields, field.id);
    return {};
  }

  Result<> change(const Field& before, Field& after, const std::string& column) {
    if (after.required && !before.required) return refuse(column, "is optional and cannot become required");
    after.other_members = before.other_members;
    const Type& from = before.type;
    Type& to = after.type;
    if (from.is_nested() ? to.id != from.id : !can_promote(from, to)) {
      return refuse(column,
                    fmt::format("cannot change from {} to {}; Iceberg allows only int to long, float to "
                                "double, and more digits in a decimal, so add another column",
                                printable(excerpt(to_string(from))), printable(excerpt(to_string(to)))));
    }
    if (from.id == TypeId::list || from.id == TypeId::map) {
      // An element, key or value cannot be swapped for a new one.
      for (auto [old_part, part] : std::views::zip(from.fields, to.fields)) {
        if (part.id == FieldId{}) part.id = old_part.id;
      }
    }
    CALVE_TRY(match(from.fields, to.fields, column + "."));
    if (from.id == TypeId::map && !to.fields.empty() && to.fields[0] != from.fields[0]) {
      return refuse(column, "is a map, whose keys cannot change");
    }
    return {};
  }

  FieldId last_id_;
};

std::string default_name(const PartitionTerm& term) {
  switch (term.transform.kind) {
    case Kind::identity: return term.column;
    case Kind::bucket: return fmt::format("{}_bucket_{}", term.column, term.transform.parameter);
    case Kind::truncate: return fmt::format("{}_trunc_{}", term.column, term.transform.parameter);
    case Kind::always_null: return term.column + "_null";
    default: return fmt::format("{}_{}", term.column, to_string(term.transform));
  }
}

// The same field of an earlier spec, so that it keeps its id and name.
const PartitionField* find_earlier(const TableMetadata& base, FieldId source_id, const Transform& transform) {
  const auto find_in = [&](const PartitionSpec& spec) -> const PartitionField* {
    const auto found = std::ranges::find_if(spec.fields, [&](const PartitionField& field) {
      return field.source_id == source_id && field.transform == transform;
    });
    return found == spec.fields.end() ? nullptr : &*found;
  };
  const PartitionField* found = find_in(base.spec());
  for (auto spec = base.specs.rbegin(); found == nullptr && spec != base.specs.rend(); ++spec) {
    found = find_in(*spec);
  }
  return found;
}

Result<PartitionSpec> bind_terms(const TableMetadata& base, const Schema& schema,
                                 const std::vector<PartitionTerm>& terms) {
  std::vector<std::string> columns;
  for_each_field(schema.fields,
                 [&](const Field&, const std::string& name, const Field*) { columns.push_back(name); });
  std::set<std::string> folded_columns;
  for (const std::string& column : columns) folded_columns.insert(fold_case(column));
  std::set<std::string> taken = base.partition_field_names();

  PartitionSpec spec;
  FieldId last_id = base.last_partition_id;
  for (const PartitionTerm& term : terms) {
    const std::string shown = printable(to_string(term));
    const Field* source = schema.find(term.column);
    if (source == nullptr) {
      return fail(ErrorKind::invalid, "cannot partition by {}: there is no column '{}'{}", shown,
                  printable(term.column),
                  columns.empty()
                      ? ""
                      : fmt::format("; the nearest is '{}'", printable(nearest(term.column, columns))));
    }
    for (const PartitionField& other : spec.fields) {
      if (other.source_id != source->id || !other.transform.overlaps(term.transform)) continue;
      return fail(ErrorKind::invalid, "cannot partition by both {} and {}; keep one",
                  printable(to_string(PartitionTerm{term.column, other.transform})), shown);
    }
    if (const PartitionField* earlier = find_earlier(base, source->id, term.transform)) {
      spec.fields.push_back(*earlier);
      continue;
    }
    if (term.transform.kind == Kind::unknown) {
      return fail(ErrorKind::invalid, "cannot partition by {}: there is no such transform", shown);
    }
    // Java (1.12) expects a length before a manifest's fixed values, against the specification.
    if (term.transform.kind == Kind::identity && source->type.id == TypeId::fixed) {
      return fail(ErrorKind::invalid,
                  "cannot partition by {}: Iceberg Java cannot read partition values of type fixed; use "
                  "bucket(N, {}), or make the column binary",
                  shown, shown);
    }
    // Only an identity field may share a name with a column, its own.
    const auto is_free = [&](const std::string& name) {
      return !taken.contains(name) && (name == term.column || !folded_columns.contains(fold_case(name)));
    };
    std::string name = default_name(term);
    for (int suffix = 2; !is_free(name); ++suffix) name = fmt::format("{}_{}", default_name(term), suffix);
    taken.insert(name);
    spec.fields.push_back({source->id, FieldId{++last_id.value}, std::move(name), term.transform});
  }
  return spec;
}

// Void fields divide nothing. Version 1 left one behind for each field that was dropped.
bool partitions_alike(const PartitionSpec& left, const PartitionSpec& right) {
  const auto in_use = std::views::filter(
      [](const PartitionField& field) { return field.transform.kind != Kind::always_null; });
  return std::ranges::equal(left.fields | in_use, right.fields | in_use);
}

void set_schema(const TableMetadata& base, const Schema& schema, std::vector<Update>& updates) {
  const auto same = std::ranges::find_if(base.schemas, [&](const auto& existing) {
    return existing->fields == schema.fields && existing->identifier_field_ids == schema.identifier_field_ids;
  });
  if (same == base.schemas.end())
    updates.emplace_back(AddSchema{schema, std::max(base.last_column_id, schema.highest_field_id())});
  updates.emplace_back(SetCurrentSchema{same == base.schemas.end() ? last_added : (*same)->id});

  // Like Java, leave a mapping that cannot be read as it is rather than hold up the change.
  const auto property = base.properties.find(name_mapping_property);
  if (property == base.properties.end()) return;
  if (auto mapping = parse_name_mapping(property->second)) {
    const std::string extended = to_json(extend_name_mapping(*std::move(mapping), schema.fields));
    updates.emplace_back(SetProperties{{{property->first, extended}}});
  }
}

void set_spec(const TableMetadata& base, PartitionSpec spec, std::vector<Update>& updates) {
  const auto same = std::ranges::find(base.specs, spec.fields, &PartitionSpec::fields);
  if (same == base.specs.end()) updates.emplace_back(AddSpec{std::move(spec)});
  updates.emplace_back(SetDefaultSpec{same == base.specs.end() ? last_added : same->id});
}

}  // namespace

Result<TableChange> evolve(const TableMetadata& base, std::vector<Field> fields,
                           const std::optional<std::vector<PartitionTerm>>& partitioning) {
  const Schema& current = base.schema();
  TableChange change{.requirements = {AssertTableUuid{base.uuid},
                                      AssertCurrentSchemaId{base.current_schema_id},
                                      AssertLastAssignedFieldId{base.last_column_id},
                                      AssertDefaultSpecId{base.default_spec_id},
                                      AssertLastAssignedPartitionId{base.last_partition_id}}};
  CALVE_TRY(FieldMatcher(base.last_column_id).match(current.fields, fields, ""));
  const Schema schema{
      .id = current.id, .fields = std::move(fields), .identifier_field_ids = current.identifier_field_ids};
  if (schema != current) set_schema(base, schema, change.updates);
  if (partitioning) {
    PartitionSpec spec = CALVE_TRY(bind_terms(base, schema, *partitioning));
    if (!partitions_alike(spec, base.spec())) set_spec(base, std::move(spec), change.updates);
  }
  // A trial run refuses now whatever a catalog would refuse later.
  if (!change.updates.empty()) CALVE_TRY(iceberg::apply(base, change, base.last_updated));
  return change;
}

}  // namespace calve::iceberg
