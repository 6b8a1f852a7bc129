#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ingest/options.h"
#include "ingest/record_chunk.h"
#include "shape/shaper.h"

namespace calve::ingest {

// Lists the fields of a record that hold hashes, so that they are not hashed again when it is retried or
// replayed.
constexpr std::string_view masked_header = "calve.masked";
// On a change whose hash stands for a large value, which a retry could not tell by its length.
constexpr std::string_view masked_large_header = "calve.masked-large";

struct MaskedChunk {
  // As shape::Decoder takes them, from `begin` on.
  [[nodiscard]] std::vector<shape::Record> to_decode(size_t begin) const;

  // Each has the index that it had. It ends early at one whose schema is yet to be learnt, or at `failure`.
  std::shared_ptr<const RecordChunk> records;
  std::vector<decode::Reject> withheld;  // These could not be masked, and have lost their values.
  std::optional<Error> failure;          // Why the next one does not suit the mask.
};

// A table's mask, for the schemas known so far. Immutable.
class ChunkMasker {
 public:
  // By the shapes, it also knows a field by its other names.
  ChunkMasker(const TableOptions& options, const shape::Shaper& shaper, std::span<const shape::Shape> shapes);

  // The records before `begin` are left empty.
  [[nodiscard]] MaskedChunk mask(const RecordChunk& chunk, size_t begin) const;

  // What has turned out to be no change event may have had its fields anywhere.
  void withhold_misshapen(std::span<decode::Reject> rejects) const;

 private:
  class Pass;

  shape::Options shaping_;
  std::string placeholder_;
  bool is_keyed_by_kafka_;
  bool deletes_by_named_key_;  // Which a null value's Kafka key must give.
  // If the one column under `key` is hashed, so must be a Kafka key that is only its value.
  const decode::MaskRule* of_plain_keys_ = nullptr;
  shape::KnownSchemas values_;
  shape::KnownSchemas keys_;
};

}  // namespace calve::ingest
