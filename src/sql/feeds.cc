#include "sql/feeds.h"

#include "sql/vectors.h"

namespace calve::sql {
namespace {

constexpr const char* feed_function = "calve_rows";
// So that the rows count as few beside a table that they are joined to.
constexpr idx_t rows_expected = 2048;

}  // namespace

struct Feeds::Cursor {
  Result<> fill(Feed& feed, duckdb_data_chunk chunk) {
    while (!batch || row == batch->num_rows()) {
      batch = CALVE_TRY(feed.supply_(std::exchange(is_first, false)));
      row = 0;
      if (!batch) return {};
    }
    const int64_t length = std::min(batch->num_rows() - row, static_cast<int64_t>(duckdb_vector_size()));
    for (idx_t position = 0; position < columns.size(); ++position) {
      const iceberg::Type& type = feed.fields_.at(columns[position]).type;
      CALVE_TRY(fill_vector(duckdb_data_chunk_get_vector(chunk, position), type, type,
                            *batch->column(static_cast<int>(columns[position]))->Slice(row, length)));
    }
    row += length;
    duckdb_data_chunk_set_size(chunk, length);
    return {};
  }

  std::vector<idx_t> columns;
  std::shared_ptr<arrow::RecordBatch> batch;
  int64_t row = 0;
  bool is_first = true;
};

Feeds::Feed::Feed(Feeds& owner, std::vector<iceberg::Field> fields, Supply supply)
    : owner_(owner), id_(0), fields_(std::move(fields)), supply_(std::move(supply)) {
  const std::scoped_lock lock(owner_.mutex_);
  id_ = ++owner_.last_id_;
  owner_.feeds_[id_] = this;
}

Feeds::Feed::~Feed() {
  const std::scoped_lock lock(owner_.mutex_);
  owner_.feeds_.erase(id_);
}

std::string Feeds::Feed::relation() const { return fmt::format("{}({})", feed_function, id_); }

Result<> Feeds::install(Connection& connection) {
  const Owned<duckdb_table_function, duckdb_destroy_table_function> function(duckdb_create_table_function());
  duckdb_table_function_set_name(function.get(), feed_function);
  duckdb_table_function_add_parameter(function.get(), to_duckdb({.id = iceberg::TypeId::int64}).get());
  duckdb_table_function_set_extra_info(function.get(), this, nullptr);
  duckdb_table_function_set_bind(function.get(), bind);
  duckdb_table_function_set_init(function.get(), start);
  duckdb_table_function_set_function(function.get(), read);
  duckdb_table_function_supports_projection_pushdown(function.get(), true);
  if (duckdb_register_table_function(connection.get(), function.get()) != DuckDBSuccess)
    return fail(ErrorKind::unavailable, "cannot register {} with DuckDB", feed_function);
  return {};
}

void Feeds::bind(duckdb_bind_info info) {
  auto& self = *static_cast<Feeds*>(duckdb_bind_get_extra_info(info));
  const DuckValue argument(duckdb_bind_get_parameter(info, 0));
  const std::scoped_lock lock(self.mutex_);
  const auto found =
      self.feeds_.find(duckdb_is_null_value(argument.get()) ? 0 : duckdb_get_int64(argument.get()));
  if (found == self.feeds_.end()) return duckdb_bind_set_error(info, "name the table instead");
  add_result_columns(info, found->second->fields_);
  duckdb_bind_set_cardinality(info, rows_expected, false);
  duckdb_bind_set_bind_data(info, found->second, nullptr);
}

void Feeds::start(duckdb_init_info info) {
  auto* cursor = new Cursor;
  for (idx_t position = 0; position < duckdb_init_get_column_count(info); ++position)
    cursor->columns.push_back(duckdb_init_get_column_index(info, position));
  duckdb_init_set_init_data(info, cursor, [](void* spent) { delete static_cast<Cursor*>(spent); });
}

void Feeds::read(duckdb_function_info info, duckdb_data_chunk chunk) {
  auto& feed = *static_cast<Feed*>(duckdb_function_get_bind_data(info));
  feed.status_ = static_cast<Cursor*>(duckdb_function_get_init_data(info))->fill(feed, chunk);
  if (!feed.status_) duckdb_function_set_error(info, feed.status_.error().message.c_str());
}

}  // namespace calve::sql
