#include "iceberg/sort_order.h"

#include "base/text.h"
#include "iceberg/json.h"

namespace calve::iceberg {
namespace {

// Takes `word` off the end of `text`, if it stands there after a blank.
bool take_last_word(std::string_view& text, std::string_view word) {
  const size_t blank = text.find_last_of(" \t");
  if (blank == std::string_view::npos || fold_case(text.substr(blank + 1)) != word) return false;
  text = trim(text.substr(0, blank));
  return true;
}

}  // namespace

std::string to_json(const SortOrder& order) {
  std::string out = fmt::format(R"({{"order-id":{},"fields":[)", order.id);
  json::append_each(out, order.fields, [&](const SortField& field) {
    out += fmt::format(R"({{"transform":{},"source-id":{},"direction":"{}","null-order":"nulls-{}"}})",
                       json::quote(to_string(field.transform)), field.source_id,
                       field.direction.is_descending ? "desc" : "asc",
                       field.direction.has_nulls_first ? "first" : "last");
  });
  return out + "]}";
}

Result<SortOrder> parse_sort_order(std::string_view text) {
  const json::Json object = CALVE_TRY(json::parse(text));
  SortOrder order{CALVE_TRY(json::get_or(object, "order-id", 0))};
  for (const json::Json& field : CALVE_TRY(json::get<json::Elements>(object, "fields"))) {
    const auto word = [&](const char* key) { return json::get<std::string>(field, key); };
    const FieldId source_id{CALVE_TRY(json::get<int32_t>(field, "source-id"))};
    const SortDirection direction{fold_case(CALVE_TRY(word("direction"))) == "desc",
                                  fold_case(CALVE_TRY(word("null-order"))) == "nulls-first"};
    order.fields.push_back({source_id, parse_transform(CALVE_TRY(word("transform"))), direction});
  }
  return order;
}

Result<SortTerm> parse_sort_term(std::string_view text) {
  std::string_view rest = trim(text);
  std::optional<bool> has_nulls_first;
  for (const bool first : {true, false}) {
    std::string_view shorter = rest;
    if (has_nulls_first || !take_last_word(shorter, first ? "first" : "last")) continue;
    if (take_last_word(shorter, "nulls")) std::tie(rest, has_nulls_first) = std::pair(shorter, first);
  }
  const bool is_descending = take_last_word(rest, "desc") || take_last_word(rest, "descending");
  if (!is_descending && !take_last_word(rest, "asc")) take_last_word(rest, "ascending");
  if (auto value = parse_partition_term(rest)) {
    return SortTerm{*std::move(value), {is_descending, has_nulls_first.value_or(!is_descending)}};
  }
  return fail(ErrorKind::invalid,
              "'{}' is not a sort key; write COLUMN or a term of partition_by, and perhaps desc and nulls "
              "first or nulls last",
              printable(excerpt(text)));
}

}  // namespace calve::iceberg
