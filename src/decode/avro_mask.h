#pragma once

#include "avro/schema.h"
#include "decode/mask.h"

namespace calve::decode {

// As mask_json().
bool mask_avro(const avro::Type& type, std::string_view bytes, const MaskPlace& place, Masking& masking,
               std::string& out);

}  // namespace calve::decode
