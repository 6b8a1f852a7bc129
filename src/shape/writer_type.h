#pragma once

#include <memory>
#include <optional>
#include <string>

#include "decode/writer_schema.h"
#include "shape/history.h"

namespace calve::shape {

// A writer's schema, and where it stands among others.
struct Provenance {
  std::shared_ptr<const decode::WriterSchema> schema;
  std::string id;
  std::string subject;          // Empty if it has none.
  std::optional<int64_t> rank;  // Nothing: it is newer than whatever came before it.
};

// One record type of a writer's schema, as a table sees it. Immutable.
struct WriterType {
  WriterType(Provenance from, size_t type_index, const decode::Options& options);

  // Its place in the history, if it has one.
  [[nodiscard]] std::optional<uint32_t> find_in(const History& history) const;
  // For a message: "schema 7 (version 2 of orders-value)".
  [[nodiscard]] std::string describe() const;

  Provenance provenance;
  size_t index;
  std::string name;
  std::string lineage;
  decode::SourceField source;  // A struct.
  bool is_wrapped = false;     // The record is not that struct, but its first field.
  bool is_of_events = false;   // It is an envelope, and that struct is the row in it.
  std::string outline;
  uint64_t fingerprint = 0;
};

}  // namespace calve::shape
