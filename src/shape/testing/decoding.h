#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "registry/testing/fake_registry.h"
#include "shape/shaper.h"

namespace calve::shape::testing {

// Takes batches of records of the topic "t" through fitting and decoding, as a table would.
class Decoding {
 public:
  explicit Decoding(decode::Options decoding = {}) : options{.decoding = std::move(decoding)} {}

  // Declares columns from (key, type) pairs.
  void declare(const std::vector<std::pair<std::string, std::string>>& types);
  // For each record, its row without the nulls in its structs, the reject's code as a string, or null for a
  // null value. A decoded key is the row's `_kafka_key`.
  nlohmann::json feed(const std::vector<std::string>& values, const std::vector<std::string>& keys = {});
  // "id: long, tags: list<string>"
  [[nodiscard]] std::string schema() const;
  [[nodiscard]] std::string doc_of(const std::string& column) const;

  Options options;
  Shape shape;
  Columns& columns = shape.value;
  registry::testing::FakeRegistry registry;
  ManualClock clock;
  std::string last_reason;  // Of the last reject.
};

// Avro's encoding of some values in a row: integers as longs, texts as strings, and doubles.
std::string in_avro(const nlohmann::json& values);

}  // namespace calve::shape::testing
