#include "operations/sieve.h"

#include <arrow/api.h>

#include "base/text.h"
#include "decode/source_field.h"
#include "ingest/added_columns.h"
#include "ingest/dead_letters.h"
#include "operations/kafka_columns.h"
#include "table/arrow_result.h"
#include "table/arrow_schema.h"
#include "table/conform.h"

namespace calve::operations {
namespace {

Result<std::vector<bool>> rows_that_meet(const sql::RowQuery& query, const arrow::RecordBatch& rows) {
  std::vector<bool> found(rows.num_rows());
  for (int64_t first = 0; first < rows.num_rows();) {
    const sql::RowQuery::Output output = CALVE_TRY(query.run(*rows.Slice(first)));
    if (!output.failures.empty())
      return fail(ErrorKind::invalid, "the condition fails on a row: {}", output.failures.begin()->second);
    for (const int64_t origin : output.origins) found[first + origin] = true;
    first += output.consumed;
  }
  return found;
}

std::vector<bool> letters_that_have(const Mentions& mentions, const arrow::RecordBatch& letters) {
  KafkaColumns columns(letters);
  const auto values = letters.GetColumnByName("value");
  const auto errors = letters.GetColumnByName("error");
  std::vector<bool> found(letters.num_rows());
  for (int64_t row = 0; row < letters.num_rows(); ++row) {
    const kafka::Record record = columns.record(row);
    std::vector parts{record.key, bytes_or_null(*values, row), bytes_or_null(*errors, row)};
    for (const kafka::Header& header : record.headers) parts.push_back(header.value);
    found[row] = mentions.are_in(parts);
  }
  return found;
}

}  // namespace

Result<Condition> Condition::parse(const std::string& text, std::shared_ptr<sql::Sandbox> sandbox) {
  if (trim(text).empty())
    return fail(ErrorKind::invalid, "the condition is empty; write one like email = 'a@example.com'");
  sql::Connection connection = CALVE_TRY(sandbox->connect());
  sql::RowSql query = CALVE_TRY(sql::RowSql::parse(
      connection, {fmt::format("select true as hit from records where ({}\n)", text), "--where"}));
  if (!query.tables.empty()) {
    return fail(ErrorKind::invalid,
                "the condition reads {}, which would keep the values; list them, as in id in (1, 2)",
                query.tables[0]);
  }
  const sql::Tree tree = CALVE_TRY(sql::parse_expression(connection, fmt::format("({}\n)", text)));
  return Condition{std::move(sandbox), std::move(query), Mentions::of(tree)};
}

Result<Sieve> Sieve::of(const ErasureScope& scope, const ErasureScope::Target& target,
                        const Condition& condition, const ingest::Erased& erased,
                        const std::set<ingest::KeyNames>& more) {
  const bool has_letters = target.test == ErasureScope::Target::Test::text;
  const bool has_columns = target.test == ErasureScope::Target::Test::condition;
  const iceberg::Schema schema{.fields = CALVE_TRY(scope.columns_of(target))};
  std::set<std::string> names{std::string(shape::kafka_column), std::string(shape::key_column)};
  for (const std::string& name : more | std::views::join)
    names.insert({name, split(name, '.')[0], name + std::string(decode::remainder_suffix)});
  Sieve sieve;
  sieve.erased_ = &erased;
  sieve.owner_ = ingest::key_owner(target.table);
  for (const auto [field, stored] : std::views::zip(schema.fields, target.table.metadata->schema().fields)) {
    const bool is_asked_about = condition.query.may_read_any_column || condition.query.mentions(field.name);
    if (names.contains(fold_case(field.name)) || has_letters || (has_columns && is_asked_about)) {
      sieve.fields_.push_back(field);
      sieve.stored_fields_.push_back(stored);
    }
    sieve.knows_origins_ |= ingest::has_shape_of(field, ingest::kafka_field());
  }
  if (has_letters) {
    CALVE_TRY(ingest::check_is_dead_letter_table(target.table));
    if (condition.mentions) sieve.mentions_ = &*condition.mentions;
  }
  if (!has_columns) return sieve;

  sieve.query_ = CALVE_TRY(sql::RowQuery::bind(condition.sandbox, condition.query, sieve.fields_, {}));
  const std::optional<std::string> absent = sieve.absent_column();
  if (!target.is_named || !absent) return sieve;
  return fail(ErrorKind::invalid, "it has no column '{}'; did you mean '{}'?", printable(excerpt(*absent)),
              printable(schema.nearest_name(*absent)));
}

Result<std::shared_ptr<arrow::RecordBatch>> Sieve::select(const arrow::RecordBatch& stored) const {
  auto rows = CALVE_TRY(table::conform(stored, stored_fields_));
  if (fields_ == stored_fields_) return rows;
  arrow::ArrayVector columns;
  for (const auto [column, field] : std::views::zip(rows->columns(), fields_))
    columns.push_back(CALVE_TRY(table::from_arrow(column->View(table::to_arrow(field.type)))));
  return arrow::RecordBatch::Make(table::to_arrow(fields_), rows->num_rows(), std::move(columns));
}

std::optional<std::string> Sieve::absent_column() const {
  if (!query_ || query_->absent().empty()) return std::nullopt;
  return *query_->absent().begin();
}

Result<std::vector<bool>> Sieve::find_requested(const arrow::RecordBatch& rows) const {
  if (query_) return rows_that_meet(*query_, rows);
  return mentions_ != nullptr ? letters_that_have(*mentions_, rows) : std::vector<bool>(rows.num_rows());
}

Result<std::vector<bool>> Sieve::find_all(const arrow::RecordBatch& rows) const {
  std::vector<bool> found = CALVE_TRY(find_requested(rows));
  if (!knows_origins_ || erased_->is_empty()) return found;
  KafkaColumns columns(rows);
  const std::vector<bool> is_erased = CALVE_TRY(erased_->find_rows(owner_, fields_, rows, [&](int64_t row) {
    return std::pair(columns.partition(row), columns.record(row));
  }));
  std::ranges::transform(found, is_erased, found.begin(), std::logical_or());
  return found;
}

Result<> Sieve::scan(const catalog::Table& table, const Visitor& visit) const {
  const table::Version version = table::Version::current(table);
  table::ScanReader reader(version, stored_fields_);
  for (const table::FileTask& task : CALVE_TRY(table::plan_scan(version)).tasks) {
    const roaring::Roaring64Map live = CALVE_TRY(reader.live_positions(task));
    const table::FileTask whole{task.file, task.data_sequence_number};
    table::TaskRows rows = CALVE_TRY(reader.open(whole));
    while (const auto read = CALVE_TRY(rows.next())) {
      std::vector<bool> is_live;
      is_live.reserve(read->positions.size());
      for (const int64_t position : read->positions)
        is_live.push_back(live.contains(static_cast<uint64_t>(position)));
      CALVE_TRY(visit(*CALVE_TRY(select(*read->batch)), is_live));
    }
  }
  return {};
}

}  // namespace calve::operations
