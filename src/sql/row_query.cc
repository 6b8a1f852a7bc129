#include "sql/row_query.h"

#include <arrow/api.h>

#include <numeric>

#include "base/text.h"
#include "sql/absent_columns.h"
#include "sql/passed_columns.h"
#include "sql/result_rows.h"
#include "sql/row_trace.h"
#include "sql/watchdog.h"
#include "table/arrow_result.h"
#include "table/columns.h"
#include "table/witness.h"

namespace calve::sql {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;

constexpr Duration row_time_limit = 30s;
constexpr size_t output_bytes_max = 32_MiB;

std::vector<int64_t> numbers_below(int64_t count) {
  std::vector<int64_t> numbers(count);
  std::ranges::iota(numbers, 0);
  return numbers;
}

void point_at_copies(Tree& query, const Copies& copies) {
  const std::set<std::string> local = local_names(query);
  walk(query, [&](Tree& node) {
    const auto table = has(node, "type", "BASE_TABLE") ? table_of(node, local) : std::nullopt;
    for (const auto& [name, copy] : copies) {
      if (!table || !is_same_name(*table, name)) continue;
      if (has(node, "alias", "")) node["alias"] = table->name;
      node["schema_name"] = "";
      node["table_name"] = copy->name();
    }
    return true;
  });
}

// Joins and unions give their rows in any order.
Result<> put_in_order(const table::Batches& parts, RowQuery::Output& output) {
  Batch rows =
      parts.size() == 1 ? parts[0] : CALVE_TRY(table::from_arrow(arrow::ConcatenateRecordBatches(parts)));
  const auto origins_in = [](const arrow::RecordBatch& batch) {
    const auto& column = static_cast<const arrow::Int64Array&>(*batch.columns().back());
    return std::vector<int64_t>(column.raw_values(), column.raw_values() + column.length());
  };
  output.origins = origins_in(*rows);
  if (!std::ranges::is_sorted(output.origins)) {
    std::vector<int64_t> order = numbers_below(rows->num_rows());
    std::ranges::stable_sort(order, {}, [&](int64_t row) { return output.origins[row]; });
    rows = CALVE_TRY(table::take_rows(*rows, order));
    output.origins = origins_in(*rows);
  }
  output.rows = table::without_labels(*rows);
  return {};
}

}  // namespace

// A connection on which `records` is whichever batch it was last given.
class RowQuery::Session {
 public:
  Session(Connection opened, Feeds& feeds, const std::vector<iceberg::Field>& fields)
      : feed_(feeds, fields,
              [this](bool is_first) -> Result<Batch> { return is_first ? records_ : nullptr; }),
        connection(std::move(opened)) {}

  Result<> define_records() {
    return connection.execute("create temp view records as from " + feed_.relation());
  }

  Result<Batch> run(Batch records) {
    records_ = std::move(records);
    Result<Batch> rows = ResultRows::start(query).and_then([](ResultRows result) -> Result<Batch> {
      Batch all = CALVE_TRY(result.next(output_bytes_max));
      if (result.has_ended()) return all;
      return fail(ErrorKind::invalid, "it gives more than {} of rows", format_bytes(output_bytes_max));
    });
    records_ = nullptr;
    return rows;
  }

 private:
  Batch records_;
  Feeds::Feed feed_;

 public:
  Connection connection;
  Prepared query;
};

RowQuery::RowQuery() = default;
RowQuery::~RowQuery() = default;

Result<std::shared_ptr<const RowQuery>> RowQuery::bind(std::shared_ptr<Sandbox> sandbox, const RowSql& sql,
                                                       std::vector<iceberg::Field> input, Copies copies,
                                                       const std::set<std::string>& unwanted) {
  auto bound = std::make_shared<RowQuery>();
  bound->sandbox_ = std::move(sandbox);
  bound->copies_ = std::move(copies);
  bound->input_ = std::move(input);
  bound->input_.push_back({.name = std::string(origin_column), .type = {iceberg::TypeId::int64}});
  std::unique_ptr<Session> session = CALVE_TRY(bound->take_session());

  Tree query = sql.query;
  point_at_copies(query, bound->copies_);
  std::set<std::string> known;
  const auto note = [&](const iceberg::Field& field, const std::string&, const iceberg::Field*) {
    known.insert(fold_case(field.name));
  };
  iceberg::for_each_field(bound->input_, note);
  for (const auto& copy : bound->copies_ | std::views::values) iceberg::for_each_field(copy->fields(), note);
  Result<LenientQuery> lenient = bind_leniently(session->connection, std::move(query), known);
  if (!lenient && lenient.error().message.contains("must appear in the GROUP BY")) {
    lenient = fail(ErrorKind::invalid,
                   "this SQL sees each record on its own, and it aggregates; use a model for that");
  }
  LenientQuery found = CALVE_TRY(sql.source.here(std::move(lenient)));
  bound->absent_ = std::move(found.absent);

  const Prepared whole = CALVE_TRY(session->connection.prepare(found.sql));
  std::vector<std::string> selected;
  for (iceberg::Field& field : CALVE_TRY(sql.source.here(describe(whole)))) {
    if (unwanted.contains(field.name) || field.name.starts_with(origin_column)) continue;
    if (!bound->passed_.emplace_back(find_passed_column(sql.query, bound->input_, field)))
      selected.push_back(quote_name(field.name));
    bound->fields_.push_back(std::move(field));
  }
  selected.push_back(quote_name(origin_column));
  bound->sql_ = fmt::format("select {} from ({})", fmt::join(selected, ", "), found.sql);
  session->query = CALVE_TRY(sql.source.here(session->connection.prepare(bound->sql_)));
  bound->idle_.push_back(std::move(session));
  return bound;
}

Result<std::unique_ptr<RowQuery::Session>> RowQuery::take_session() const {
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    std::unique_ptr<Session> session = std::move(idle_.back());
    idle_.pop_back();
    return session;
  }
  auto session = std::make_unique<Session>(CALVE_TRY(sandbox_->connect()), sandbox_->feeds(), input_);
  CALVE_TRY(session->define_records());
  if (!sql_.empty()) session->query = CALVE_TRY(session->connection.prepare(sql_));
  return session;
}

Result<> RowQuery::add_passed_columns(const arrow::RecordBatch& records, Output& output) const {
  std::vector<int> indexes;
  for (const std::optional<int> index : passed_) {
    if (index) indexes.push_back(*index);
  }
  if (indexes.empty()) return {};
  const Batch passed = CALVE_TRY(
      table::select_rows(CALVE_TRY(table::from_arrow(records.SelectColumns(indexes))), output.origins));
  arrow::FieldVector names;
  arrow::ArrayDataVector columns;
  int next_passed = 0;
  int next_computed = 0;
  for (const auto& [field, index] : std::views::zip(fields_, passed_)) {
    columns.push_back(index ? passed->column_data(next_passed++) : output.rows->column_data(next_computed++));
    names.push_back(arrow::field(field.name, columns.back()->type));
  }
  output.rows =
      arrow::RecordBatch::Make(arrow::schema(std::move(names)), passed->num_rows(), std::move(columns));
  return {};
}

Result<RowQuery::Output> RowQuery::run(const arrow::RecordBatch& records) const {
  std::unique_ptr<Session> session = CALVE_TRY(take_session());
  const Batch numbered = table::with_labels(records, numbers_below(records.num_rows()));
  Output output;
  table::Batches parts;
  // After a failure it tries half as many records, until the one that fails is alone.
  int64_t stride = records.num_rows();
  for (size_t bytes = 0; output.consumed < records.num_rows() && bytes < output_bytes_max;) {
    const TimeLimit limit(session->connection, row_time_limit);
    const int64_t count = std::min(stride, records.num_rows() - output.consumed);
    Result<Batch> rows =
        session->run(count == records.num_rows() ? numbered : numbered->Slice(output.consumed, count));
    // Memory is shared, so running out of it is no one record's fault.
    const bool is_late = !rows && rows.error().message == time_limit_message;
    if (!rows && rows.error().kind != ErrorKind::invalid && !is_late) return std::unexpected(rows.error());
    if (rows) {
      bytes += table::memory_bytes_of(**rows);
      parts.push_back(*std::move(rows));
    } else if (count == 1) {
      output.failures[output.consumed] = one_line(rows.error().message);
    } else {
      stride = std::max<int64_t>(count / (is_late ? 16 : 2), 1);
      continue;
    }
    output.consumed += count;
    if (!output.failures.contains(output.consumed - 1)) stride = 2 * count;
  }
  if (parts.empty()) parts.push_back(CALVE_TRY(empty_result(session->query)));
  CALVE_TRY(put_in_order(parts, output));
  CALVE_TRY(add_passed_columns(records, output));
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(session));
  return output;
}

}  // namespace calve::sql
