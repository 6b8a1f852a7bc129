#include "ingest/mask_notes.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/ranges.h"
#include "base/text.h"
#include "table/progress.h"
#include "table/provenance.h"
#include "table/stored_record.h"

namespace calve::ingest {
namespace {

constexpr const char* mask_key_check_property = "calve.mask-key-check";
constexpr const char* former_masks_property = "calve.former-masks";
constexpr int former_masks_version = 1;

Result<bool> has_had_rows(const iceberg::TableMetadata& table) {
  return CALVE_TRY(table::read_progress(table)).outcomes().rows > 0;
}

std::vector<std::string> identifying_fields(const TableOptions& options, const shape::Shape& shape) {
  if (!options.keying.is_mirror()) return {};
  if (!options.keying.key.empty()) return options.keying.key;
  std::vector<std::string> fields{"_kafka.key"};
  add_all(fields, shape.key.fields | std::views::transform(&iceberg::Field::name));
  return fields;
}

// Nothing if the configuration hashes nothing, or was read without its secrets.
std::optional<std::string> mask_key_check(const TableOptions& options) {
  const auto& mask = options.shaping.mask;
  if (!mask || mask->secret().empty()) return std::nullopt;
  return to_hex(crypto::hmac_sha256(mask->secret(), mask_key_check_property)).substr(0, 8);
}

std::set<std::string> stored_key_checks(const iceberg::TableMetadata& table) {
  const auto stored = table.properties.find(mask_key_check_property);
  if (stored == table.properties.end()) return {};
  return split(stored->second, ',') | std::ranges::to<std::set>();
}

bool has_other_hashes(const iceberg::TableMetadata& table, const TableOptions& options) {
  const std::optional<std::string> own = mask_key_check(options);
  return own && std::ranges::any_of(stored_key_checks(table),
                                    [&](const std::string& check) { return check != own; });
}

// Also if only a part of it, or all that it lies in, is masked.
bool masks_field(const table::Provenance& logic, std::string_view field) {
  return std::ranges::any_of(logic.masks,
                             [&](const auto& mask) { return decode::overlap(mask.first, field); });
}

Result<bool> is_keyed_by_hashes(const TableOptions& options, const shape::Shape& shape) {
  const table::Provenance logic = CALVE_TRY(table::read_provenance(options.properties));
  return !options.keying.is_one_off && std::ranges::any_of(identifying_fields(options, shape),
                                                           std::bind_front(masks_field, std::cref(logic)));
}

// Raw records keep their hashes, and a rebuild may put them in a table that is keyed by those.
Result<std::set<std::string>> key_checks_after(const iceberg::TableMetadata& table,
                                               const TableOptions& options, const shape::Shape& shape) {
  const bool is_keyed = CALVE_TRY(is_keyed_by_hashes(options, shape));
  if (!is_keyed && !options.keeps_raw) return {};
  const std::optional<std::string> own = mask_key_check(options);
  std::set<std::string> checks = stored_key_checks(table);
  if (!own || (options.replaces_rows && CALVE_TRY(has_had_rows(table)))) return checks;
  if (is_keyed || !CALVE_TRY(has_had_rows(table))) checks.clear();
  checks.insert(*own);
  return checks;
}

}  // namespace

Result<bool> would_mix_hashes(const iceberg::TableMetadata& table, const TableOptions& options,
                              const iceberg::TableMetadata& source) {
  return CALVE_TRY(is_keyed_by_hashes(options, CALVE_TRY(shape::shape_of(table)))) &&
         has_other_hashes(source, options);
}

Result<> check_key_is_masked_alike(const iceberg::TableMetadata& table, const TableOptions& options) {
  if (!options.keying.is_mirror() || !CALVE_TRY(has_had_rows(table))) return {};
  const table::Provenance before = CALVE_TRY(table::read_provenance(table.properties));
  const table::Provenance now = CALVE_TRY(table::read_provenance(options.properties));
  for (const std::string& name : identifying_fields(options, CALVE_TRY(shape::shape_of(table)))) {
    if (masks_field(before, name) == masks_field(now, name)) continue;
    return fail(ErrorKind::invalid,
                "'{}' identifies its rows, and its mask has been added or removed. Put it back, or stop the "
                "workers and run `calve rebuild {}`",
                printable(name), options.name);
  }
  if (options.replaces_rows || !CALVE_TRY(would_mix_hashes(table, options, table))) return {};
  return fail(
      ErrorKind::invalid,
      "hashes identify its rows, and 'mask_key' is not the one that made them. Put it back or, to start "
      "afresh, give the table another name");
}

iceberg::Properties mask_notes_after_replacing(const iceberg::TableMetadata& table,
                                               const TableOptions& options) {
  if (!options.replaces_rows || !has_other_hashes(table, options)) return {};
  return {{mask_key_check_property, mask_key_check(options).value_or("")}};
}

Result<Masks> read_former_masks(const iceberg::TableMetadata& table) {
  const auto read = [](const nlohmann::json& stored) {
    return Result<Masks>(stored.at("masks").get<Masks>());
  };
  return CALVE_TRY(table::read_record(table.properties, former_masks_property, former_masks_version, read))
      .value_or(Masks());
}

Result<std::vector<iceberg::Update>> plan_mask_notes(const iceberg::TableMetadata& table,
                                                     const TableOptions& options, const shape::Shape& shape) {
  const table::Provenance now = CALVE_TRY(table::read_provenance(options.properties));
  const std::set<std::string> checks = CALVE_TRY(key_checks_after(table, options, shape));
  iceberg::Properties notes;
  if (!checks.empty()) notes.emplace(mask_key_check_property, fmt::to_string(fmt::join(checks, ",")));

  Masks dropped;
  for (const auto& [field, action] : CALVE_TRY(table::read_provenance(table.properties)).masks) {
    if (!now.masks.contains(field) || now.masks.at(field) != action) dropped.emplace(field, action);
  }
  if (!dropped.empty() && table.schema().find(shape::raw_column) != nullptr &&
      CALVE_TRY(has_had_rows(table))) {
    dropped.merge(CALVE_TRY(read_former_masks(table)));
    nlohmann::json masks = nlohmann::json::array();
    for (const auto& [field, action] : dropped) masks.push_back(nlohmann::json::array({field, action}));
    notes.emplace(former_masks_property,
                  nlohmann::json{{"version", former_masks_version}, {"masks", masks}}.dump());
  }

  std::vector<iceberg::Update> updates = CALVE_TRY(iceberg::plan_properties(table, std::move(notes)));
  if (checks.empty() && table.properties.contains(mask_key_check_property))
    updates.emplace_back(iceberg::RemoveProperties{{mask_key_check_property}});
  return updates;
}

}  // namespace calve::ingest
