#pragma once

#include <list>
#include <stop_token>

#include "base/clock.h"
#include "sql/connection.h"

namespace calve::sql {

// No limit holds until this has succeeded.
Result<> start_watchdog();

// While it lives, whatever the connection runs after `limit`, or after a stop, is interrupted.
class TimeLimit {
 public:
  TimeLimit(const Connection& connection, Duration limit, std::stop_token stop = {});
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;
  ~TimeLimit();

  struct Watch {
    duckdb_connection connection;
    Duration deadline;
    std::stop_token stop;
  };

 private:
  std::list<Watch>::iterator watch_;
};

}  // namespace calve::sql
