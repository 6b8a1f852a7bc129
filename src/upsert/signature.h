#pragma once

#include "iceberg/table_change.h"
#include "shape/options.h"
#include "upsert/options.h"

// A table's rows were matched by one key in one mode. Under another, new rows would miss the ones that they
// replace.
namespace calve::upsert {

constexpr std::string_view signature_property = "calve.mode";

// What makes that property say so. An append table does not have it.
std::vector<iceberg::Update> plan_signature(const iceberg::TableMetadata& table, const Options& options,
                                            shape::Format key_format);

// How the table was last fed.
struct StoredKeying {
  Options options;  // Only the mode and the key.
  bool has_more_settings = false;
};
Result<StoredKeying> stored_keying(const iceberg::TableMetadata& table);

// Fails with `invalid`, and the way forward, unless the table may be fed with these options.
Result<> check_signature(const iceberg::TableMetadata& table, const Options& options,
                         shape::Format key_format);

// For a table that has a row without a key. Another engine may insert one, but if an earlier column had a
// key column's name, the row has more likely lost its key, and would stay beside its successor.
Result<> check_key_was_not_replaced(const iceberg::TableMetadata& table, const Options& options);

}  // namespace calve::upsert
