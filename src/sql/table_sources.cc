#include "sql/table_sources.h"

#include <algorithm>
#include <atomic>

#include <arrow/api.h>

#include "base/text.h"
#include "sql/vectors.h"
#include "table/scan_reader.h"

namespace calve::sql {
namespace {

using iceberg::Field;
using iceberg::TypeId;

constexpr const char* hidden_column = "calve: no column";

template <typename T>
void destroy(void* object) {
  delete static_cast<T*>(object);
}

// The field with only those parts of its structs that are needed. Nothing if none is.
std::optional<Field> narrow(const Field& field, const std::set<iceberg::FieldId>& needed) {
  if (needed.contains(field.id)) return field;
  Field narrowed{
      .id = field.id, .name = field.name, .type = {.id = TypeId::structure}, .required = field.required};
  for (const Field& child : field.type.fields) {
    if (auto part = narrow(child, needed)) narrowed.type.fields.push_back(*std::move(part));
  }
  if (narrowed.type.fields.empty()) return std::nullopt;
  return narrowed;
}

// An estimate, for choosing the order of joins.
idx_t row_count_of(const table::Version& version) {
  if (version.snapshot == nullptr) return 0;
  const auto total = version.snapshot->summary.find("total-records");
  constexpr idx_t guess = 1'000'000;
  return total == version.snapshot->summary.end() ? guess
                                                  : parse_number<idx_t>(total->second).value_or(guess);
}

}  // namespace

// One thread's place in a scan.
struct TableSources::Cursor {
  std::optional<table::TaskRows> file;
  std::shared_ptr<arrow::RecordBatch> batch;
  int64_t row = 0;
};

// One pass over a source's plan. Threads take its files in turn.
class TableSources::Scan {
 public:
  // `columns` has the field for each of DuckDB's vectors, or null for the hidden one.
  Scan(TableSources& owner, const TableSource& source, std::vector<const Field*> columns)
      : owner_(owner),
        plan_(*source.plan),
        columns_(std::move(columns)),
        fields_(fields_to_read(columns_, source.demand)),
        reader_(source.version, fields_, source.demand.filter) {}

  ~Scan() {
    const std::scoped_lock lock(owner_.mutex_);
    owner_.statistics_.files_read += std::min(next_task_.load(), std::ssize(plan_.tasks));
    owner_.statistics_.files_skipped += plan_.files_skipped;
    owner_.statistics_.bytes_read += reader_.bytes_read();
  }

  // Leaves the chunk empty at the end.
  Result<> fill(Cursor& cursor, duckdb_data_chunk chunk) {
    if (!CALVE_TRY(advance(cursor))) return {};
    const int64_t length =
        std::min(cursor.batch->num_rows() - cursor.row, static_cast<int64_t>(duckdb_vector_size()));
    int read_index = 0;
    for (idx_t index = 0; index < columns_.size(); ++index) {
      duckdb_vector vector = duckdb_data_chunk_get_vector(chunk, index);
      if (columns_[index] == nullptr) {
        fill_with_nulls(vector, {.id = TypeId::boolean}, length);
        continue;
      }
      CALVE_TRY(fill_vector(vector, columns_[index]->type, fields_[read_index].type,
                            *cursor.batch->column(read_index)->Slice(cursor.row, length)));
      ++read_index;
    }
    cursor.row += length;
    duckdb_data_chunk_set_size(chunk, length);
    return {};
  }

 private:
  static std::vector<Field> fields_to_read(std::span<const Field* const> columns, const Demand& demand) {
    std::vector<Field> fields;
    for (const Field* column : columns) {
      if (column != nullptr) {
        fields.push_back(demand.fields ? narrow(*column, *demand.fields).value_or(*column) : *column);
      }
    }
    return fields;
  }

  // Moves on until the cursor has a row. False if there are no more.
  Result<bool> advance(Cursor& cursor) {
    while (!cursor.batch || cursor.row == cursor.batch->num_rows()) {
      if (auto next = cursor.file ? CALVE_TRY(cursor.file->next()) : std::nullopt) {
        cursor.batch = std::move(next->batch);
        cursor.row = 0;
        continue;
      }
      cursor = {};
      const int64_t task = next_task_++;
      if (task >= std::ssize(plan_.tasks)) return false;
      cursor.file = CALVE_TRY(reader_.open(plan_.tasks[task]));
    }
    return true;
  }

  TableSources& owner_;
  const table::ScanPlan& plan_;
  std::vector<const Field*> columns_;
  std::vector<Field> fields_;
  table::ScanReader reader_;
  std::atomic<int64_t> next_task_ = 0;
};

Result<> TableSources::install(Connection& connection) {
  const Owned<duckdb_table_function, duckdb_destroy_table_function> function(duckdb_create_table_function());
  duckdb_table_function_set_name(function.get(), std::string(scan_function).c_str());
  duckdb_table_function_add_parameter(function.get(), to_duckdb({.id = TypeId::int64}).get());
  duckdb_table_function_set_extra_info(function.get(), this, nullptr);
  duckdb_table_function_set_bind(function.get(), bind);
  duckdb_table_function_set_init(function.get(), start_scan);
  duckdb_table_function_set_local_init(function.get(), start_cursor);
  duckdb_table_function_set_function(function.get(), read);
  duckdb_table_function_supports_projection_pushdown(function.get(), true);
  if (duckdb_register_table_function(connection.get(), function.get()) != DuckDBSuccess) {
    return fail(ErrorKind::unavailable, "cannot register {} with DuckDB", scan_function);
  }
  return {};
}

std::string TableSources::add(TableSource source) {
  sources_.push_back(std::move(source));
  return fmt::format("select * exclude ({}) from {}({})", quote_name(hidden_column), scan_function,
                     sources_.size() - 1);
}

void TableSources::forget_demands() {
  for (TableSource& source : sources_) {
    source.demand = {};
    if (!source.has_fixed_plan) source.plan.reset();
  }
}

Result<> define_view(Connection& connection, std::string_view schema, std::string_view name,
                     std::string_view query) {
  return connection.execute(
      fmt::format("create schema if not exists memory.{0}; create or replace view memory.{0}.{1} as {2}",
                  quote_name(schema), quote_name(name), query));
}

void TableSources::bind(duckdb_bind_info info) {
  auto& self = *static_cast<TableSources*>(duckdb_bind_get_extra_info(info));
  const DuckValue argument(duckdb_bind_get_parameter(info, 0));
  const int64_t index = duckdb_is_null_value(argument.get()) ? -1 : duckdb_get_int64(argument.get());
  if (index < 0 || index >= std::ssize(self.sources_)) {
    return duckdb_bind_set_error(info, "name the table instead");
  }
  TableSource& source = self.sources_[index];
  duckdb_bind_add_result_column(info, hidden_column, to_duckdb({.id = TypeId::boolean}).get());
  add_result_columns(info, source.version.schema->fields);
  duckdb_bind_set_cardinality(info, row_count_of(source.version), false);
  duckdb_bind_set_bind_data(info, &source, nullptr);
}

void TableSources::start_scan(duckdb_init_info info) {
  auto& self = *static_cast<TableSources*>(duckdb_init_get_extra_info(info));
  auto& source = *static_cast<TableSource*>(duckdb_init_get_bind_data(info));
  if (const auto planned = self.plan(source); !planned) {
    self.record(planned.error());
    return duckdb_init_set_error(info, planned.error().message.c_str());
  }
  const std::vector<Field>& fields = source.version.schema->fields;
  std::vector<const Field*> columns;
  for (idx_t position = 0; position < duckdb_init_get_column_count(info); ++position) {
    const idx_t index = duckdb_init_get_column_index(info, position) - first_table_column;
    columns.push_back(index < fields.size() ? &fields[index] : nullptr);
  }
  duckdb_init_set_max_threads(info, std::max<idx_t>(source.plan->tasks.size(), 1));
  duckdb_init_set_init_data(info, new Scan(self, source, std::move(columns)), destroy<Scan>);
}

void TableSources::start_cursor(duckdb_init_info info) {
  duckdb_init_set_init_data(info, new Cursor, destroy<Cursor>);
}

void TableSources::read(duckdb_function_info info, duckdb_data_chunk chunk) {
  auto& scan = *static_cast<Scan*>(duckdb_function_get_init_data(info));
  const auto filled = scan.fill(*static_cast<Cursor*>(duckdb_function_get_local_init_data(info)), chunk);
  if (filled) return;
  static_cast<TableSources*>(duckdb_function_get_extra_info(info))->record(filled.error());
  duckdb_function_set_error(info, filled.error().message.c_str());
}

Result<> TableSources::plan(TableSource& source) {
  const std::scoped_lock lock(mutex_);
  if (!source.plan) source.plan = CALVE_TRY(table::plan_scan(source.version, source.demand.filter));
  return {};
}

void TableSources::record(const Error& error) {
  const std::scoped_lock lock(mutex_);
  if (status_) status_ = std::unexpected(error);
}

Result<> TableSources::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

QueryStatistics TableSources::statistics() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

}  // namespace calve::sql
