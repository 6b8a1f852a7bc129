#include "ingest/rule_reader.h"

#include <arrow/array.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "table/columns.h"

namespace calve::ingest {
namespace {

using decode::RejectCode;

// Gathers the result, working out each distinct value's table once.
class Chooser {
 public:
  Chooser(const Rule& rule, size_t begin, size_t end) : rule_(rule), begin_(begin) {
    result.end = end;
    result.choices.assign(end - begin, Classified::no_table);
  }

  // `written` has a null data() if the record lacks the value, and outlives this.
  void choose(size_t record, std::string_view written) {
    auto found = known_.find(written);
    if (found == known_.end()) found = known_.emplace(written, table_for(written)).first;
    if (found->second) {
      result.choices[record - begin_] = *found->second;
    } else {
      result.rejects.push_back({record, RejectCode::unroutable, found->second.error().message});
    }
  }

  Classified result;

 private:
  Result<int32_t> table_for(std::string_view written) {
    const std::string subject =
        rule_.by == Rule::By::record_type
            ? "the record's type"
            : fmt::format("the {} {}", rule_.by == Rule::By::field ? "field" : "header", rule_.name);
    if (written.empty())
      return fail(ErrorKind::invalid, "{} is null or absent, so there is no table for the record", subject);
    std::string value(written);
    if (rule_.by == Rule::By::record_type) value.erase(0, value.rfind('.') + 1);
    if (rule_.by == Rule::By::field && value.starts_with('"')) {
      const auto text = nlohmann::json::parse(value, nullptr, /*allow_exceptions=*/false);
      if (text.is_string()) value = text;
    }
    const catalog::TableName table = CALVE_TRY(in_context(subject, rule_.table.fill({{"value", value}})));
    const auto [entry, is_new] = indexes_.emplace(table, result.tables.size());
    if (is_new) result.tables.push_back(table);
    return entry->second;
  }

  const Rule& rule_;
  size_t begin_;
  std::unordered_map<std::string_view, Result<int32_t>> known_;
  std::map<catalog::TableName, int32_t> indexes_;
};

}  // namespace

shape::Options RuleReader::shaping_for(const Rule& rule, const shape::Options& records) {
  shape::Options options{.value = records.value,
                         .key = {shape::Format::raw},
                         .decoding = records.decoding,
                         .has_no_history = true};
  options.decoding.mode = decode::SchemaMode::declared;
  options.decoding.drops_unknown_fields = true;
  options.decoding.keeps_null_values = false;
  options.decoding.has_keyed_changes = options.decoding.has_change_events = false;
  if (rule.by != Rule::By::field) return options;
  std::vector<shape::DeclaredColumn>* level = &options.declared;
  shape::DeclaredColumn* column = nullptr;
  for (std::string& name : split(rule.name, '.')) {
    column = &level->emplace_back(std::move(name), iceberg::Type{iceberg::TypeId::structure});
    level = &column->children;
  }
  column->type = {iceberg::TypeId::string};
  column->encoding = decode::Encoding::json_text;
  return options;
}

RuleReader::RuleReader(Rule rule, const shape::Shaper& shaper)
    : rule_(std::move(rule)),
      decoder_(
          shaper.decoder({shape::declare({}, shaper.options().declared, /*is_new_table=*/true).value()})) {}

Classified RuleReader::read(const RecordChunk& chunk, size_t begin, size_t end) const {
  if (rule_.by == Rule::By::header) {
    Chooser chooser(rule_, begin, end);
    for (size_t index = begin; index < end; ++index) {
      const std::string_view value = chunk.last_header(index, rule_.name);
      if (!value.empty() || chunk.value(index).data() != nullptr) chooser.choose(index, value);
    }
    return std::move(chooser.result);
  }

  const std::vector<shape::Record> records = chunk.to_decode(begin);
  shape::Decoded decoded = decoder_->decode(std::span(records).first(end - begin));
  if (decoded.needs_fitting()) return {.needs_fitting = true};
  // A field under a struct that is null was never set, so it is null too.
  auto column = decoded.rows(shape::Part::value).finish();
  while (!column->child_data.empty()) column = column->child_data[0];
  const auto values = arrow::MakeArray(column);

  Chooser chooser(rule_, begin, begin + decoded.consumed);
  for (const auto [row, record] : std::views::enumerate(decoded.kept)) {
    std::string_view value;
    if (rule_.by == Rule::By::field && values->IsValid(row)) value = table::bytes_at(*values, row);
    if (rule_.by == Rule::By::record_type && decoded.types[row] != nullptr) value = decoded.types[row]->name;
    chooser.choose(begin + record, value);
  }
  for (decode::Reject& reject : decoded.rejects)
    chooser.result.rejects.emplace_back(std::move(reject)).record += begin;
  std::ranges::sort(chooser.result.rejects, {}, &decode::Reject::record);
  return std::move(chooser.result);
}

}  // namespace calve::ingest
