#include "service/refine_trial.h"

#include <arrow/api.h>

#include "base/ranges.h"
#include "catalog/draft_catalog.h"
#include "ingest/added_columns.h"
#include "ingest/fitter.h"
#include "ingest/refinery.h"
#include "ingest/source_columns.h"
#include "ingest/table_setup.h"
#include "refine/lookups.h"
#include "service/derived.h"

namespace calve::service {
namespace {

// Calls try_out(table, fitter) on a copy of the table that has been set up.
auto with_draft(const ingest::TableOptions& options, ingest::Services services, auto try_out)
    -> std::invoke_result_t<decltype(try_out), catalog::Table&, ingest::Fitter&> {
  catalog::Table table{
      .name = options.name,
      .metadata = std::make_shared<iceberg::TableMetadata>(CALVE_TRY(table_for(options, services.catalog)))};
  catalog::DraftCatalog catalog(services.catalog, services.clock, table);
  table = CALVE_TRY(ingest::set_up(catalog, table, options));
  ingest::Fitter fitter(options,
                        {catalog, services.control, services.registry, services.clock, services.random});
  return try_out(table, fitter);
}

// False if one of them is yet to be made.
Result<bool> are_lookups_there(const refine::Options& refining, const Config& config,
                               catalog::Catalog& catalog, Notes& notes) {
  for (const catalog::TableName& name : refine::lookups_of(refining)) {
    const Result<catalog::Table> table = sql::load_named(catalog, name);
    if (table) continue;
    if (table.error().is_transient()) return std::unexpected(table.error());
    if (will_exist(config, name)) {
      notes.push_back(fmt::format("its SQL is not checked until {} exists", name));
      return false;
    }
    const sql::RowSql& query = refining.transform ? *refining.transform : *refining.expectations[0].failing;
    return std::unexpected(
        query.source.locate({ErrorKind::invalid, fmt::format("there is no table '{}'", name)}));
  }
  return true;
}

}  // namespace

Result<iceberg::TableMetadata> table_for(const ingest::TableOptions& options, catalog::Catalog& catalog) {
  const Result<catalog::Table> table = catalog.load(options.name);
  if (table) return *table->metadata;
  if (table.error().kind != ErrorKind::not_found) return std::unexpected(table.error());
  const shape::Shape shape = CALVE_TRY(ingest::plan_new_table(options));
  return iceberg::new_table("", "", ingest::with_added_columns(shape, {}, options),
                            shape::notes_properties(shape, {}), {});
}

Result<> check_sql(const ingest::TableOptions& options, const Config& config, ingest::Services services,
                   Notes& notes) {
  if (!options.refining.has_sql() ||
      !CALVE_TRY(are_lookups_there(options.refining, config, services.catalog, notes)))
    return {};
  return with_draft(options, services, [&](catalog::Table& table, ingest::Fitter& fitter) -> Result<> {
    const auto layout = CALVE_TRY(fitter.layout_for(table));
    const Result<> status = layout->refinery()->status();
    const shape::Shape shape =
        CALVE_TRY(options.refining.transform ? ingest::source_shape(*table.metadata, options)
                                             : shape::shape_of(*table.metadata));
    // With no columns to go by, types are unknown; but a function that does not exist never will.
    if (shape.value.fields.empty() && (status || status.error().message.contains("Binder Error"))) {
      notes.emplace_back(
          "the names and types in its SQL are not checked until it has records; try --sample 1000");
      return {};
    }
    const std::string& warning = layout->refinery()->warning();
    if (status && !warning.empty() && table.metadata->current_snapshot() != nullptr) notes.push_back(warning);
    return status;
  });
}

Result<RefinedSample> refine_sample(const ingest::TableOptions& options, const ingest::RecordChunk& records,
                                    ingest::Services services) {
  return with_draft(
      options, services, [&](catalog::Table& table, ingest::Fitter& fitter) -> Result<RefinedSample> {
        RefinedSample sample;
        for (const auto& [target, decoded] : CALVE_TRY(fitter.decode(table, records))) {
          add_all(sample.rejects, decoded.rejects);
          sample.outcomes +=
              {.null_values = std::ssize(decoded.null_values), .filtered = std::ssize(decoded.filtered)};
          for (const refine::Breach& breach : decoded.breaches)
            ++sample.breaches[options.refining.expectations[breach.expectation].name];
          if (!decoded.keyed) sample.outcomes.rows += decoded.rows->num_rows();
          for (const upsert::Change& change :
               decoded.keyed ? decoded.keyed->changes.entries : std::span<upsert::Change>()) {
            if (change.is_record && change.act != upsert::Change::Act::none)
              ++(change.act == upsert::Change::Act::put ? sample.outcomes.rows : sample.outcomes.deletes);
          }
        }
        sample.table = *table.metadata;
        if (records.size() > 0) {
          sample.warnings = {ingest::configuration_warning(*CALVE_TRY(fitter.layout_for(table)), options),
                             ingest::mask_warning(options)};
        }
        std::erase(sample.warnings, "");
        return sample;
      });
}

}  // namespace calve::service
