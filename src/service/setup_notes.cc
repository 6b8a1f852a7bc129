#include <fmt/ranges.h>

#include "ingest/table_setup.h"
#include "service/trial.h"
#include "table/sorting.h"

namespace calve::service {
namespace {

void describe_schema_change(std::span<const iceberg::Field> fields, const iceberg::Schema& before,
                            const iceberg::Schema& after, Notes& notes) {
  for (const iceberg::Field& field : fields) {
    const iceberg::Field* old = before.find(field.id);
    if (old == nullptr) {
      notes.push_back(
          fmt::format("would add the column {} {}", after.full_name(field.id), to_string(field.type)));
    } else if (field.type.is_nested()) {
      describe_schema_change(field.type.fields, before, after, notes);
    } else if (*old != field) {
      notes.push_back(fmt::format("would change the column {} to {}{}", after.full_name(field.id),
                                  field.required ? "" : "an optional ", to_string(field.type)));
    }
  }
}

void describe_change(const iceberg::TableChange& change, const iceberg::TableMetadata& table, Notes& notes) {
  for (const iceberg::Update& update : change.updates) {
    if (const auto* added = std::get_if<iceberg::AddSchema>(&update)) {
      describe_schema_change(added->schema.fields, table.schema(), added->schema, notes);
    } else if (std::holds_alternative<iceberg::SetDefaultSpec>(update)) {
      notes.emplace_back("would change the partitioning of new files");
    } else if (const auto* upgrade = std::get_if<iceberg::UpgradeFormatVersion>(&update)) {
      notes.push_back(
          fmt::format("would upgrade the table to format version {}, for good", upgrade->version));
    } else if (const auto* set = std::get_if<iceberg::SetProperties>(&update)) {
      notes.push_back(
          fmt::format("would set the properties {}", fmt::join(set->updates | std::views::keys, ", ")));
    }
  }
}

}  // namespace

Result<> note_setup(const iceberg::TableMetadata& table, const ingest::TableOptions& options, Notes& notes) {
  describe_change(
      CALVE_TRY(ingest::plan_setup(table, options, CALVE_TRY(ingest::declared_shape(table, options)))), table,
      notes);
  if (!CALVE_TRY(table::plan_sorting(table, options.sort_by)).updates.empty())
    notes.emplace_back("would change the sort order of new data");
  if (std::string warning = ingest::configuration_warning(table, options); !warning.empty())
    notes.push_back(std::move(warning));
  return {};
}

}  // namespace calve::service
