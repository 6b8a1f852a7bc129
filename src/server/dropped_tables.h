#pragma once

#include "server/call.h"

namespace calve::server {

// Gives up the tables that were dropped more than `kept_for` ago, and deletes the files of those that were
// dropped with a purge. Any number of workers may do so at once.
Result<> give_up_dropped_tables(const Backend& backend, Duration kept_for);

}  // namespace calve::server
