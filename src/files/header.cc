#include "files/header.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "files/moment.h"
#include "files/numeral.h"

namespace calve::files {
namespace {

constexpr size_t sample_lines_max = 100;
constexpr size_t sample_bytes_max = 4_MiB;

using Lines = std::span<const Sample::Line>;

// Years are apart from other numbers, since they often head columns.
enum class Content { nothing, text, year, number, moment, boolean };

Content content_of(std::string_view text) {
  if (text.empty()) return Content::nothing;
  if (const auto whole = parse_plain_whole(text); whole >= 1900 && whole <= 2100) return Content::year;
  for (const char mark : {'.', ','}) {
    const auto numeral = parse_numeral(text, mark);
    if (numeral && numeral->look == Numeral::Look::number) return Content::number;
  }
  if (parse_moment(text)) return Content::moment;
  return parse_boolean(text, /*is_expected=*/false) ? Content::boolean : Content::text;
}

bool is_all_text(const Sample::Line& line) {
  return std::ranges::all_of(line.cells,
                             [](const std::string& cell) { return content_of(cell) <= Content::text; });
}

// What most of the column's first values are.
Content content_below(Lines lines, size_t column) {
  std::map<Content, int> counts;
  for (const Sample::Line& line : lines.first(std::min<size_t>(lines.size(), 10))) {
    if (column < line.cells.size() && !line.cells[column].empty()) ++counts[content_of(line.cells[column])];
  }
  const auto most = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return most == counts.end() ? Content::nothing : most->first;
}

enum class Role { names, values, unclear };

Role role_of_first(Lines lines) {
  bool has_text = false;
  bool has_values = false;
  for (size_t column = 0; column < lines[0].cells.size(); ++column) {
    const Content content = content_of(lines[0].cells[column]);
    if (content == Content::nothing) continue;
    const Content below = content_below(lines.subspan(1), column);
    if (content == Content::text && below > Content::text) return Role::names;
    has_text |= content == Content::text;
    has_values |= content > Content::text && (content == below || lines.size() == 1);
  }
  return !has_values ? Role::names : has_text ? Role::unclear : Role::values;
}

// How many cells the table fills. One row with a stray cell does not widen it.
size_t table_width(Lines lines) {
  size_t widest = 0;
  size_t width = 0;
  for (const Sample::Line& line : lines) {
    const bool is_believed = line.filled > width && (lines.size() < 3 || is_all_text(line));
    width = std::max(width, is_believed ? line.filled : std::min(widest, line.filled));
    widest = std::max(widest, line.filled);
  }
  return width;
}

// Whether the first line is a title or a remark above a table of that width.
bool is_preamble(Lines lines, size_t width) {
  const Sample::Line& line = lines[0];
  if (lines.size() == 1 || line.filled >= width) return false;
  // A table's corner is often blank.
  if (line.filled + 1 == width && line.cells.size() == width && line.cells[0].empty() &&
      !is_all_text(lines[1]))
    return false;
  const std::string& first = *std::ranges::find_if_not(line.cells, &std::string::empty);
  if (line.filled == 1 || first.ends_with(':') || first.starts_with("# ")) return true;
  // A header may lack some names, so more is needed: a fuller row of names below, and a gap or a great
  // difference.
  const auto full =
      std::ranges::find_if(lines, [&](const Sample::Line& later) { return later.filled >= width; });
  if (full == lines.end() || !is_all_text(*full)) return false;
  return 2 * line.filled <= width ||
         (full->place - line.place > full - lines.begin() && full[-1].filled <= 2);
}

// Whether the lines above a supposed header could as well be the table, and it a row with stray cells.
bool could_be_the_table(Lines above, Lines from_header) {
  const size_t widest = std::ranges::max_element(above, {}, &Sample::Line::filled)->filled;
  if ((above.size() == 1 && widest == 1) || above.back().place + 1 < from_header[0].place) return false;
  const Lines below = from_header.subspan(1);
  return 2 * std::ranges::count_if(below, [&](const Sample::Line& line) { return line.filled > widest; }) <=
         std::ssize(below);
}

// Says whether the first of `lines` is the header, after dropping those that come before the table.
Result<bool> detect_header(Lines& lines, const Grid::Traits& grid, const Options& options,
                           std::vector<std::string>& notes) {
  const Lines all = lines;
  for (const size_t width = table_width(lines); is_preamble(lines, width);) lines = lines.subspan(1);
  const Lines above = all.first(all.size() - lines.size());
  const std::string place = fmt::format("{} {}", grid.place_word(), lines[0].place);
  const std::string as_names = options.spell("header", std::to_string(lines[0].place));
  if (!above.empty() && could_be_the_table(above, lines)) {
    return fail(ErrorKind::invalid,
                "{} is wider than those around it, so the header is unclear; give {} or {}", place,
                options.spell("header", std::to_string(above[0].place)), as_names);
  }
  const Role role = role_of_first(lines);
  if (role == Role::unclear || (role == Role::values && !above.empty())) {
    return fail(ErrorKind::invalid, "{} could hold either the columns' names or values; give {} or {}", place,
                as_names, options.spell("header", "none"));
  }
  if (role == Role::values) {
    notes.push_back(fmt::format("{} holds values, so the columns are numbered; if it names them, give {}",
                                place, as_names));
  } else if (!above.empty()) {
    notes.push_back(fmt::format("the header is {}; passed over {} above it, from {}", place,
                                format_count(std::ssize(above), grid.place_word()),
                                in_quotes(*std::ranges::find_if_not(above[0].cells, &std::string::empty))));
  }
  return role == Role::names;
}

}  // namespace

std::string column_name(std::string_view heading) {
  const std::string folded = fold_case(heading);
  std::string name;
  bool is_after_gap = false;
  for (std::string_view rest = folded; !rest.empty();) {
    size_t gap = static_cast<uint8_t>(rest[0]) <= ' ' ? 1 : 0;
    for (const std::string_view blank : {"\u00A0", "\u200B", "\u202F", "\u3000", "\uFEFF"}) {
      if (rest.starts_with(blank)) gap = blank.size();
    }
    if (gap == 0 && is_after_gap && !name.empty()) name += '_';
    if (gap == 0) name += rest[0];
    is_after_gap = gap > 0;
    rest.remove_prefix(std::max<size_t>(gap, 1));
  }
  return name;
}

Result<Sample> Sample::take(const Grid& grid, const Options& options) {
  Sample sample;
  size_t bytes = 0;
  const auto is_full = [&] { return sample.lines.size() == sample_lines_max || bytes > sample_bytes_max; };
  const auto blocks = CALVE_TRY(grid.open(32_KiB));
  while (!is_full()) {
    const auto block = CALVE_TRY(blocks->next());
    if (!block) break;
    CALVE_TRY(grid.read_rows(*block, [&](const Row& row) -> Result<> {
      if (is_full() || row.place < options.header_row.value_or(0)) return {};
      Line line{row.place, {}, static_cast<size_t>(std::ranges::count_if(row.cells, &Cell::is_filled))};
      for (const Cell& cell : row.cells)
        bytes += sizeof(std::string) + line.cells.emplace_back(cell.trimmed()).size();
      sample.lines.push_back(std::move(line));
      return {};
    }));
  }
  return sample;
}

Result<Header> Header::find(const Sample& sample, const Grid::Traits& grid, const Options& options) {
  Lines lines = sample.lines;
  Header header;
  bool has_names = options.header_row != 0;
  if (!options.header_row) {
    has_names = CALVE_TRY(detect_header(lines, grid, options, header.notes_));
  } else if (has_names && lines[0].place != options.header_row) {
    return fail(ErrorKind::invalid, "{} {} is empty, so it cannot be the header", grid.place_word(),
                *options.header_row);
  }

  if (has_names) {
    CALVE_TRY(in_context(fmt::format("{} {}", grid.place_word(), lines[0].place),
                         header.take_names(lines[0], options)));
    if (lines.size() > 2) header.note_odd_first_row(lines.subspan(1), grid, options);
  } else {
    for (const Sample::Line& line : lines)
      header.headings_.resize(std::max(header.cells(), line.cells.size()));
    header.headed_cells_ = lines[0].cells.size();
  }
  return header;
}

Result<> Header::take_names(const Sample::Line& line, const Options& options) {
  if (line.filled > options.columns_max) {
    return fail(ErrorKind::invalid, "it has more than the limit of {}",
                format_count(static_cast<int64_t>(options.columns_max), "column"));
  }
  place_ = line.place;
  for (const std::string& cell : line.cells) {
    std::string name = column_name(cell);
    headings_.push_back(name.empty() ? "" : fold_case(cell));
    if (!name.empty()) headed_cells_ = headings_.size();
    // A table that was made from JSON may have the name with its spaces.
    if (!options.known_types.contains(name) && options.known_types.contains(headings_.back()))
      name = headings_.back();
    names_.push_back(name);
    taken_.insert(std::move(name));
  }
  std::map<std::string, int> suffixes;
  for (std::string& name : names_) {
    const auto [entry, is_first] = suffixes.try_emplace(name, 1);
    if (is_first || name.empty()) continue;
    name = unused_name(name, entry->second);
    taken_.insert(name);
  }
  return {};
}

// A row of units, say. The scan cannot tell, as it looks no further at a column that begins with text.
void Header::note_odd_first_row(std::span<const Sample::Line> rows, const Grid::Traits& grid,
                                const Options& options) {
  for (size_t column = 0; column < rows[0].cells.size() && options.text_columns.empty(); ++column) {
    const std::string& cell = rows[0].cells[column];
    const bool is_code = cell.find_first_not_of("0123456789") == std::string::npos;
    if (is_code || content_of(cell) != Content::text ||
        content_below(rows.subspan(1), column) <= Content::text)
      continue;
    if (parse_numeral(cell, '.') || std::ranges::contains(options.null_texts, cell) ||
        options.known_types.contains(name(column)))
      continue;
    notes_.push_back(
        fmt::format("{}, column {}: {} is unlike the values after it, so the column is text; if it stands "
                    "for no value, give {}",
                    grid.locate(rows[0].place, column), in_quotes(name(column)), in_quotes(cell),
                    options.spell("null-text", excerpt(cell))));
    return;
  }
}

std::string Header::unused_name(const std::string& wanted, int& suffix) const {
  std::string name = wanted;
  while (taken_.contains(name)) name = fmt::format("{}_{}", wanted, ++suffix);
  return name;
}

std::string Header::name(size_t column) const {
  if (has_heading(column)) return names_[column];
  int suffix = 1;
  return unused_name(fmt::format("column_{}", column + 1), suffix);
}

bool Header::is_repeated_by(const Row& row) const {
  // In a single column, a value may well equal the name.
  if (place_ == 0 || headed_cells_ < 2 || row.cells.size() < headed_cells_) return false;
  if (row.cells[headed_cells_ - 1].trimmed().size() != headings_[headed_cells_ - 1].size()) return false;
  if (row.cells[1].trimmed().size() != headings_[1].size()) return false;
  for (size_t column = row.cells.size(); column-- > 0;) {
    std::string_view text = row.cells[column].trimmed();
    if (text.starts_with("\uFEFF")) text.remove_prefix(3);
    const std::string_view heading = column < cells() ? std::string_view(headings_[column]) : "";
    if (text.size() != heading.size() || fold_case(text) != heading) return false;
  }
  return true;
}

}  // namespace calve::files
