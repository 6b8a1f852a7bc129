#include "files/sheet_choice.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/text.h"

namespace calve::files {
namespace {

// A sheet that is not empty.
struct Candidate {
  std::string name;
  bool is_hidden;
  std::unique_ptr<Grid> grid;
  Result<Header> header;
  size_t weight = 0;  // Roughly, the cells of its first rows.

  [[nodiscard]] std::set<std::string> columns() const {
    std::set<std::string> names;
    for (size_t column = 0; header && column < header->headed_cells(); ++column) {
      if (header->has_heading(column) || header->place() == 0) names.insert(header->name(column));
    }
    return names;
  }
};

Result<std::optional<Candidate>> examine(const InputFile& file, Sheet sheet) {
  Candidate candidate{sheet.name, sheet.is_hidden};
  candidate.grid = sheet_grid(file, std::move(sheet));
  const Grid::Traits& traits = candidate.grid->traits();
  const Sample sample = CALVE_TRY(in_context(traits.name, Sample::take(*candidate.grid, *file.options)));
  if (sample.lines.empty()) return std::nullopt;
  candidate.header = in_context(traits.name, Header::find(sample, traits, *file.options));
  // Lines of prose weigh nothing.
  for (const Sample::Line& line : sample.lines) candidate.weight += line.filled - 1;
  return candidate;
}

Result<std::vector<Sheet>> named_sheets(std::vector<Sheet> sheets, const Options& options) {
  std::vector<std::string> names;
  names.reserve(sheets.size());
  for (const Sheet& sheet : sheets) names.push_back(in_quotes(sheet.name));
  std::set<size_t> indexes;
  for (const std::string& given : options.sheets) {
    const auto named = std::ranges::find(sheets, fold_case(trim(given)),
                                         [](const Sheet& sheet) { return fold_case(trim(sheet.name)); });
    const size_t index =
        named != sheets.end() ? named - sheets.begin() : parse_number<size_t>(given).value_or(0) - 1;
    if (index >= sheets.size()) {
      return fail(ErrorKind::invalid, "it has no sheet {}, only {}", in_quotes(given),
                  fmt::join(names, ", "));
    }
    indexes.insert(index);
  }
  std::vector<Sheet> chosen;
  chosen.reserve(indexes.size());
  for (const size_t index : indexes) chosen.push_back(std::move(sheets[index]));
  return chosen;
}

// Takes out those that are not part of the main table, and gives a note for each.
std::vector<std::string> keep_main_table(std::vector<Candidate>& candidates, const Options& options) {
  const Candidate& main = *std::ranges::max_element(
      candidates, {}, [](const Candidate& each) { return std::pair(!each.is_hidden, each.weight); });
  const std::set<std::string> main_columns = main.columns();
  const Grid* main_grid = main.grid.get();
  std::vector<std::string> notes;
  std::erase_if(candidates, [&](const Candidate& candidate) {
    const std::set<std::string> columns = candidate.columns();
    const size_t shared =
        std::ranges::count_if(columns, [&](const std::string& name) { return main_columns.contains(name); });
    const bool is_alike = 4 * shared >= 3 * std::max(columns.size(), main_columns.size()) && shared > 0;
    if (candidate.grid.get() == main_grid || (is_alike && !candidate.is_hidden)) return false;
    notes.push_back(fmt::format(
        "passed over the sheet {}, which {}; to load it, give {}", in_quotes(candidate.name),
        candidate.is_hidden ? "is hidden" : "has other columns", options.spell("sheet", candidate.name)));
    return true;
  });
  return notes;
}

}  // namespace

Result<std::vector<Table>> choose_sheets(const InputFile& file, std::vector<Sheet> sheets) {
  const Options& options = *file.options;
  if (!options.sheets.empty() && !std::ranges::contains(options.sheets, "*")) {
    sheets = CALVE_TRY(in_context(file.input.name, named_sheets(std::move(sheets), options)));
  }
  std::vector<Candidate> candidates;
  for (Sheet& sheet : sheets) {
    if (auto candidate = CALVE_TRY(examine(file, std::move(sheet))))
      candidates.push_back(*std::move(candidate));
  }
  std::vector<std::string> notes;
  if (options.sheets.empty() && !candidates.empty()) notes = keep_main_table(candidates, options);
  std::vector<Table> tables;
  for (Candidate& candidate : candidates) {
    Header header = CALVE_TRY(std::move(candidate.header));
    tables.emplace_back(file.options, std::move(candidate.grid), std::move(header), std::exchange(notes, {}));
  }
  return tables;
}

}  // namespace calve::files
