#include "avro/container.h"

#include "base/random.h"
#include "base/text.h"
#include "base/units.h"

namespace calve::avro {
namespace {

constexpr std::string_view magic = "Obj\x01";
constexpr size_t sync_marker_bytes = 16;
constexpr size_t block_bytes_target = 1_MiB;
constexpr size_t block_bytes_max = 256_MiB;

Result<Codec> codec_of(const Metadata& metadata) {
  const auto found = metadata.find("avro.codec");
  if (found == metadata.end() || found->second == "null") return Codec::none;
  if (found->second == "deflate") return Codec::deflate;
  if (found->second == "snappy") return Codec::snappy;
  if (found->second == "zstandard") return Codec::zstd;
  return fail(ErrorKind::unsupported, "the Avro codec '{}' is not one of null, deflate, snappy and zstandard",
              printable(excerpt(found->second)));
}

// A table's manifests share a few schemas, and parsing one costs more than reading a small manifest.
Result<Schema> parse_or_recall(const std::string& json) {
  constexpr size_t recent_max = 8;
  constexpr size_t recalled_bytes_max = 16_KiB;
  thread_local std::deque<std::pair<std::string, Schema>> recent;
  for (const auto& [text, schema] : recent) {
    if (text == json) return schema;
  }
  Schema schema = CALVE_TRY(Schema::parse(json));
  if (json.size() <= recalled_bytes_max) recent.emplace_front(json, schema);
  if (recent.size() > recent_max) recent.pop_back();
  return schema;
}

// The marker need only be unlike the data. Taking it from the header keeps files reproducible.
std::string sync_marker_for(std::string_view header) {
  SeededRandom random(std::hash<std::string_view>{}(header));
  std::string marker(sync_marker_bytes, '\0');
  for (char& byte : marker) byte = static_cast<char>(random.next());
  return marker;
}

}  // namespace

ContainerReader::ContainerReader(Schema schema, Metadata metadata, Codec codec, std::string_view sync_marker,
                                 std::string_view blocks)
    : schema_(std::move(schema)),
      metadata_(std::move(metadata)),
      codec_(codec),
      sync_marker_(sync_marker),
      blocks_(blocks) {}

Result<ContainerReader> ContainerReader::open(std::string_view file) {
  if (!file.starts_with(magic)) return fail(ErrorKind::corrupt, "not an Avro file");
  Decoder header(file.substr(magic.size()));
  Metadata metadata;
  header.read_items([&] {
    const std::string key(header.read_bytes());
    metadata[key] = header.read_bytes();
  });
  const std::string_view sync_marker = header.read_fixed(sync_marker_bytes);
  CALVE_TRY(in_context("in the Avro header", header.status()));

  const auto schema_json = metadata.find("avro.schema");
  if (schema_json == metadata.end()) return fail(ErrorKind::corrupt, "the Avro header has no schema");
  auto schema = parse_or_recall(schema_json->second);
  if (!schema) return fail(ErrorKind::corrupt, "{}", schema.error().message);
  const Codec codec = CALVE_TRY(codec_of(metadata));
  return ContainerReader(*std::move(schema), std::move(metadata), codec, sync_marker, header.rest());
}

Result<> ContainerReader::read(const std::function<Result<>(Decoder&)>& read_record) const {
  return read_blocks(blocks_, block_bytes_max, read_record);
}

Result<> ContainerReader::read_blocks(std::string_view whole_blocks, size_t bytes_max,
                                      const std::function<Result<>(Decoder&)>& read_record) const {
  Decoder blocks(whole_blocks);
  while (!blocks.rest().empty()) {
    const auto count = static_cast<size_t>(blocks.read_long());
    const std::string_view stored = blocks.read_bytes();
    if (blocks.read_fixed(sync_marker_bytes) != sync_marker_) {
      blocks.reject("a block has the wrong sync marker");
    }
    CALVE_TRY(blocks.status());
    if (count == 0 && stored.empty()) continue;

    const std::string block = CALVE_TRY(decompress(codec_, stored, bytes_max));
    if (count > (schema_.root().takes_no_bytes ? block_bytes_target : block.size())) {
      return fail(ErrorKind::corrupt, "a block claims more records than it has bytes");
    }
    Decoder records(block);
    for (size_t i = 0; i < count; ++i) {
      const Result<> outcome = read_record(records);
      // What a callback makes of a damaged record says less than the damage does.
      CALVE_TRY(records.status());
      if (!outcome) return outcome;
    }
    if (!records.rest().empty()) return fail(ErrorKind::corrupt, "a block has bytes after its last record");
  }
  return {};
}

ContainerWriter::ContainerWriter(std::string_view schema_json, Metadata metadata) {
  metadata["avro.schema"] = schema_json;
  metadata["avro.codec"] = "deflate";
  file_.write_fixed(magic);
  file_.begin_items(metadata.size());
  for (const auto& [key, value] : metadata) {
    file_.write_bytes(key);
    file_.write_bytes(value);
  }
  file_.end_items();
  sync_marker_ = sync_marker_for(file_.bytes());
  file_.write_fixed(sync_marker_);
}

Result<> ContainerWriter::end_record() {
  ++block_records_;
  return block_.bytes().size() < block_bytes_target ? Result<>{} : end_block();
}

Result<> ContainerWriter::end_block() {
  if (block_records_ == 0) return {};
  const std::string stored = CALVE_TRY(compress(Codec::deflate, block_.bytes()));
  file_.write_long(std::exchange(block_records_, 0));
  file_.write_bytes(stored);
  file_.write_fixed(sync_marker_);
  block_.clear();
  return {};
}

Result<std::string> ContainerWriter::finish() && {
  CALVE_TRY(end_block());
  return file_.bytes();
}

}  // namespace calve::avro
