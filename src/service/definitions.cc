#include "service/definitions.h"

#include "base/text.h"
#include "service/governance_section.h"
#include "service/settings.h"
#include "service/warehouse.h"
#include "sql/syntax.h"

namespace calve::service {
namespace {

Result<> check_stays_inside(const YamlNode& section) {
  if (!section.is_mapping()) return {};
  for (const YamlNode& member : CALVE_TRY(section.members())) {
    if (member.key() == "mask_key")
      return member.complain("a secret must not be stored; put it under 'defaults' in the file");
    if (member.key().ends_with("schema_file"))
      return member.complain("only the file may name files; use 'schema' or a registry");
    if (!member.is_mapping() || (member.key() != "archive" && member.key() != "properties")) continue;
    for (const YamlNode& inner : CALVE_TRY(member.members())) {
      if (inner.key() == "location" || (inner.key().starts_with("write.") && inner.key().ends_with("path")))
        return inner.complain("only the file may say where files go");
    }
  }
  return {};
}

using NamedDefinition = std::pair<catalog::TableName, const control::Definition*>;

// A failure spoils the configuration that it was tried on, and a copy for each definition would take
// quadratic time. So all are tried on one copy, and the culprits are found by halving.
void add_those_that_suit(std::span<const NamedDefinition> definitions, Config& config) {
  Result<Config> fuller = config;
  for (const auto& [name, definition] : definitions) {
    if (fuller) fuller = with_definition(*std::move(fuller), name, *definition);
  }
  if (fuller) {
    config = *std::move(fuller);
  } else if (definitions.size() == 1) {
    config.definitions[definitions[0].first] = std::unexpected(std::move(fuller).error());
  } else {
    add_those_that_suit(definitions.first(definitions.size() / 2), config);
    add_those_that_suit(definitions.subspan(definitions.size() / 2), config);
  }
}

}  // namespace

bool is_in_file(const Config& config, const catalog::TableName& name) {
  const auto is_it = [&](const catalog::TableName& other) { return sql::is_same_name(name, other); };
  const auto is_its_route = [&](const RouteConfig& route) {
    return is_it(route.options->name) || route.options->rule.table.may_give(name);
  };
  if (const auto defined = config.definitions.find(name);
      defined != config.definitions.end() && defined->second)
    return false;
  return is_it(config.audit.value_or(usual_audit_table())) ||
         std::ranges::any_of(config.routes, is_its_route) ||
         std::ranges::any_of(config.maintained, is_it, &maintain::Options::name);
}

Result<Config> with_definition(Config config, const catalog::TableName& name,
                               const control::Definition& definition) {
  CALVE_TRY(parse_table_name(format_as(name)));
  if (!config.takes_definitions)
    return fail(ErrorKind::invalid, "this process runs only what --topic names; ask one without that flag");
  if (is_in_file(config, name))
    return fail(ErrorKind::invalid, "the configuration has another use for the name {}", name);
  const YamlNode entry = CALVE_TRY(YamlNode::parse_entry(format_as(name), definition.text, "definition"));
  CALVE_TRY(check_stays_inside(CALVE_TRY(entry.members()).at(0)));
  CALVE_TRY(definition.kind == control::Definition::Kind::model ? add_models(entry, config)
                                                                : add_tables(entry, config));
  config.definitions[name] = {};
  return config;
}

Config with_definitions(Config config, const control::Directives::Definitions& definitions) {
  if (!config.takes_definitions || !config.inheritance) return config;
  std::vector<NamedDefinition> named;
  for (const auto& [text, definition] : definitions) {
    if (const auto name = catalog::TableName::parse(text)) named.emplace_back(*name, &definition);
  }
  // The oldest first, so that a later one cannot take its names.
  std::ranges::stable_sort(named, {}, [](const NamedDefinition& each) { return each.second->time; });
  add_those_that_suit(named, config);
  return config;
}

Result<Config> with_stored_definitions(Config config) {
  const control::Control control(Warehouse::connect_store(config).own_store, config.warehouse);
  return with_definitions(std::move(config), CALVE_TRY(control::read_directives(control)).definitions);
}

Result<Config> load_whole_config(const Overrides& overrides) {
  return overrides.topics.empty() ? load_config(overrides).and_then(with_stored_definitions)
                                  : load_config(overrides);
}

}  // namespace calve::service
