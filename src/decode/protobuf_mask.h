#pragma once

#include "decode/mask.h"
#include "protobuf/schema.h"

namespace calve::decode {

// As mask_json().
bool mask_protobuf(const protobuf::Message& message, std::string_view bytes, const MaskPlace& place,
                   Masking& masking, std::string& out);

}  // namespace calve::decode
