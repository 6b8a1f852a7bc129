#pragma once

#include <compare>
#include <cstdint>
#include <functional>

namespace calve::upsert {

// A row, by the index's own number for its file. No file has the number 0, and none gets a number twice.
struct RowAddress {
  uint32_t file = 0;
  uint32_t position = 0;

  auto operator<=>(const RowAddress&) const = default;
};

// The upper 40 bits count.
using KeyHash = uint64_t;

struct HashedRow {
  KeyHash hash;
  RowAddress row;
};

// A row whose key may be the one at `index` among those sought.
struct Candidate {
  RowAddress row;
  uint32_t index;

  auto operator<=>(const Candidate&) const = default;
};

struct SoughtHash {
  KeyHash hash;
  uint32_t index;
};

// Once false for a row, it stays so.
using IsLive = std::function<bool(RowAddress)>;

}  // namespace calve::upsert
