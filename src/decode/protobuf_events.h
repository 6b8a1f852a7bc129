#pragma once

#include "decode/change_event.h"
#include "protobuf/schema.h"

namespace calve::decode {

// `envelope` must outlive the result.
std::unique_ptr<EventReader> read_protobuf_events(const protobuf::Message& envelope);

}  // namespace calve::decode
