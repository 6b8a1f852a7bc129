#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "avro/compression.h"
#include "avro/decoder.h"
#include "avro/encoder.h"
#include "avro/schema.h"

// Avro's object container files.
namespace calve::avro {

using Metadata = std::map<std::string, std::string, std::less<>>;

// Holds one decompressed block at a time. Damage is `corrupt`, and an unknown codec is `unsupported`.
class ContainerReader {
 public:
  // `file` must outlive the reader.
  static Result<ContainerReader> open(std::string_view file);

  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] const Metadata& metadata() const { return metadata_; }

  // Calls `read_record` for each record, which it must consume whole. Stops at its first failure, or
  // the decoder's.
  Result<> read(const std::function<Result<>(Decoder&)>& read_record) const;

  // A file too large to hold is opened with its first bytes alone. This is what of them follows the header.
  [[nodiscard]] std::string_view blocks() const { return blocks_; }
  // As read(), for any whole blocks of the file, each of which may expand to `bytes_max`.
  Result<> read_blocks(std::string_view whole_blocks, size_t bytes_max,
                       const std::function<Result<>(Decoder&)>& read_record) const;

 private:
  ContainerReader(Schema schema, Metadata metadata, Codec codec, std::string_view sync_marker,
                  std::string_view blocks);

  Schema schema_;
  Metadata metadata_;
  Codec codec_;
  std::string_view sync_marker_;
  std::string_view blocks_;
};

// Builds a file in memory, with deflate, which every Avro reader has.
class ContainerWriter {
 public:
  ContainerWriter(std::string_view schema_json, Metadata metadata);

  // Write a record to encoder(), then call end_record().
  Encoder& encoder() { return block_; }
  Result<> end_record();

  Result<std::string> finish() &&;

 private:
  Result<> end_block();

  std::string sync_marker_;
  Encoder file_;
  Encoder block_;
  int64_t block_records_ = 0;
};

}  // namespace calve::avro
