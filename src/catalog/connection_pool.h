#pragma once

#include <mutex>
#include <semaphore>

#include "catalog/sql_connection.h"

namespace calve::catalog {

// Gives each thread a connection of its own, so that one waiting for a lock holds up no other. Thread-safe.
class ConnectionPool {
 public:
  ConnectionPool(Connect connect, ptrdiff_t size) : connect_(std::move(connect)), free_(size) {}

  // A transaction that `work` leaves open is rolled back.
  template <typename Work>
  std::invoke_result_t<Work, SqlConnection&> with_connection(const Work& work) {
    std::unique_ptr<SqlConnection> connection = CALVE_TRY(take());
    auto outcome = work(*connection);
    give_back(std::move(connection));
    return outcome;
  }

 private:
  Result<std::unique_ptr<SqlConnection>> take();
  void give_back(std::unique_ptr<SqlConnection> connection);

  Connect connect_;
  std::counting_semaphore<> free_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<SqlConnection>> idle_;
};

}  // namespace calve::catalog
