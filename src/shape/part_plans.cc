#include "shape/part_plans.h"

#include <arrow/type.h>

#include "shape/bind.h"
#include "shape/compatibility.h"
#include "shape/unite.h"
#include "table/arrow_schema.h"

namespace calve::shape {
namespace {

using decode::RejectCode;

std::shared_ptr<arrow::Field> root_field_for(const Columns& columns) {
  return arrow::field("", arrow::struct_(table::to_arrow(columns.fields)->fields()));
}

}  // namespace

PartPlans::PartPlans(const Columns& columns, const Options& options, Part part, const KnownSchemas& known)
    : rules_(options, part),
      root_field_(root_field_for(columns)),
      schemaless_(columns.fields, columns.notes, rules_.decoding),
      is_frozen_(options.compatibility == Compatibility::frozen && columns.note_at({}).growths > 0) {
  for (const auto& [key, schema] : known) {
    ForSchema& compiled = schemas_[key] = {schema.provenance.schema, schema.problem};
    for (const auto& [index, type] : schema.types)
      compiled.types[index] = compile(type, columns, options.has_no_history);
  }
}

PartPlans::ForType PartPlans::compile(std::shared_ptr<const WriterType> type, const Columns& columns,
                                      bool has_no_history) const {
  ForType compiled{std::move(type)};
  if (rules_.decoding.has_change_events && !compiled.type->is_of_events) {
    compiled.refusal = {0, RejectCode::bad_schema,
                        fmt::format("{} has no record under 'after' that fits within max_columns",
                                    compiled.type->describe())};
    return compiled;
  }
  if (compile_into(compiled, columns)) return compiled;

  const Result<Columns> united = unite(columns, *compiled.type, rules_);
  if (!united) {
    compiled.refusal = {
        0, RejectCode::bad_schema,
        fmt::format("{} cannot be taken in: {}", compiled.type->describe(), united.error().message)};
    return compiled;
  }
  CALVE_CHECK(compile_into(compiled, *united));
  if (has_no_history) return compiled;
  compiled.trial_field = root_field_for(*united);
  if (const Result<> allowed = check_compatibility(*compiled.type, columns, *united, rules_.compatibility);
      !allowed) {
    compiled.refusal = {0, RejectCode::refused_schema, allowed.error().message};
  }
  return compiled;
}

bool PartPlans::compile_into(ForType& compiled, const Columns& columns) const {
  const WriterType& type = *compiled.type;
  const std::optional<uint32_t> version = type.find_in(columns.history);
  std::optional<decode::Target> root = version ? bind(type.source, *version, columns, rules_) : std::nullopt;
  if (!root) return false;
  compiled.binding = std::make_unique<decode::Binding>(*std::move(root), type.is_wrapped);
  const decode::WriterSchema& schema = *type.provenance.schema;
  const decode::Destination destination{columns.fields, columns.notes, rules_.decoding};
  compiled.plan = type.is_of_events ? schema.compile_for_events(type.index, *compiled.binding, destination)
                                    : schema.compile(type.index, *compiled.binding, destination);
  return true;
}

}  // namespace calve::shape
