#pragma once

#include "upsert/changes.h"
#include "upsert/row_notes.h"

namespace calve::upsert {

// Whether a change comes too late for the row or tombstone that has its key. Where nothing says so, the one
// that is read last wins.
bool is_stale(const Note& change, const Note& stored, Mode mode, Purpose purpose);

// Whether only Kafka's offsets order the two, and its timestamps say otherwise.
bool is_order_in_doubt(const Note& change, const Note& stored, Mode mode);

}  // namespace calve::upsert
