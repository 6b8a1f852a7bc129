#pragma once

#include <memory>

#include "decode/mask.h"
#include "shape/columns.h"

namespace calve::shape {

// `mask`, also under every other name that a masked column's field has had.
std::shared_ptr<const decode::Mask> follow_renames(std::shared_ptr<const decode::Mask> mask,
                                                   const Shape& shape);

}  // namespace calve::shape
