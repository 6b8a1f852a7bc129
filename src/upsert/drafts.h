#pragma once

#include <span>
#include <vector>

#include "upsert/changes.h"
#include "upsert/key_index.h"

// What is to be written for some changes, before any row has been copied or read.
namespace calve::upsert {

// Changes that are resolved together, in their order.
using ChangeGroup = std::span<const std::shared_ptr<const Changes>>;

// Where a row's values are.
struct Image {
  enum class Kind : uint8_t {
    none,
    change,  // Row `position` of the group's Changes at `source`.
    stored,  // At the RowAddress {source, position}.
    merged,  // The Merge at `source`.
  };
  [[nodiscard]] RowAddress address() const { return {source, position}; }
  auto operator<=>(const Image&) const = default;

  Kind kind = Kind::none;
  uint32_t source = 0;
  uint32_t position = 0;
};

// For Debezium: the values of `newer`, and where those are placeholders, the values of `older`. Otherwise
// `newer` is a soft delete, and gives only the order.
struct Merge {
  Image newer;
  Image older;
};

// The last word on one key.
struct Draft {
  IndexedFile::Kind kind = IndexedFile::Kind::rows;
  Note note;
  Image values;               // For the record's own columns. A tombstone has none.
  Image record;               // For those that Calve adds. It is not merged.
  bool has_own_order = true;  // Otherwise `_cdc` comes from the note, and not from `record`.
};

// What became of a record.
enum class Verdict : uint8_t {
  none,  // It is no record, or was rejected before.
  row,
  deleted,
  null_value,
  superseded,
  duplicate,
  // These make it a dead letter.
  unavailable_value,
  doubtful_value,
  too_old,
  unordered,
};
using Verdicts = std::vector<std::vector<Verdict>>;  // For each entry of each of the group's Changes.

struct Resolution {
  std::vector<Draft> drafts;
  std::vector<Merge> merges;
  std::vector<RowAddress> replaced;
};

}  // namespace calve::upsert
