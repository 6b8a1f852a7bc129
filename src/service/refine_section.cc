#include "service/refine_section.h"

#include "base/ranges.h"
#include "base/text.h"
#include "refine/lookups.h"
#include "service/expect_section.h"
#include "sql/absent_columns.h"
#include "sql/row_sql.h"
#include "table/provenance.h"

namespace calve::service {
namespace {

using decode::MaskAction;

constexpr size_t mask_key_bytes_min = 16;
constexpr size_t masks_max = 1000;

Result<> read_masks(const YamlNode& node, RefineSection& section) {
  if (!node.is_mapping()) return node.complain("write a line such as 'email: hash' for each field");
  for (const YamlNode& member : CALVE_TRY(node.members())) {
    section.masks.erase(fold_case(member.key()));
    if (member.is_mapping())
      return member.complain("name a nested field with dots, as in 'user.email: hash'");
    if (CALVE_TRY(member.choice({"drop", "redact", "hash", "none"})) < 3)
      section.masks.emplace(fold_case(member.key()), member);
    if (section.masks.size() > masks_max)
      return node.complain(fmt::format("it has more than {} fields", masks_max));
  }
  return {};
}

Result<std::string> read_mask_key(const RefineSection& section, const YamlNode& hashed,
                                  const Setting& setting) {
  if (!section.mask_key) {
    return hashed.complain(
        "'hash' needs a secret; add 'mask_key: ${MASK_KEY}', and make one with `openssl rand -hex 32`");
  }
  if (!setting.reads_records) return "";
  std::string secret = CALVE_TRY(section.mask_key->text());
  if (secret.size() >= mask_key_bytes_min) return secret;
  return section.mask_key->complain(fmt::format("it needs at least {} characters", mask_key_bytes_min));
}

Result<> check_mask_suits(const std::string& field, MaskAction action, const ingest::TableOptions& table) {
  const bool is_of_kafka = field.starts_with("_kafka.");
  if (!is_of_kafka && table.shaping.value.format >= shape::Format::string)
    return fail(ErrorKind::invalid, "records of this format have no fields to mask");
  const shape::PartOptions& key = table.shaping.key;
  if (field == "_kafka.key" && (!key.files.empty() || (key.format != shape::Format::automatic &&
                                                       key.format < shape::Format::string))) {
    return fail(ErrorKind::invalid,
                "a masked key no longer has its format; mask its fields by their names instead");
  }
  const auto is_within = [&](const std::string& column) {
    return (fold_case(column) + ".").starts_with(field + ".");
  };
  const upsert::Options& keying = table.keying;
  const bool identifies = keying.key.empty() ? keying.has_index() && field == "_kafka.key"
                                             : std::ranges::any_of(keying.key, is_within);
  if (identifies && action != MaskAction::hash)
    return fail(ErrorKind::invalid, "this identifies a row, so its mask must be 'hash'");
  if (std::ranges::any_of(keying.order_by, is_within) ||
      (keying.delete_when && is_within(keying.delete_when->column)))
    return fail(ErrorKind::invalid, "'order_by' or 'delete_when' needs this field as it is");
  return {};
}

Result<> set_mask(const RefineSection& section, const Setting& setting, ingest::TableOptions& table,
                  table::Provenance& provenance) {
  table.shaping.mask = nullptr;
  if (section.masks.empty()) return {};
  const auto action_of = [](const YamlNode& node) {
    return static_cast<MaskAction>(*node.choice({"drop", "redact", "hash"}));
  };
  const auto nodes = section.masks | std::views::values;
  const auto hashed = std::ranges::find(nodes, MaskAction::hash, action_of);
  const auto mask = std::make_shared<decode::Mask>(
      hashed == nodes.end() ? "" : CALVE_TRY(read_mask_key(section, *hashed, setting)));
  for (const auto& [field, node] : section.masks) {
    CALVE_TRY(node.here(check_mask_suits(field, action_of(node), table)));
    CALVE_TRY(node.here(mask->add(node.key(), action_of(node))));
    provenance.masks[node.key()] = fold_case(*node.text());
  }
  table.shaping.mask = mask;
  return {};
}

Result<> set_null_values(const YamlNode& node, ingest::TableOptions& table) {
  const bool keeps = CALVE_TRY(node.flag());
  table.shaping.decoding.keeps_null_values = keeps && !table.keying.is_mirror();
  if (keeps && std::ranges::any_of(table.shaping.declared, &shape::DeclaredColumn::required))
    return node.complain("a null value is a row of nulls, so no column can be 'not null'");
  return {};
}

shape::SqlNames names_in(const refine::Options& refining) {
  shape::SqlNames names;
  if (refining.transform) names = {refining.transform->words, sql::names_read_by(refining.transform->query)};
  // Expectations are about the transform's columns, which only a * takes from the records.
  const bool see_records = !refining.transform || refining.transform->may_read_any_column;
  for (const refine::Expectation& expectation : refining.expectations) {
    add_all(names.mentioned, expectation.failing->words);
    if (see_records) add_all(names.read, sql::names_read_by(expectation.failing->query));
  }
  return names;
}

}  // namespace

Result<sql::Source> read_sql(const YamlNode& node) {
  CALVE_TRY(node.text());
  return sql::Source{CALVE_TRY(node.exact_text()), node.file(), node.text_line()};
}

std::vector<Key> refine_keys(RefineSection& section, ingest::TableOptions& table, const Setting& setting) {
  const auto keep = [](std::optional<YamlNode>& target) {
    return [&target](const YamlNode& node) { return target = node, Result<>(); };
  };
  const auto property_key = [&](const char* name, std::string_view property) {
    return Key{name, [&table, property](const YamlNode& node) {
                 return node.text().transform(
                     [&](std::string text) { table.properties[std::string(property)] = std::move(text); });
               }};
  };
  const auto read_transform = [&](const YamlNode& node) -> Result<> {
    sql::Connection connection = CALVE_TRY(setting.parser->connect());
    table.refining.transform =
        std::make_shared<sql::RowSql>(CALVE_TRY(sql::RowSql::parse(connection, CALVE_TRY(read_sql(node)))));
    section.written_sql = node.written_text();
    return {};
  };
  return {
      {"transform", read_transform},
      {"mask", [&](const YamlNode& node) { return read_masks(node, section); }},
      {"mask_key", keep(section.mask_key)},
      {"expect",
       [&](const YamlNode& node) { return read_expectations(node, setting, table.refining.expectations); }},
      switch_key("quality", section.quality),
      {"keep_nulls", keep(section.keep_nulls)},
      property_key("owner", table::owner_property),
      property_key("description", table::description_property)};
}

Result<> set_refining(const RefineSection& section, const Setting& setting, ingest::TableOptions& table) {
  refine::Options& refining = table.refining;
  refining.sandbox = setting.sandbox;
  refining.watches_quality = section.quality.value_or(!refining.expectations.empty());
  if (section.keep_nulls) CALVE_TRY(set_null_values(*section.keep_nulls, table));

  table.shaping.sql = names_in(refining);

  table::Provenance provenance{.sql = section.written_sql};
  CALVE_TRY(set_mask(section, setting, table, provenance));
  for (const catalog::TableName& name : refine::lookups_of(refining))
    provenance.tables.push_back(format_as(name));
  for (const refine::Expectation& expectation : refining.expectations)
    provenance.expectations[expectation.name] = failure_names.at(std::to_underlying(expectation.on_failure));
  table.properties.erase(std::string(table::provenance_property));
  if (provenance != table::Provenance{})
    table.properties.emplace(table::provenance_property, to_json(provenance));
  return {};
}

}  // namespace calve::service
