#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <arrow/type_fwd.h>

#include "iceberg/schema.h"

// Keys as bytes, which are equal exactly if the keys are. Tombstones store them, so they must never change.
namespace calve::upsert {

// The first byte of a key that is not made of named columns, whose values begin with none of these.
constexpr char decoded_key_mark = 'K';
constexpr char raw_key_mark = 'R';
constexpr char key_change_mark = 'M';  // Before the position of one.
constexpr char arrival_mark = 'A';     // Before a key that a row has changed to.

// For a value that is not null. The bytes stay the same when its column is promoted, or a struct gains a
// field.
void append_key_value(std::string& key, const arrow::Array& values, const iceberg::Type& type, int64_t row);
// What the time before it has past its last microsecond. Nothing for 0.
void append_key_nanos(std::string& key, int64_t nanos);

// The value of this type that a Kafka key's text or number stands for. False if it stands for none.
bool append_key_from_text(std::string& key, const iceberg::Field& column, std::string_view text);
// Likewise for a key that no schema describes: text, a JSON string, or a whole number as Kafka's serializers
// write it.
bool append_key_from_bytes(std::string& key, const iceberg::Field& column, std::string_view bytes);

}  // namespace calve::upsert
