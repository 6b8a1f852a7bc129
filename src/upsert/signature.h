#pragma once

#include "shape/options.h"
#include "upsert/options.h"

// A table's rows were matched by one key in one mode. Under another, new rows would miss the ones that they
// replace.
namespace calve::upsert {

constexpr std::string_view signature_property = "calve.mode";

// What the table is to have in that property. Nothing for an append table.
std::optional<std::string> signature_of(const Options& options, shape::Format key_format);

// Fails with `invalid`, and the way forward, unless the table may be fed with these options.
Result<> check_signature(const iceberg::TableMetadata& table, const Options& options,
                         shape::Format key_format);

}  // namespace calve::upsert
