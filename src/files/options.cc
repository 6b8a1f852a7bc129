#include "files/options.h"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "base/text.h"
#include "base/time_text.h"
#include "files/text_decoding.h"

namespace calve::files {
namespace {

constexpr std::array all_settings{
    Setting{"format", "FORMAT", "csv, tsv, json, jsonl, xlsx, xls, parquet, orc or avro (default: detected)"},
    Setting{"separator", "CHARACTER", "What divides a line: one character, tab or none (default: detected)"},
    Setting{"encoding", "NAME", "The encoding of text, such as windows-1250 (default: detected)"},
    Setting{"decimal", "point|comma", "What comes before a number's fraction (default: detected)"},
    Setting{"date-order", "dmy|mdy|ymd", "How to read a date such as 03/04/2026 (default: detected)"},
    Setting{"utc-offset", "+HH:MM", "The zone of timestamps that state none (default: they have no zone)"},
    Setting{"header", "ROW|none", "The line or row that names the columns (default: detected)"},
    Setting{"short-rows", "refuse|fill",
            "Whether nulls fill a line that has too few cells (default: refuse)"},
    Setting{"sheet", "NAME", "A sheet to load, by name or number, or * for all; may be repeated"},
    Setting{"null-text", "TEXT", "A text that means null, such as n/a; may be repeated"},
    Setting{"text", "COLUMN", "A column to keep as text, or * for all; may be repeated"},
};

// The position of `value` among the choices.
Result<size_t> choose(std::string_view value, std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, fold_case(value));
  if (found == choices.end()) return fail(ErrorKind::invalid, "give one of {}", fmt::join(choices, ", "));
  return found - choices.begin();
}

Result<char> parse_separator(std::string_view value) {
  if (value.size() == 1 && value[0] > 0 && !std::string_view("\"\r\n").contains(value[0])) return value[0];
  if (value == "\\t") return '\t';
  const auto named = choose(value, {"comma", "semicolon", "tab", "pipe", "space", "none"});
  if (!named) return fail(ErrorKind::invalid, "give one ASCII character other than a quote, or tab, or none");
  return ",;\t| \n"[*named];
}

Result<> apply_setting(Options& options, std::string_view name, const std::string& value) {
  if (name == "format") {
    options.format = static_cast<Format>(
        CALVE_TRY(choose(value, {"csv", "tsv", "json", "jsonl", "xlsx", "xls", "parquet", "orc", "avro"})));
  } else if (name == "separator") {
    options.separator = CALVE_TRY(parse_separator(value));
  } else if (name == "encoding") {
    if (!is_known_encoding(value))
      return fail(ErrorKind::invalid, "give a name such as utf-8 or windows-1252");
    options.encoding = value;
  } else if (name == "decimal") {
    options.decimal_mark =
        value == "." || value == "," ? value[0] : ".,"[CALVE_TRY(choose(value, {"point", "comma"}))];
  } else if (name == "date-order") {
    options.date_order = static_cast<DateOrder>(CALVE_TRY(choose(value, {"dmy", "mdy", "ymd"})));
  } else if (name == "utc-offset") {
    // In a query, a plus sign arrives as a space.
    const auto midnight =
        parse_timestamp("1970-01-01T00:00:00" + (value.starts_with(' ') ? "+" + value.substr(1) : value));
    if (!midnight || !midnight->has_zone) return fail(ErrorKind::invalid, "write it like +01:00, or Z");
    options.utc_offset_micros = -midnight->micros;
  } else if (name == "header") {
    const auto row = value == "none" ? 0 : parse_number<int64_t>(value);
    if (!row || *row < 0) return fail(ErrorKind::invalid, "give a row's number, counted from 1, or none");
    options.header_row = row;
  } else if (name == "short-rows") {
    options.fills_short_rows = CALVE_TRY(choose(value, {"refuse", "fill"})) == 1;
  } else if (name == "sheet") {
    options.sheets.push_back(value);
  } else if (name == "null-text") {
    options.null_texts.emplace_back(trim(value));
  } else {
    CALVE_CHECK(name == "text");
    options.text_columns.push_back(value);
  }
  return {};
}

}  // namespace

std::span<const Setting> Options::settings() { return all_settings; }

Result<> Options::set(std::string_view name, const std::string& value) {
  if (!std::ranges::contains(all_settings, name, &Setting::name)) {
    std::vector<std::string> names;
    names.reserve(all_settings.size());
    for (const Setting& setting : all_settings) names.emplace_back(setting.name);
    return fail(ErrorKind::invalid, "there is no setting '{}'; did you mean '{}'?", printable(excerpt(name)),
                nearest(name, names));
  }
  return in_context(spell(name, excerpt(value)), apply_setting(*this, name, value));
}

std::string Options::spell(std::string_view name, std::string_view value) const {
  std::string spelled;
  if (is_from_query) {
    for (const char byte : value) {
      const bool is_special = std::string_view(" #%&+;").contains(byte);
      spelled += is_special ? fmt::format("%{:02X}", static_cast<int>(byte)) : std::string(1, byte);
    }
    return fmt::format("{}={}", name, printable(spelled));
  }
  for (const char byte : value) spelled += byte == '\'' ? "'\\''" : std::string(1, byte);
  const bool needs_quotes =
      value.empty() || value.find_first_of(" !\"#$&'()*;<>?[\\]`{|}~") != std::string_view::npos;
  const std::string_view quote = needs_quotes ? "'" : "";
  return fmt::format("--{} {}{}{}", name, quote, printable(spelled), quote);
}

}  // namespace calve::files
