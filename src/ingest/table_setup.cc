#include "ingest/table_setup.h"

#include <algorithm>

#include "base/ranges.h"
#include "base/text.h"
#include "ingest/added_columns.h"
#include "ingest/continuity.h"
#include "ingest/mask_notes.h"
#include "ingest/refinery.h"
#include "ingest/route_options.h"
#include "ingest/source_columns.h"
#include "table/committer.h"
#include "table/own_table.h"
#include "table/parquet_names.h"
#include "table/progress.h"
#include "table/provenance.h"
#include "table/rewind.h"
#include "table/sorting.h"
#include "upsert/signature.h"

namespace calve::ingest {
namespace {

using iceberg::Field;
using iceberg::PartitionTerm;
using Terms = std::vector<PartitionTerm>;

constexpr int attempts_max = 20;

std::string_view advice_for(const iceberg::Type& type, const iceberg::Transform& transform) {
  if (!transform.accepts({iceberg::TypeId::timestamptz}) || type.is_nested()) return "change the term";
  if (type.id == iceberg::TypeId::string) {
    return "if it holds times, give it a type under 'columns': timestamp if they have no zone, or "
           "timestamptz_truncated if they have nanoseconds";
  }
  return "if it holds times, give it a type under 'columns', such as epoch_millis";
}

// With a transform, what is declared is about the records and not about the table.
std::vector<shape::DeclaredColumn> declared_columns(const TableOptions& options) {
  return options.refining.transform ? std::vector<shape::DeclaredColumn>{} : options.shaping.declared;
}

bool has_declared_schema(const TableOptions& options) {
  return !options.refining.transform && options.shaping.decoding.mode == decode::SchemaMode::declared;
}

Result<Terms> usable_terms(const iceberg::Schema& schema, const TableOptions& options) {
  Terms terms;
  for (const PartitionTerm& term : *options.partition_by) {
    const std::optional<std::string> name = schema.resolve(term.column);
    if (!name && !has_declared_schema(options)) continue;
    if (!name) {
      return fail(ErrorKind::invalid, "partition_by names '{}', which the declared schema lacks",
                  term.column);
    }
    if (const iceberg::Type& type = schema.find(*name)->type; !term.transform.accepts(type)) {
      return fail(ErrorKind::invalid, "partition_by has {}, but {} is of type {}; {}", to_string(term), *name,
                  to_string(type), advice_for(type, term.transform));
    }
    terms.push_back({*name, term.transform});
  }
  return terms;
}

// `shape` is what the table is about to get.
Result<> check_keying(const iceberg::TableMetadata& table, const shape::Shape& shape,
                      const TableOptions& options) {
  const upsert::Options& keying = options.keying;
  const iceberg::Schema schema{.fields = with_added_columns(shape, table.schema().fields, options)};
  for (const std::string_view name : {shape::cdc_column, shape::deleted_at_column}) {
    if (std::ranges::count(schema.fields, name, &Field::name) < 2) continue;
    return fail(
        ErrorKind::invalid,
        "it needs the column {}, and has one that lacks Calve's comment; rename that with another engine",
        name);
  }
  for (const std::string& name : keying.key) {
    if (!has_declared_schema(options) || name.starts_with('_') || schema.resolve(name)) continue;
    return fail(ErrorKind::invalid, "key names '{}', which the declared schema lacks; did you mean '{}'?",
                name, schema.nearest_name(name));
  }
  CALVE_TRY(check_keys_stay_bytes(table, options, shape));
  if (keying.mode != upsert::Mode::debezium || !keying.key.empty()) return {};
  const auto is_new = [](const Field& field) {
    return field.id == iceberg::FieldId{} && !field.name.ends_with(decode::remainder_suffix);
  };
  const auto added = std::ranges::find_if(shape.key.fields, is_new);
  if (added == shape.key.fields.end() || table.schema().find(shape::key_column) == nullptr) return {};
  return fail(ErrorKind::invalid,
              "the records' key has changed: it now has '{}', so they would miss the rows that they replace. "
              "Give the table another "
              "name, set 'start: latest', and have Debezium snapshot it again",
              printable(added->name));
}

Result<std::optional<Terms>> partitioning_for(const iceberg::TableMetadata& table,
                                              const iceberg::Schema& schema, const TableOptions& options) {
  if (options.partition_by) return usable_terms(schema, options);
  if (options.keying.is_mirror() || !table::is_own_table(table) || !table.snapshots.empty())
    return std::nullopt;
  return Terms{{std::string(shape::ingested_at_column), {iceberg::Transform::Kind::day}}};
}

// Others may have gone with the progress, and one that is written anew would not be restored.
Result<> check_has_its_properties(const catalog::Table& table, const TableOptions& options) {
  if (!table::has_lost_progress(*table.metadata)) return {};
  if (!options.topics.empty()) return check_table(options, table.metadata.get(), {});
  return fail(ErrorKind::needs_decision, "{}. {}", table::check_history(*table.metadata, {}).error().message,
              table::way_on_without_topic(table, {}, options.command_flags));
}

}  // namespace

Result<shape::Shape> plan_new_table(const TableOptions& options) {
  shape::Shape shape{CALVE_TRY(shape::declare({}, declared_columns(options), /*is_new_table=*/true))};
  if (options.partition_by)
    CALVE_TRY(usable_terms({.fields = with_added_columns(shape, {}, options)}, options));
  return shape;
}

Result<catalog::Table> create_table(catalog::Catalog& catalog, const TableOptions& options) {
  const shape::Shape shape = CALVE_TRY(plan_new_table(options));
  iceberg::Properties properties = options.properties;
  properties.merge(shape::notes_properties(shape, {}));
  return table::create_or_load(catalog, options.name, with_added_columns(shape, {}, options),
                               std::move(properties));
}

std::string_view setting_to_note(const TableOptions& options) {
  return options.keeps_history ? "history" : options.keying.dedupe_window ? "dedupe" : "";
}

Result<> check_has_workers_rules(const iceberg::TableMetadata& table, const TableOptions& options) {
  if (!CALVE_TRY(table::read_progress(table)).follows_a_topic()) return {};
  const auto refuse = [](const std::string& rule, std::string_view property) {
    return fail(
        ErrorKind::invalid,
        "its workers last ran with {}, which this configuration lacks. Use theirs or, if that is meant to "
        "go, run them with this one first; if it no longer has a topic, remove the table property {}",
        rule, property);
  };
  const table::Provenance own = CALVE_TRY(table::read_provenance(options.properties));
  for (const auto& [field, action] : CALVE_TRY(table::read_provenance(table.properties)).masks) {
    const auto covers_it = [&](const auto& mask) {
      return decode::overlap(mask.first, field) && mask.first.size() <= field.size();
    };
    if (std::ranges::none_of(own.masks, covers_it))
      return refuse(fmt::format("a mask on '{}'", printable(field)), table::provenance_property);
  }
  const auto needed = table.properties.find(needs_property);
  if (needed == table.properties.end() || needed->second == setting_to_note(options)) return {};
  return refuse(fmt::format("'{}'", printable(needed->second)), needs_property);
}

Result<> check_keys_stay_bytes(const iceberg::TableMetadata& table, const TableOptions& options,
                               const shape::Shape& shape) {
  if (!options.keying.is_mirror() || !options.keying.key.empty() || shape.key.history.versions.empty() ||
      table.schema().find(shape::key_column) != nullptr ||
      CALVE_TRY(table::read_progress(table)).outcomes().rows == 0)
    return {};
  return fail(ErrorKind::invalid,
              "its rows are matched by their keys' bytes, and keys now have a schema, so they would miss the "
              "rows that they replace. If the bytes are as before, set 'key_format: raw'; otherwise give the "
              "table another name to start afresh");
}

Result<shape::Shape> declared_shape(const iceberg::TableMetadata& table, const TableOptions& options) {
  shape::Shape shape = CALVE_TRY(shape::shape_of(table));
  shape.value =
      CALVE_TRY(shape::declare(std::move(shape.value), declared_columns(options), /*is_new_table=*/false));
  return shape;
}

Result<iceberg::TableChange> plan_columns(const iceberg::TableMetadata& table, const TableOptions& options,
                                          const shape::Shape& shape) {
  const std::vector<Field>& present = table.schema().fields;
  // Calve's own columns go last, unless nothing else changes and another engine has ordered them.
  iceberg::Schema schema{.fields = with_added_columns(shape, present, options)};
  if (schema.fields.size() == present.size() &&
      schema.fields == with_added_columns(CALVE_TRY(shape::shape_of(table)), present, options)) {
    schema = table.schema();
  }
  iceberg::Properties properties = options.properties;
  properties.merge(shape::notes_properties(shape, table.properties));
  if (auto names = CALVE_TRY(table::parquet_names_after(table, schema.fields)))
    properties.emplace(table::parquet_names_property, *std::move(names));

  const auto partitioning = CALVE_TRY(partitioning_for(table, schema, options));
  iceberg::TableChange change = CALVE_TRY(iceberg::evolve(table, std::move(schema.fields), partitioning));
  if (const auto updates = CALVE_TRY(iceberg::plan_properties(table, std::move(properties)));
      !updates.empty()) {
    add_all(change.updates, updates);
    // The notes are rewritten whole, so they must not overwrite those of columns added meanwhile.
    change.requirements.emplace_back(iceberg::AssertLastAssignedFieldId{table.last_column_id});
  }
  change.requirements.emplace_back(iceberg::AssertTableUuid{table.uuid});
  return change;
}

Result<iceberg::TableChange> plan_setup(const iceberg::TableMetadata& table, const TableOptions& options,
                                        const shape::Shape& shape) {
  if (options.check_still_suit) CALVE_TRY(options.check_still_suit(table));
  CALVE_TRY(upsert::check_signature(table, options.keying, options.shaping.key.format));
  CALVE_TRY(check_keying(table, shape, options));
  CALVE_TRY(check_key_is_masked_alike(table, options));
  iceberg::TableChange change = CALVE_TRY(plan_columns(table, options, shape));
  add_all(change.updates, upsert::plan_signature(table, options.keying, options.shaping.key.format));
  add_all(change.updates, CALVE_TRY(plan_mask_notes(table, options, shape)));
  if (const std::string logic(table::provenance_property);
      table.properties.contains(logic) && !options.properties.contains(logic))
    change.updates.emplace_back(iceberg::RemoveProperties{{logic}});
  if (const std::string left(left_route_property); options.is_routed && table.properties.contains(left))
    change.updates.emplace_back(iceberg::RemoveProperties{{left}});
  const std::string needs(needs_property);
  if (const std::string setting(setting_to_note(options)); !setting.empty()) {
    add_all(change.updates, CALVE_TRY(iceberg::plan_properties(table, {{needs, setting}})));
  } else if (table.properties.contains(needs)) {
    change.updates.emplace_back(iceberg::RemoveProperties{{needs}});
  }
  return change;
}

Result<catalog::Table> settle(catalog::Catalog& catalog, catalog::Table table, const TableOptions& options,
                              const Planner& plan) {
  for (int attempts = 1;; ++attempts) {
    CALVE_TRY(check_has_its_properties(table, options));
    const iceberg::TableChange change = CALVE_TRY(plan(*table.metadata));
    if (change.updates.empty()) return table;
    Result<catalog::Table> changed = catalog.commit(table.name, change);
    if (changed || changed.error().kind != ErrorKind::conflict || attempts == attempts_max) return changed;
    table = CALVE_TRY(table::load_same_table(catalog, table.name, table.metadata->uuid));
  }
}

Result<catalog::Table> set_up(catalog::Catalog& catalog, catalog::Table table, const TableOptions& options,
                              const std::function<Result<shape::Shape>(shape::Shape)>& reshape) {
  table = CALVE_TRY(settle(catalog, std::move(table), options, [&](const auto& metadata) {
    return declared_shape(metadata, options).and_then(reshape).and_then([&](const shape::Shape& shape) {
      Result<iceberg::TableChange> change = plan_setup(metadata, options, shape);
      if (change) restate_source_shape(metadata, *change);
      return change;
    });
  }));
  return settle(catalog, std::move(table), options,
                [&](const auto& metadata) { return table::plan_sorting(metadata, options.sort_by); });
}

std::string configuration_warning(const iceberg::TableMetadata& table, const TableOptions& options) {
  const iceberg::Schema& schema = table.schema();
  if (std::ranges::all_of(schema.fields, shape::is_added_column)) return {};
  if (options.keying.mode == upsert::Mode::upsert && schema.find("source.connector") != nullptr &&
      schema.find("op") != nullptr) {
    return "its records look like Debezium's events; to mirror the rows in them, make a table with 'mode: "
           "debezium'";
  }
  if (const auto& marker = options.keying.delete_when; marker && !schema.resolve(marker->column)) {
    return fmt::format("delete_when names '{}', which no record has had; did you mean '{}'?", marker->column,
                       schema.nearest_name(marker->column));
  }
  for (const PartitionTerm& term : options.partition_by.value_or(Terms{})) {
    if (schema.resolve(term.column)) continue;
    return fmt::format("not partitioned by {} until a record has '{}'; did you mean '{}'?", to_string(term),
                       term.column, schema.nearest_name(term.column));
  }
  return {};
}

std::string configuration_warning(const RowLayout& layout, const TableOptions& options) {
  const Refinery* refinery = layout.refinery();
  return refinery != nullptr && !refinery->warning().empty()
             ? refinery->warning()
             : configuration_warning(layout.metadata(), options);
}

std::string mask_warning(const TableOptions& options) {
  if (!options.shaping.mask) return "";
  for (const decode::MaskRule& rule : options.shaping.mask->rules()) {
    if (!rule.has_matched)
      return fmt::format("mask names '{}', which no record has had; check its spelling", rule.field);
  }
  return "";
}

}  // namespace calve::ingest
