#include "service/expect_section.h"

#include <re2/re2.h>

#include <cmath>

#include "base/text.h"
#include "service/refine_section.h"
#include "sql/row_sql.h"
#include "sql/sandbox.h"

namespace calve::service {
namespace {

constexpr size_t expectations_max = 200;

// One entry of the list. Its tests must all hold; as in SQL's CHECK, only `required` fails on null.
class Entry {
 public:
  Result<refine::Expectation> read(const YamlNode& node, const Setting& setting) {
    if (!node.is_mapping())
      return node.complain("write each like '- {column: amount, min: 0}' or '- sql: starts < ends'");
    const auto bound_key = [&](const char* name, const char* comparison) {
      return Key{name, [=, this](const YamlNode& value) { return read_bound(value, comparison); }};
    };
    refine::Expectation expectation;
    const auto read_outcome = [&](const YamlNode& value) {
      return value.choice({failure_names[0], failure_names[1], failure_names[2]}).transform([&](size_t at) {
        expectation.on_failure = static_cast<refine::OnFailure>(at);
      });
    };
    CALVE_TRY(
        read_section(node, {text_key("name", expectation.name),
                            text_key("column", column_),
                            {"required", [&](const YamlNode& value) { return read_required(value); }},
                            bound_key("min", ">="),
                            bound_key("max", "<="),
                            {"in", [&](const YamlNode& value) { return read_set(value); }},
                            {"matches", [&](const YamlNode& value) { return read_pattern(value); }},
                            {"sql", [&](const YamlNode& value) { return predicate_ = value, Result<>(); }},
                            {"on_failure", read_outcome}}));
    if (predicate_ ? !column_.empty() : tests_.empty()) {
      return node.complain(
          "give either 'sql', or 'column' with any of 'required', 'min', 'max', 'in' and 'matches'");
    }

    sql::Source source =
        predicate_ ? CALVE_TRY(read_sql(*predicate_))
                   : sql::Source{fmt::to_string(fmt::join(tests_, " and ")), node.file(), node.text_line()};
    if (expectation.name.empty()) {
      expectation.name = predicate_ ? sql::one_line(predicate_->written_text())
                                    : fmt::format("{} {}", column_, fmt::join(summary_, ", "));
    }
    source.text = fmt::format("select true as fails from records where ({}\n) is false", source.text);
    sql::Connection connection = CALVE_TRY(setting.parser->connect());
    expectation.failing =
        std::make_shared<sql::RowSql>(CALVE_TRY(sql::RowSql::parse(connection, std::move(source))));
    return expectation;
  }

 private:
  Result<> add(const YamlNode& node, fmt::format_string<std::string, const std::string&> test,
               const std::string& operand, std::string summary) {
    if (column_.empty()) return node.complain("'column' is missing");
    tests_.push_back(fmt::format(
        test, fmt::to_string(fmt::join(split(column_, '.') | std::views::transform(sql::quote_name), ".")),
        operand));
    summary_.push_back(std::move(summary));
    return {};
  }

  Result<> read_required(const YamlNode& node) {
    return CALVE_TRY(node.flag()) ? add(node, "{} is not null{}", "", "required") : Result<>();
  }

  // Text takes the type of its column, as a time must; a number keeps its own, so that 0.5 is not rounded.
  Result<> read_bound(const YamlNode& node, std::string_view comparison) {
    const std::string text = CALVE_TRY(node.text());
    const bool is_number =
        parse_number<double>(text).transform([](double number) { return std::isfinite(number); }) == true;
    return add(node, "{} {}", fmt::format("{} {}", comparison, is_number ? text : sql::quote_text(text)),
               fmt::format("{} {}", comparison, node.written_text()));
  }

  Result<> read_set(const YamlNode& node) {
    std::vector<std::string> values;
    for (const YamlNode& item : CALVE_TRY(node.items()))
      values.push_back(sql::quote_text(CALVE_TRY(item.exact_text())));
    if (values.empty()) return node.complain("it needs at least one value");
    return add(node, "{} in ({})", fmt::to_string(fmt::join(values, ", ")), "in set");
  }

  Result<> read_pattern(const YamlNode& node) {
    const std::string pattern = CALVE_TRY(node.exact_text());
    if (const RE2 parsed(pattern, RE2::Quiet); !parsed.ok())
      return node.complain(fmt::format("it is no regular expression ({})", parsed.error()));
    return add(node, "regexp_full_match(cast({} as varchar), {})", sql::quote_text(pattern),
               "matches pattern");
  }

  std::string column_;
  std::vector<std::string> tests_;
  std::vector<std::string> summary_;
  std::optional<YamlNode> predicate_;
};

}  // namespace

Result<> read_expectations(const YamlNode& node, const Setting& setting,
                           std::vector<refine::Expectation>& expectations) {
  expectations.clear();
  const std::vector<YamlNode> items = CALVE_TRY(node.items());
  if (items.size() > expectations_max)
    return node.complain(fmt::format("it has more than {} entries", expectations_max));
  for (const YamlNode& item : items) {
    refine::Expectation expectation = CALVE_TRY(Entry().read(item, setting));
    if (std::ranges::contains(expectations, expectation.name, &refine::Expectation::name))
      return item.complain(fmt::format("two are called '{}'; give one a 'name'", excerpt(expectation.name)));
    expectations.push_back(std::move(expectation));
  }
  return {};
}

}  // namespace calve::service
