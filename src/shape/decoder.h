#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "base/byte_strings.h"
#include "decode/rows.h"
#include "shape/part_plans.h"

namespace calve::shape {

// It points into the records and the decoder. Indexes are into the records.
struct Decoded {
  // Why it stopped before the end, if that was at a record whose schema the table lacks.
  struct Obstacle {
    Part part;
    const WriterType* type;  // Null if it is yet to be learnt.
  };

  [[nodiscard]] decode::Rows& rows(Part part) const { return *parts.at(std::to_underlying(part)); }
  // Some value has no column, or not even the first record could be read. The rest is then void.
  [[nodiscard]] bool needs_fitting() const;

  size_t consumed = 0;
  std::vector<size_t> kept;              // One for each row. A former row repeats that of its update.
  std::vector<const WriterType*> types;  // Of each row's value; null where it had no schema.
  // For keyed changes and change events, one for each row.
  std::vector<decode::ChangeKind> changes;
  ByteStrings positions;  // For change events: each row's decode::SourcePosition.
  std::vector<decode::Reject> rejects;
  std::vector<size_t> null_values;
  std::array<std::unique_ptr<decode::Rows>, 2> parts;
  std::optional<Obstacle> obstacle;
};

// Turns records of any mix of formats and versions into rows of one version of a table. Immutable.
class Decoder {
 public:
  Decoder(const Shape& shape, const Options& options, const KnownSchemas& values, const KnownSchemas& keys)
      : options_(options),
        values_(shape.value, options, Part::value, values),
        keys_(shape.key, options, Part::key, keys) {}

  // Takes the first records: all of them, unless the rows are very wide or one has a schema that is new or
  // refused.
  [[nodiscard]] Decoded decode(std::span<const Record> records) const;

  [[nodiscard]] size_t array_count() const {
    return values_.schemaless().slot_count() + keys_.schemaless().slot_count();
  }

 private:
  Options options_;
  PartPlans values_;
  PartPlans keys_;
};

}  // namespace calve::shape
