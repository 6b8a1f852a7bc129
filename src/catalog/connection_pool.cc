#include "catalog/connection_pool.h"

#include "base/clock.h"

namespace calve::catalog {
namespace {

constexpr Duration connection_patience = 10s;

}  // namespace

Result<std::unique_ptr<SqlConnection>> ConnectionPool::take() {
  if (!free_.try_acquire_for(connection_patience)) {
    return fail(ErrorKind::unavailable,
                "every connection to the catalog's database is waiting for an answer");
  }
  {
    const std::scoped_lock lock(mutex_);
    for (; !idle_.empty(); idle_.pop_back()) {
      if (!idle_.back()->is_alive()) continue;
      std::unique_ptr<SqlConnection> connection = std::move(idle_.back());
      idle_.pop_back();
      return connection;
    }
  }
  Result<std::unique_ptr<SqlConnection>> connection = connect_();
  if (!connection) free_.release();
  return connection;
}

void ConnectionPool::give_back(std::unique_ptr<SqlConnection> connection) {
  if (connection->is_alive() && (!connection->is_in_transaction() || connection->run("ROLLBACK"))) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(connection));
  }
  free_.release();
}

}  // namespace calve::catalog
