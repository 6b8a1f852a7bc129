#include "table/own_table.h"

#include "base/text.h"
#include "table/progress.h"

namespace calve::table {
namespace {

constexpr std::string_view created_property = "calve.created";
constexpr std::string_view first_name_property = "calve.first-name";

std::optional<catalog::TableName> name_in(const iceberg::TableMetadata& table, std::string_view key) {
  const auto property = table.properties.find(key);
  if (property == table.properties.end()) return std::nullopt;
  const Result<catalog::TableName> name = catalog::TableName::parse(property->second);
  return name ? std::optional(*name) : std::nullopt;
}

}  // namespace

iceberg::Properties own_table_properties() {
  // A commit every few seconds would otherwise leave a metadata file behind each time.
  return {{std::string(created_property), "true"},
          {"write.metadata.delete-after-commit.enabled", "true"},
          {"write.metadata.previous-versions-max", "50"}};
}

Result<catalog::Table> create_or_load(catalog::Catalog& catalog, const catalog::TableName& name,
                                      const std::vector<iceberg::Field>& fields,
                                      iceberg::Properties properties) {
  properties.merge(own_table_properties());
  properties[std::string(first_name_property)] = format_as(name);
  Result<catalog::Table> table = catalog.create(name, fields, properties);
  return table || table.error().kind != ErrorKind::already_exists ? table : catalog.load(name);
}

bool is_own_table(const iceberg::TableMetadata& table) { return table.properties.contains(created_property); }

std::optional<catalog::TableName> feeder_of(const iceberg::TableMetadata& table) {
  return name_in(table, fed_by_property);
}

bool has_letters_of(const catalog::Table& letters, const catalog::Table& main) {
  if (!feeder_of(*letters.metadata)) return false;
  const Result<Progress> progress = read_progress(*letters.metadata);
  return progress && progress->sources.contains(dead_letters_source(main.metadata->uuid));
}

Result<> check_is_no_copy(const catalog::Table& table, catalog::Catalog& catalog) {
  const std::optional<catalog::TableName> first_name = name_in(*table.metadata, first_name_property);
  // Some catalogs ignore case.
  if (!first_name || fold_case(format_as(*first_name)) == fold_case(format_as(table.name))) return {};
  const Result<catalog::Table> original = catalog.load(*first_name);
  if (!original && original.error().is_transient()) return std::unexpected(original.error());
  if (!original || original->metadata->uuid != table.metadata->uuid) return {};  // It has been renamed.
  return fail(
      ErrorKind::needs_decision,
      "it was registered from the metadata of {}, whose files it shares, so it is left alone; drop one "
      "of the two, without purging its files",
      *first_name);
}

}  // namespace calve::table
