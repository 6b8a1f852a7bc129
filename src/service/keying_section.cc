#include "service/keying_section.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "service/upkeep_section.h"

namespace calve::service {
namespace {

using upsert::Mode;

constexpr auto mode_names = std::to_array<std::string_view>({"append", "upsert", "debezium"});
constexpr size_t key_columns_max = 64;

// A list, or names with commas between them.
Result<> read_names(const YamlNode& node, std::vector<std::string>& names) {
  names.clear();
  for (const YamlNode& item : CALVE_TRY(node.items())) {
    for (const std::string& part : split(CALVE_TRY(item.text()), ',')) {
      const std::string name(trim(part));
      if (name.empty() || names.size() == key_columns_max) {
        return item.complain(
            fmt::format("expected from 1 to {} names of columns, such as [region, id]", key_columns_max));
      }
      if (std::ranges::contains(names, fold_case(name), fold_case))
        return item.complain(fmt::format("'{}' appears twice", excerpt(name)));
      names.push_back(name);
    }
  }
  return {};
}

Result<> read_marker(const YamlNode& node, std::optional<upsert::DeleteMarker>& marker) {
  if (!node.is_mapping()) {
    marker = {CALVE_TRY(node.text())};
    if (marker->column.contains('=')) {
      return node.complain(
          "write it like {column: op, equals: d}, or name a column that is true for deletes");
    }
    return {};
  }
  const auto read_values = [&](const YamlNode& values) -> Result<> {
    marker->values.clear();
    for (const YamlNode& item : CALVE_TRY(values.items())) marker->values.push_back(CALVE_TRY(item.text()));
    // YAML has more spellings for it than a boolean column does.
    if (std::ranges::contains(marker->values, "true", fold_case)) marker->values.emplace_back("true");
    if (std::ranges::contains(marker->values, "false", fold_case)) marker->values.emplace_back("false");
    return marker->values.empty() ? values.complain("it needs at least one value") : Result<>();
  };
  CALVE_TRY(read_section(node, {text_key("column", marker.emplace().column), {"equals", read_values}}));
  return marker->column.empty() ? node.complain("'column' is missing") : Result<>();
}

Result<> read_dedupe(const YamlNode& node, KeyingSection& section) {
  std::optional<Duration>& window = section.options.dedupe_window;
  window.reset();
  section.dedupe_key.clear();
  if (!node.is_mapping()) {
    return fold_case(CALVE_TRY(node.text())) == "none"
               ? Result<>()
               : node.complain("write it like {key: event_id, window: 1h}");
  }
  CALVE_TRY(read_section(
      node, {{"key", [&](const YamlNode& value) { return read_names(value, section.dedupe_key); }},
             parsed_key("window", window, parse_interval)}));
  return window ? Result<>() : node.complain("'window' is missing; add 'window: 1h' or the like");
}

Result<std::string> parse_placeholder(const std::string& text) {
  if (!text.starts_with("hex:")) return text;
  if (text.size() > 4 && text.size() % 2 == 0 &&
      text.find_first_not_of("0123456789abcdefABCDEF", 4) == std::string::npos)
    return text;
  return fail(ErrorKind::invalid, "after 'hex:' it needs pairs of hexadecimal digits");
}

}  // namespace

Result<Mode> parse_mode(const std::string& text) {
  const auto* found = std::ranges::find(mode_names, fold_case(trim(text)));
  if (found != mode_names.end()) return static_cast<Mode>(found - mode_names.begin());
  return fail(ErrorKind::invalid, "'{}' is not one of append, upsert and debezium", excerpt(text));
}

std::vector<Key> keying_keys(KeyingSection& section) {
  upsert::Options& options = section.options;
  return {parsed_key("mode", options.mode, parse_mode),
          {"key", [&](const YamlNode& node) { return read_names(node, options.key); }},
          {"order_by", [&](const YamlNode& node) { return read_names(node, options.order_by); }},
          {"delete_when", [&](const YamlNode& node) { return read_marker(node, options.delete_when); }},
          switch_key("soft_deletes", options.has_soft_deletes),
          parsed_key("horizon", options.horizon, parse_interval),
          parsed_key("unavailable_value", options.unavailable_value, parse_placeholder),
          switch_key("history", section.keeps_history),
          {"dedupe", [&](const YamlNode& node) { return read_dedupe(node, section); }}};
}

Result<> check_keying_keys(const YamlNode& node, const KeyingSection& section) {
  static const std::map<std::string, std::vector<Mode>> modes_of{
      {"key", {Mode::upsert, Mode::debezium}},
      {"soft_deletes", {Mode::upsert, Mode::debezium}},
      {"horizon", {Mode::upsert, Mode::debezium}},
      {"order_by", {Mode::upsert}},
      {"delete_when", {Mode::upsert}},
      {"unavailable_value", {Mode::debezium}},
      {"history", {Mode::debezium}},
      {"dedupe", {Mode::append}}};
  const auto name_of = [](Mode mode) { return mode_names.at(std::to_underlying(mode)); };
  for (const YamlNode& member : CALVE_TRY(node.members())) {
    const auto modes = modes_of.find(member.key());
    if (modes == modes_of.end() || std::ranges::contains(modes->second, section.options.mode)) continue;
    return member.complain(
        fmt::format("this is for 'mode: {}', and the table has 'mode: {}'; change the mode, or take this out",
                    fmt::join(modes->second | std::views::transform(name_of), "' or 'mode: "),
                    name_of(section.options.mode)));
  }
  return {};
}

void set_keying(const KeyingSection& section, ingest::TableOptions& table) {
  upsert::Options& options = table.keying = section.options;
  if (options.mode != Mode::upsert) {
    options.order_by.clear();
    options.delete_when.reset();
  }
  if (options.is_mirror()) {
    options.dedupe_window.reset();
  } else {
    options.key = options.dedupe_window ? section.dedupe_key : std::vector<std::string>();
    options.has_soft_deletes = false;
  }
  table.keeps_history = section.keeps_history && options.mode == Mode::debezium;
  ingest::apply_keying(table);
}

}  // namespace calve::service
