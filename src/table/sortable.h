#pragma once

#include <string>
#include <string_view>

#include "iceberg/value.h"

namespace calve::table {

// Extends `key` with bytes that compare as the values of one type do. No encoding is the start of another, so
// what follows in the key never decides too early. Null adds nothing.
void append_sortable(std::string& key, const iceberg::Value& value);
// The same as for a Value that holds `bytes`.
void append_sortable_bytes(std::string& key, std::string_view bytes);

}  // namespace calve::table
