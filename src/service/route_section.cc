#include "service/route_section.h"

#include "base/text.h"
#include "service/settings.h"

namespace calve::service {
namespace {

using ingest::Rule;

constexpr size_t tables_limit = 1000;

Result<Rule> read_rule(const YamlNode& node) {
  constexpr const char* forms = "write 'by: {field: NAME}', 'by: {header: NAME}' or 'by: record_type'";
  if (!node.is_mapping()) {
    if (fold_case(CALVE_TRY(node.text())) == "record_type") return Rule{Rule::By::record_type};
    return node.complain(forms);
  }
  std::string field;
  std::string header;
  CALVE_TRY(read_section(node, {text_key("field", field), text_key("header", header)}));
  if (field.empty() == header.empty()) return node.complain(forms);
  const std::vector<std::string> steps = split(field, '.');
  if (!field.empty() && (steps.size() >= decode::column_depth_max || std::ranges::contains(steps, ""))) {
    return node.complain(
        fmt::format("'{}' is not a field's name, such as kind or order.status", excerpt(field)));
  }
  return field.empty() ? Rule{Rule::By::header, header} : Rule{Rule::By::field, field};
}

Result<size_t> parse_max_tables(const std::string& text) {
  const auto count = parse_number<size_t>(text);
  if (count >= 1 && count <= tables_limit) return *count;
  return fail(ErrorKind::invalid, "'{}' is not a whole number from 1 to {}", excerpt(text), tables_limit);
}

Result<> check_keying(const YamlNode& node, const TableSection& table, const ingest::RouteOptions& route) {
  if (table.options.keeps_history && !route.pattern)
    return node.complain("'history' needs a topic for each table; use 'topic_pattern'");
  if (const auto& mask = table.options.shaping.mask;
      mask && !route.pattern && route.rule.by != Rule::By::record_type) {
    const decode::MaskPlace* place =
        (table.options.shaping.decoding.has_change_events ? mask->fields_of_events() : mask->fields())
            .find(route.rule.name);
    if (route.rule.by == Rule::By::header ? mask->for_header(route.rule.name) != nullptr : place != nullptr)
      return node.complain("what it routes by would stand in the names of tables, so it cannot be masked");
  }
  return check_keying_keys(node, table.keying);
}

// A name without a dot is in the namespace of the route's tables.
Result<catalog::TableName> parse_routed_name(const std::string& name, const ingest::RouteOptions& route) {
  return parse_table_name(name.contains('.') ? name : route.rule.table.space() + "." + name);
}

Result<> read_overrides(const YamlNode& node, const std::set<catalog::TableName>& former_tables,
                        const Setting& setting, RouteSection& section) {
  ingest::RouteOptions& route = *section.route.options;
  for (const YamlNode& member : CALVE_TRY(node.members())) {
    const catalog::TableName name = CALVE_TRY(member.here(parse_routed_name(member.key(), route)));
    if (!route.rule.table.may_give(name) && !former_tables.contains(name)) {
      return member.complain(
          fmt::format("the route names its tables {}, in lower case, so it never has this one; if an earlier "
                      "'table' gave it, list it under 'former_tables'",
                      route.rule.table.text()));
    }
    for (const YamlNode& key : CALVE_TRY(member.members())) {
      if (key.key() == "topic" || key.key() == "cluster" || (key.key() == "start" && !route.pattern)) {
        return key.complain("this holds for the whole route, so it cannot be overridden");
      }
    }
    TableSection table = CALVE_TRY(read_table_section(member, section.usual, setting));
    CALVE_TRY(check_keying(member, table, route));
    route.overrides[name] = std::move(table.options);
    section.route.upkeep_overrides[name] = std::move(table.upkeep);
  }
  return {};
}

}  // namespace

Result<RouteSection> read_route_section(const YamlNode& node, const TableSection& defaults,
                                        const Setting& setting) {
  RouteSection section{{std::make_shared<ingest::RouteOptions>()}};
  ingest::RouteOptions& route = *section.route.options;
  route.name = CALVE_TRY(node.here(parse_table_name(node.key())));
  std::vector<std::string> places{"value"};
  bool has_rule = false;
  std::optional<YamlNode> table;
  std::optional<YamlNode> overrides;
  std::vector<YamlNode> former_names;
  const auto read_pattern = [&](const YamlNode& value) {
    return value.as(ingest::parse_topic_pattern).transform([&](auto parsed) {
      std::tie(route.pattern, places) = std::move(parsed);
    });
  };
  const auto read_by = [&](const YamlNode& value) {
    has_rule = true;
    return read_rule(value).transform([&](Rule rule) { route.rule = std::move(rule); });
  };
  section.usual = CALVE_TRY(read_table_section(
      node, defaults, setting,
      {{"topic_pattern", read_pattern},
       {"by", read_by},
       {"table", [&](const YamlNode& value) { return table = value, Result<>(); }},
       parsed_key("max_tables", route.tables_max, parse_max_tables),
       {"former_tables",
        [&](const YamlNode& value) {
          return value.items().transform([&](auto items) { former_names = std::move(items); });
        }},
       {"overrides", [&](const YamlNode& value) { return overrides = value, Result<>(); }}}));
  if (route.pattern ? has_rule || !section.usual.options.topics.empty()
                    : !has_rule || section.usual.options.topics.empty()) {
    return node.complain(
        "a route has either 'topic_pattern', for a table for each topic, or 'topic' and 'by', for a table "
        "for each value");
  }
  CALVE_TRY(check_keying(node, section.usual, route));
  if (section.usual.upkeep.archive && !section.usual.upkeep.archive->table.name.empty()) {
    return node.complain(
        "each of its tables needs an archive of its own, so leave the archive's 'table' out");
  }
  const auto parse_template = [&](const std::string& text) {
    return ingest::NameTemplate::parse(text, places);
  };
  route.rule.table = CALVE_TRY(table ? table->as(parse_template)
                                     : parse_template(route.pattern ? route.name.space + ".{topic}"
                                                                    : format_as(route.name) + "_{value}"));
  if (!route.pattern && !route.rule.table.text().contains('{'))
    return table->complain("it needs {value}, or every record would go to one table");

  if (!section.usual.upkeep.settings) section.usual.upkeep.settings.emplace();
  route.usual = section.usual.options;
  section.route.upkeep = section.usual.upkeep;
  std::set<catalog::TableName> former_tables;
  for (const YamlNode& name : former_names)
    former_tables.insert(CALVE_TRY(name.here(parse_routed_name(CALVE_TRY(name.text()), route))));
  if (overrides) CALVE_TRY(read_overrides(*overrides, former_tables, setting, section));
  return section;
}

}  // namespace calve::service
