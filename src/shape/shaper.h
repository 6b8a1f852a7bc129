#pragma once

#include <memory>
#include <span>

#include "shape/decoder.h"

namespace calve::shape {

// Learns the schemas of a table's records, and works out the columns for them. Not thread-safe.
class Shaper {
 public:
  Shaper(Options options, registry::Registry& registry, Clock& clock)
      : options_(std::move(options)),
        values_(options_, Part::value, registry, clock),
        keys_(options_, Part::key, registry, clock) {}
  Shaper(const Shaper&) = delete;
  Shaper& operator=(const Shaper&) = delete;

  [[nodiscard]] const Options& options() const { return options_; }

  [[nodiscard]] const KnownSchemas& known(Part part) const {
    return (part == Part::value ? values_ : keys_).known();
  }

  // Asks the registry about the first records. It fails only on an outage.
  Result<> learn(std::span<const Record> records);
  // `shape` with what the records that have been learnt need, so that decoding them needs no more fitting.
  // New fields have no ids.
  Result<Shape> fit(Shape shape, std::span<const Record> records) const;
  [[nodiscard]] bool knows_a_schema() const;
  // `shape` as if it had taken every schema that has been learnt, even one that the table would refuse.
  [[nodiscard]] Shape with_known_schemas(Shape shape) const;
  [[nodiscard]] std::shared_ptr<const Decoder> decoder(const Shape& shape) const;

  // Forgets what may have changed in the registry, and says whether decoders need making anew: they do
  // whenever this changes.
  uint64_t revise();

 private:
  bool take_remainders(Columns& columns, Part part, const std::set<const decode::SourceField*>& wanted) const;

  Options options_;
  Library values_;
  Library keys_;
};

}  // namespace calve::shape
