#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/units.h"
#include "kafka/cluster.h"

namespace calve::kafka {

struct ClientOptions {
  std::string brokers;
  std::string group = "calve";
  std::map<std::string, std::string> properties;  // For librdkafka.
  size_t prefetch_bytes_max = 32_MiB;             // For each fetcher.
  bool gathers_records = false;  // Brokers may hold records back for a moment, to send more at once.
};

// Refuses a property that librdkafka does not know, a bad value, and a change to a setting that
// exactly-once depends on.
Result<> check_property(const std::string& name, const std::string& value);

// A cluster reached through librdkafka. It connects on first use.
Result<std::shared_ptr<Cluster>> connect(const ClientOptions& options);

}  // namespace calve::kafka
