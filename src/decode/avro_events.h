#pragma once

#include "avro/schema.h"
#include "decode/change_event.h"

namespace calve::decode {

// The record under an envelope's `after`. Null if there is none.
const avro::Type* avro_row_type(const avro::Type& envelope);
// `envelope` must outlive the result.
std::unique_ptr<EventReader> read_avro_events(const avro::Type& envelope);

}  // namespace calve::decode
