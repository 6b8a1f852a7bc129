#include "files/column_types.h"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/ranges.h>

namespace calve::files {
namespace {

using Readings = std::vector<Reading>;

// Readings that give the same sort of value. No cell can be read in two of them.
enum class Family { text, boolean, number, date, time };

Family family_of(Reading reading) {
  if (reading <= Reading::ymd) return Family::date;
  if (reading == Reading::time_of_day) return Family::time;
  return reading == Reading::boolean ? Family::boolean : Family::number;
}

Readings readings_left(const Evidence& evidence) {
  Readings left;
  for (size_t i = 0; i < reading_count; ++i) {
    if (evidence.allows(static_cast<Reading>(i))) left.push_back(static_cast<Reading>(i));
  }
  return left;
}

// A column of one table.
struct Member {
  ScannedTable& owner;
  Column& column;

  [[nodiscard]] const Evidence& evidence() const { return owner.findings.columns[column.position]; }
  [[nodiscard]] const Options& options() const { return *owner.table.options; }
  [[nodiscard]] std::string cite(const Example& example) const {
    return fmt::format("{}, column {}: {}", owner.table.grid->traits().locate(example.place, column.position),
                       in_quotes(column.name), in_quotes(example.text));
  }
  void note(const Example& example, std::string_view remark) const {
    owner.findings.notes.push_back(fmt::format("{} {}", cite(example), remark));
  }
  [[nodiscard]] std::unexpected<Error> refuse(const Example& example, std::string_view remark) const {
    return fail(ErrorKind::invalid, "{}: {} {}", owner.table.grid->traits().name, cite(example), remark);
  }
};

// The readings that some columns have proved, each by ruling out the rest of its family.
class Precedents {
 public:
  void add(const Evidence& evidence) {
    const Readings left = readings_left(evidence);
    if (left.size() == 1 && evidence.under(left[0]).needs.is_sure) proved_.insert(left[0]);
  }

  // Nothing unless they agree on one of the candidates.
  [[nodiscard]] std::optional<Reading> among(const Readings& candidates) const {
    Readings relevant;
    for (const Reading reading : proved_) {
      if (family_of(reading) == family_of(candidates[0])) relevant.push_back(reading);
    }
    if (relevant.size() != 1 || !std::ranges::contains(candidates, relevant[0])) return std::nullopt;
    return relevant[0];
  }

 private:
  std::set<Reading> proved_;
};

// The first value that the readings do not agree on.
const Example* dispute_among(const Readings& left, const Evidence& evidence) {
  if (left.size() < 2) return nullptr;
  if (family_of(left[0]) == Family::number) return evidence.marked_number ? &evidence.marked_number : nullptr;
  const Example* dispute = nullptr;
  for (size_t left_out = 0; left_out < 3; ++left_out) {
    const Example& example = evidence.disputed_dates[left_out];
    const bool applies = left.size() == 3 || !evidence.allows(static_cast<Reading>(left_out));
    if (applies && example && (dispute == nullptr || example.place < dispute->place)) dispute = &example;
  }
  return dispute;
}

std::string setting_for(Reading reading, const Options& options) {
  if (family_of(reading) == Family::number)
    return options.spell("decimal", reading == Reading::decimal_point ? "point" : "comma");
  return options.spell("date-order", std::array{"dmy", "mdy", "ymd"}[std::to_underlying(reading)]);
}

// A column's own values come first, then the same column in other files, and then the habits of its file.
Result<Reading> choose_reading(const Member& member, const Precedents& in_column,
                               const Precedents& in_table) {
  const Readings left = readings_left(member.evidence());
  const Example* dispute = dispute_among(left, member.evidence());
  if (dispute == nullptr) return left[0];

  const bool is_number = family_of(left[0]) == Family::number;
  std::optional<Reading> chosen = is_number ? in_table.among(left) : std::nullopt;
  if (!chosen) chosen = in_column.among(left);
  // Where the comma is the decimal mark, it is not the separator; and nowhere do dots follow the month.
  if (!chosen && is_number && member.owner.table.grid->traits().separator == ',' &&
      dispute->text.contains('.')) {
    chosen = Reading::decimal_point;
  }
  if (!chosen && member.evidence().has_dotted_dates && left[0] == Reading::dmy) chosen = Reading::dmy;
  if (chosen) {
    member.note(*dispute, "is read as if you had given " + setting_for(*chosen, member.options()));
    return *chosen;
  }
  std::vector<std::string> remedies;
  for (const Reading reading : left) remedies.push_back(setting_for(reading, member.options()));
  const std::string_view doubt =
      is_number ? "could have either a fraction or thousands" : "could be more than one date";
  return member.refuse(*dispute,
                       fmt::format("is ambiguous: it {}; give {}", doubt, fmt::join(remedies, " or ")));
}

// Text, where no other type holds all the values exactly.
iceberg::Type type_for(Family family, const Needs& needs, const Options& options) {
  using enum iceberg::TypeId;
  if (!needs.is_sure || family == Family::text) return {string};
  if (family == Family::boolean) return {boolean};
  if (family == Family::time) return {time};
  if (family == Family::date) {
    if (!needs.has_time) return {date};
    if (options.utc_offset_micros || !needs.has_unzoned) return {timestamptz};
    return {needs.has_zoned ? string : timestamp};
  }
  if (!needs.exceeds_long) return {int64};
  if (!needs.exceeds_double) return {float64};
  if (needs.exceeds_decimal || needs.integer_digits + needs.scale > numeral_digits_max) return {string};
  return iceberg::decimal_of(numeral_digits_max, needs.scale);
}

std::string null_remedy(const Example& example, const Options& options) {
  return "if it stands for no value, give " + options.spell("null-text", example.text);
}

// Nothing if it is text in one table, or of two families.
std::optional<Family> shared_family(const std::vector<Member>& members) {
  std::set<Family> families;
  for (const Member& member : members) {
    const Readings left = readings_left(member.evidence());
    families.insert(left.empty() ? Family::text : family_of(left[0]));
  }
  if (families.size() == 1 && !families.contains(Family::text)) return *families.begin();
  for (const Member& member : members) {
    const Evidence& evidence = member.evidence();
    const Example& refutation = evidence.last_refutation();
    if (!readings_left(evidence).empty()) {
      member.note(evidence.first,
                  "is kept as text, since the column has other values in another file or sheet");
    } else if (refutation.place > evidence.first.place) {
      member.note(refutation, "is unlike the values before it, so the column is text; " +
                                  null_remedy(refutation, member.options()));
    }
  }
  return std::nullopt;
}

Result<> check_fit(const Member& member, const Example& misfit) {
  if (!misfit) return {};
  const iceberg::Type& type = *member.evidence().known();
  const auto moment = parse_moment(misfit.text);
  const bool lacks_zone =
      type.id == iceberg::TypeId::timestamptz && moment && moment->has_date && !moment->utc_offset_micros;
  const std::string remedy =
      lacks_zone ? "it has no zone, so give one, as in " + member.options().spell("utc-offset", "+00:00")
                 : "correct it or, " + null_remedy(misfit, member.options());
  return member.refuse(
      misfit, fmt::format("does not fit the column's type, {}; {}", iceberg::to_string(type), remedy));
}

using TablePrecedents = std::map<const ScannedTable*, Precedents>;

// For the members of one name that have values.
Result<iceberg::Type> choose_type(const std::vector<Member>& members, const TablePrecedents& in_tables) {
  const iceberg::Type* known = members[0].evidence().known();
  if (known != nullptr && known->id == iceberg::TypeId::string) return *known;
  const std::optional<Family> family = known == nullptr ? shared_family(members) : Family::text;
  if (!family) return iceberg::Type{iceberg::TypeId::string};

  Precedents in_column;
  for (const Member& member : members) in_column.add(member.evidence());
  Needs needs;
  for (const Member& member : members) {
    const Evidence& evidence = member.evidence();
    if (readings_left(evidence).empty()) CALVE_TRY(check_fit(member, evidence.last_refutation()));
    member.column.reading = CALVE_TRY(choose_reading(member, in_column, in_tables.at(&member.owner)));
    CALVE_TRY(check_fit(member, evidence.under(member.column.reading).misfit));
    needs.add(evidence.under(member.column.reading).needs);
    if (evidence.short_year)
      member.note(evidence.short_year, "has a short year, which is taken to be from 1969 to 2068");
  }
  if (known != nullptr) return *known;
  iceberg::Type type = type_for(*family, needs, members[0].options());
  if (type.id == iceberg::TypeId::string && family == Family::date) {
    members[0].note(
        members[0].evidence().first,
        "is kept as text, since only some of the column's times have a zone; to give the rest one, use " +
            members[0].options().spell("utc-offset", "+00:00"));
  }
  return type;
}

// Those that have a heading or a value.
Result<> list_columns(ScannedTable& scanned) {
  const Table& table = scanned.table;
  for (size_t position = 0; position < scanned.findings.columns.size(); ++position) {
    const Evidence& evidence = scanned.findings.columns[position];
    if (!table.header.has_heading(position) && !evidence.first) continue;
    Column& column = scanned.columns.emplace_back(position, table.header.name(position));
    if (evidence.known() != nullptr) column.type = *evidence.known();
  }
  if (scanned.columns.size() <= table.options->columns_max) return {};
  return fail(ErrorKind::invalid, "{}: it has more than the limit of {}", table.grid->traits().name,
              format_count(static_cast<int64_t>(table.options->columns_max), "column"));
}

}  // namespace

Result<> choose_types(std::span<ScannedTable> tables) {
  TablePrecedents in_tables;
  std::map<std::string, std::vector<Member>> with_values;
  for (ScannedTable& table : tables) {
    CALVE_TRY(list_columns(table));
    for (Column& column : table.columns) {
      const Member member{table, column};
      if (!member.evidence().first) continue;
      in_tables[&table].add(member.evidence());
      with_values[column.name].push_back(member);
    }
  }
  std::map<std::string, iceberg::Type> types;
  for (ScannedTable& table : tables) {
    for (Column& column : table.columns) {
      const auto members = with_values.find(column.name);
      if (members == with_values.end()) continue;
      if (!types.contains(column.name))
        types.emplace(column.name, CALVE_TRY(choose_type(members->second, in_tables)));
      column.type = types.at(column.name);
    }
  }
  return {};
}

}  // namespace calve::files
