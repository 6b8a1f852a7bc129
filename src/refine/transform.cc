#include "refine/transform.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>

#include "base/ranges.h"
#include "base/text.h"
#include "decode/source_field.h"
#include "decode/source_position.h"
#include "table/arrow_result.h"
#include "table/arrow_schema.h"
#include "table/columns.h"
#include "table/conform.h"
#include "upsert/row_keys.h"

namespace calve::refine {
namespace {

using decode::RejectCode;
using iceberg::Field;
using Batch = std::shared_ptr<arrow::RecordBatch>;

constexpr int64_t no_row = -1;

std::set<std::string> keying_columns(const upsert::Options& keying) {
  std::vector<std::string> names = keying.key;
  add_all(names, keying.order_by);
  if (keying.delete_when) names.push_back(keying.delete_when->column);
  std::set<std::string> columns;
  for (const std::string& name : names) columns.insert({fold_case(name), fold_case(split(name, '.')[0])});
  return columns;
}

// Those, and the columns beside them that have some of their values. A table that has had a time without its
// nanoseconds goes on so, or new records would miss its rows.
std::set<std::string> carried_columns(const upsert::Options& keying, const std::vector<Field>& target) {
  const auto has = [&](const std::string& name) {
    return std::ranges::contains(target, name, [](const Field& field) { return fold_case(field.name); });
  };
  std::set<std::string> columns = keying_columns(keying);
  for (const std::string& name : keying_columns(keying)) {
    if (std::string nanos = name + std::string(decode::remainder_suffix); has(nanos) || !has(name))
      columns.insert(std::move(nanos));
    for (const char* suffix : upsert::sibling_suffixes) columns.insert(name + suffix);
  }
  return columns;
}

// A row of nulls for each no_row.
Result<Batch> spread(Batch rows, const std::vector<int64_t>& indexes) {
  if (!std::ranges::contains(indexes, no_row)) return table::select_rows(std::move(rows), indexes);
  arrow::Int64Builder builder;
  for (const int64_t index : indexes)
    CALVE_TRY(table::from_arrow(index == no_row ? builder.AppendNull() : builder.Append(index)));
  const auto with_nulls = CALVE_TRY(table::from_arrow(builder.Finish()));
  arrow::ArrayVector columns = rows->columns();
  for (auto& column : columns)
    column = CALVE_TRY(table::from_arrow(arrow::compute::Take(*column, *with_nulls)));
  return arrow::RecordBatch::Make(rows->schema(), std::ssize(indexes), std::move(columns));
}

}  // namespace

Transform::Transform(const Setting& setting)
    : sql_(setting.options.transform),
      keying_(setting.keying),
      placeholders_(keying_.unavailable_value),
      target_(setting.target),
      strays_(find_strays(*sql_, setting.source, setting.notes)) {
  const std::set<std::string> keyed = carried_columns(keying_, target_);
  for (const auto [index, field] : std::views::enumerate(setting.source)) {
    if (shape::is_added_column(field) || keyed.contains(fold_case(field.name))) {
      carried_.push_back(field);
      carried_indexes_.push_back(static_cast<int>(index));
    } else if (keying_.mode == upsert::Mode::debezium && sql_->mentions(field.name) &&
               upsert::Placeholders::suits(*table::to_arrow(field.type))) {
      may_lack_values_.push_back(static_cast<int>(index));
    }
  }
}

Result<Transform> Transform::bind(const Setting& setting) {
  Transform transform(setting);
  const sql::RowSql& sql = *transform.sql_;
  std::set<std::string> added(shape::added_columns.begin(), shape::added_columns.end());
  add_all(added,
          setting.source | std::views::filter(shape::is_added_column) | std::views::transform(&Field::name));
  for (const std::string& name : added) {
    if (!sql::contains(sql.query,
                       [&](const sql::Tree& node) { return fold_case(node.value("alias", "")) == name; }))
      continue;
    return sql.source.here<Transform>(
        fail(ErrorKind::invalid, "Calve fills the column '{}' itself; choose another name", name));
  }
  transform.query_ =
      CALVE_TRY(sql::RowQuery::bind(setting.options.sandbox, sql, setting.source, setting.copies, added));
  CALVE_TRY(sql.source.here(sql::check_names(sql.query, transform.query_->fields())));
  for (const Field& field : transform.query_->fields()) {
    const std::string name = fold_case(field.name);
    const auto is_its_time = [&](const std::string& key) {
      return fold_case(key).append(decode::remainder_suffix) == name;
    };
    if (std::ranges::any_of(setting.keying.key, is_its_time) && !transform.is_carried(name) &&
        !transform.absent().contains(name)) {
      return sql.source.here<Transform>(fail(ErrorKind::invalid,
                                             "the table's keys lack the nanoseconds in '{}', so records "
                                             "would miss their rows; leave it out, or use `calve rebuild`",
                                             name));
    }
    if (!keying_columns(setting.keying).contains(name) || transform.is_carried(name) ||
        transform.absent().contains(name))
      continue;
    return sql.source.here<Transform>(fail(
        ErrorKind::invalid,
        "'{}' identifies or orders the rows, so it must be a field of the records, and not computed", name));
  }
  return transform;
}

bool Transform::is_carried(const std::string& name) const {
  return std::ranges::contains(carried_, fold_case(name),
                               [](const Field& field) { return fold_case(field.name); });
}

Result<> Transform::reject_unseen_values(RecordRows& rows) const {
  if (strays_.empty() && may_lack_values_.empty()) return {};
  std::vector<decode::Reject> rejects;
  const std::vector<int64_t> stored = rows.stored_rows();
  for (const Stray& stray : strays_) {
    for (const int64_t row : stored) {
      const std::optional<std::string> field = stray.field_in(*rows.rows, row);
      if (!field) continue;
      rejects.push_back(
          {rows.records[row], RejectCode::type_mismatch,
           fmt::format("its '{}' is of another type than in earlier records, or spelt otherwise, so the "
                       "transform would "
                       "see null. Declare a type for both under 'columns', or have the SQL read {} too",
                       *field, shape::full_name(stray.path))});
    }
  }
  for (const int column : may_lack_values_) {
    for (const int64_t row : stored) {
      const bool may_lack =
          decode::SourcePosition::parse(rows.positions[row]).op == 'u' || rows.kinds[row].changes_key;
      if (!may_lack || !placeholders_.is_at(*rows.rows->columns()[column], row)) continue;
      rejects.push_back(
          {rows.records[row], RejectCode::unavailable_value,
           fmt::format("the change leaves out the large value of '{}', which the transform reads. With "
                       "REPLICA IDENTITY FULL no update leaves one out",
                       rows.rows->column_name(column))});
    }
  }
  return rows.reject(std::move(rejects));
}

// The origins of the result are indexes into the rows.
Result<sql::RowQuery::Output> Transform::compute(RecordRows& rows) const {
  const std::vector<int64_t> stored = rows.stored_rows();
  sql::RowQuery::Output output = CALVE_TRY(query_->run(*CALVE_TRY(table::select_rows(rows.rows, stored))));
  if (output.consumed < std::ssize(stored)) CALVE_TRY(rows.end_at(rows.records[stored[output.consumed]]));
  for (int64_t& origin : output.origins) origin = stored[origin];
  for (auto& [row, message] : std::exchange(output.failures, {}))
    output.failures[stored[row]] = std::move(message);
  for (size_t at = 1; keying_.has_index() && at < output.origins.size(); ++at) {
    if (output.origins[at] == output.origins[at - 1]) {
      output.failures[output.origins[at]] =
          "it gives several rows, and a table with a key takes one for each record";
    }
  }
  return output;
}

// While the records lack a field that the SQL names, the types that follow from it are only a guess.
std::vector<Field> Transform::needed_columns(const arrow::RecordBatch& computed) const {
  std::vector<Field> fields =
      absent().empty() ? query_->fields() : table::fields_with_values(query_->fields(), computed);
  for (const Field& carried : table::without_ids(carried_)) {
    const auto selected = std::ranges::find(fields, fold_case(carried.name),
                                            [](const Field& of) { return fold_case(of.name); });
    Field& field = selected != fields.end() ? (*selected = carried) : fields.emplace_back(carried);
    field.required = false;
  }
  return fields;
}

Result<std::optional<std::vector<Field>>> Transform::apply(RecordRows& rows) const {
  CALVE_TRY(reject_unseen_values(rows));
  sql::RowQuery::Output output = CALVE_TRY(compute(rows));
  std::vector<Field> needed = needed_columns(*output.rows);
  // An adopted table may go without some of Calve's own columns.
  std::vector<Field> binding = needed;
  if (!std::ranges::contains(target_, shape::kafka_column, &Field::name))
    std::erase_if(binding, shape::is_added_column);
  Result<std::vector<Field>> widened = table::widen(target_, binding);
  if (!widened) {
    return fail(ErrorKind::invalid, "{}: {}; cast it, or change the table with `calve rebuild`",
                sql_->source.place(), widened.error().message);
  }
  if (*widened != target_) return needed;
  CALVE_TRY(sql_->source.here(assemble(std::move(output), rows)));
  return std::nullopt;
}

Result<> Transform::assemble(sql::RowQuery::Output output, RecordRows& rows) const {
  // For each row to be: the row that it comes from, and the row that was computed for it.
  std::vector<int64_t> from_source;
  std::vector<int64_t> from_output;
  from_source.reserve(output.origins.size());
  from_output.reserve(output.origins.size());
  size_t next = 0;
  for (int64_t row = 0; row < std::ssize(rows.records); ++row) {
    const size_t first = next;
    for (; next < output.origins.size() && output.origins[next] == row; ++next) {
      from_source.push_back(row);
      from_output.push_back(static_cast<int64_t>(next));
    }
    if (next > first) continue;
    if (!keying_.is_mirror() && !output.failures.contains(row)) rows.filtered.push_back(rows.records[row]);
    if (!keying_.is_mirror()) continue;
    // A row that the SQL no longer lets through must leave a mirror.
    if (decode::Operation& operation = rows.kinds[row].operation; operation == decode::Operation::upsert)
      operation = decode::Operation::erase;
    from_source.push_back(row);
    from_output.push_back(no_row);
  }
  std::ranges::sort(rows.filtered);  // It may have had some already.
  std::vector<decode::Reject> rejects;
  rejects.reserve(output.failures.size());
  for (auto& [row, message] : output.failures)
    rejects.push_back({rows.records[row], RejectCode::transform_failed, std::move(message)});

  const Batch of_source = CALVE_TRY(table::from_arrow(rows.rows->SelectColumns(carried_indexes_)));
  const Batch carried = CALVE_TRY(table::select_rows(of_source, from_source));
  arrow::ArrayDataVector columns;
  for (const Field& field : target_) {
    const auto column_of = [&](const Batch& batch) { return table::conform(*batch, {&field, 1}); };
    const auto is_named = [&](const Field& other) { return fold_case(other.name) == fold_case(field.name); };
    const bool is_own = is_carried(field.name);
    const Batch column =
        CALVE_TRY(is_own ? column_of(carried) : spread(CALVE_TRY(column_of(output.rows)), from_output));
    columns.push_back(column->column_data(0));
    if (!is_own || std::ranges::none_of(query_->fields(), is_named)) continue;
    const auto given = table::select_rows(of_source, output.origins).and_then(column_of);
    if (const auto computed = column_of(output.rows);
        !computed || !given || !(*computed)->Equals(**given, false, arrow::EqualOptions().nans_equal(true))) {
      return fail(
          ErrorKind::invalid,
          "the column '{}' identifies or orders the rows, so it must stay as the records have it; give what "
          "is computed another name",
          field.name);
    }
  }
  rows.rows = arrow::RecordBatch::Make(table::to_arrow(target_), std::ssize(from_source), std::move(columns));
  rows.keep_notes(from_source);
  return rows.reject(std::move(rejects));
}

}  // namespace calve::refine
