#include "sql/sandbox.h"

#include "iceberg/schema_json.h"
#include "table/scan_cursor.h"

namespace calve::sql {

TableCopy::~TableCopy() { std::ignore = connection_.execute("drop table if exists " + name_); }

Result<Connection> Sandbox::connect() {
  const std::scoped_lock lock(mutex_);
  if (!database_) {
    auto database =
        CALVE_TRY(Database::open({.memory_bytes_max = memory_bytes_max_, .has_own_threads = false}));
    CALVE_TRY(feeds_.install(database->connection()));
    database_ = std::move(database);
  }
  return Connection::open(database_->instance());
}

Result<std::shared_ptr<const TableCopy>> Sandbox::copy(const table::Version& version,
                                                       const std::vector<iceberg::Field>& fields) {
  const std::string key =
      fmt::format("{} {} {}", version.table.metadata->uuid, version.snapshot ? version.snapshot->id.value : 0,
                  to_json(iceberg::Schema{.fields = fields}));
  const std::scoped_lock lock(copying_);
  std::erase_if(copies_, [](const auto& entry) { return entry.second.expired(); });
  if (auto made = copies_[key].lock()) return made;

  const auto cursor = CALVE_TRY(table::ScanCursor::open(version, fields));
  const Feeds::Feed feed(feeds_, fields, [&](bool) -> Result<std::shared_ptr<arrow::RecordBatch>> {
    return CALVE_TRY(cursor->next()).value_or(table::ScanBatch{}).batch;
  });
  auto made = std::make_shared<TableCopy>(CALVE_TRY(connect()), fmt::format("calve_copy_{}", ++copies_made_),
                                          shared_from_this());
  const Result<> filled =
      made->connection_.execute(fmt::format("create table {} as from {}", made->name(), feed.relation()));
  CALVE_TRY(feed.status());
  CALVE_TRY(filled);
  made->fields_ = fields;
  copies_[key] = made;
  return made;
}

}  // namespace calve::sql
