#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

#include "decode/change_event.h"

namespace calve::decode {

// When a database made a change, and where that stands in its log. docs/debezium.md says how each database's
// are spelled.
struct SourcePosition {
  // From the bytes of append_to(), which the result points into. No bytes give one that says nothing.
  static SourcePosition parse(std::string_view bytes);
  void append_to(std::string& bytes) const;

  char op = 0;
  std::optional<int64_t> time_ms;
  std::string_view log;       // Positions in different logs cannot be compared.
  std::string_view position;  // Empty if there is none.
  // Where known: a position that the change was not committed before. A transaction that was open during a
  // snapshot has changes with older positions than the snapshot's, which lacks them all the same.
  std::string_view committed_after;
};

constexpr std::string_view postgres_log = "postgresql";

void append_source_position(std::string& bytes, const ChangeEvent& event);

// Whether a change is older than the one that a row came from. Where that is not certain, they are unordered.
std::partial_ordering compare(const SourcePosition& change, const SourcePosition& stored);

}  // namespace calve::decode
