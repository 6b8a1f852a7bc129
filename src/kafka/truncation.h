#pragma once

#include "kafka/cluster.h"

namespace calve::kafka {

// Asks the brokers whether their logs still lead up to these positions, which must lie within them. For each
// that was truncated instead, the offset where it parts from what was read. One without an epoch passes.
Result<std::map<Partition, int64_t>> find_cuts(Cluster& cluster, Positions positions, Clock& clock);

}  // namespace calve::kafka
