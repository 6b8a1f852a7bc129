#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <functional>
#include "base/clock.h"
#include "base/random.h"
#include "catalog/catalog.h"
#include "net/http.h"
#include "sql/source.h"

namespace calve::models {

struct TrinoOptions {
  net::BaseUrl server;
  std::string user = "calve";
  std::string password;
  std::string token;
  std::string catalog = "calve";  // What Trino calls the catalog that Calve uses.
  net::Tls tls;
};

struct Options {
  catalog::TableName name;
  sql::Source sql;
  std::string time_zone = "UTC";
  Duration freshness = 10s;
  Duration time_limit = 15min;
  std::shared_ptr<const TrinoOptions> trino;  // Null: it runs in this process.
  std::optional<std::vector<iceberg::PartitionTerm>> partition_by;
  iceberg::Properties properties;
};

// The outside world. All of it is thread-safe, and outlives the work that uses it.
struct Environment {
  catalog::Catalog& catalog;
  Clock& clock;
  Random& random;
  size_t memory_bytes;  // For one refresh, which spills to disk beyond it.
  // Whether an input that does not exist is yet to be made, rather than a mistake.
  std::function<bool(const catalog::TableName&)> will_exist = [](const auto&) { return false; };
  std::stop_token stop{};
  bool bars_rollback = false;  // For an erasure: the model cannot be taken back to before the refresh.
};

}  // namespace calve::models
