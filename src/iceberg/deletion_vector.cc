#include "iceberg/deletion_vector.h"

#include <bit>
#include <cstring>

#include <zlib.h>

#include "iceberg/json.h"

namespace calve::iceberg {
namespace {

constexpr std::string_view puffin_magic = "PFA1";
constexpr std::string_view vector_magic = "\xD1\xD3\x39\x64";
constexpr int32_t row_position_id = 2147483645;

static_assert(std::endian::native == std::endian::little);

void append_little_endian(std::string& bytes, uint32_t number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

template <typename Number>
std::optional<Number> take_little_endian(std::string_view& bytes) {
  if (bytes.size() < sizeof(Number)) return std::nullopt;
  Number number{};
  std::memcpy(&number, bytes.begin(), sizeof number);
  bytes.remove_prefix(sizeof number);
  return number;
}

uint32_t checksum_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// The library's own reader checks only that it stays within the bytes.
bool is_sound(std::string_view bytes) {
  const auto count = take_little_endian<uint64_t>(bytes);
  std::optional<int32_t> last_key = -1;
  for (uint64_t index = 0; index < count; ++index) {
    const auto key = take_little_endian<int32_t>(bytes);
    const size_t size = roaring::api::roaring_bitmap_portable_deserialize_size(bytes.data(), bytes.size());
    if (key <= std::exchange(last_key, key) || size == 0) return false;
    const std::unique_ptr<roaring::api::roaring_bitmap_t, decltype(&roaring::api::roaring_bitmap_free)>
        bitmap(roaring::api::roaring_bitmap_portable_deserialize_safe(bytes.begin(), size),
               roaring::api::roaring_bitmap_free);
    const char* reason = nullptr;
    if (!bitmap || !roaring::api::roaring_bitmap_internal_validate(bitmap.get(), &reason)) return false;
    bytes.remove_prefix(size);
  }
  return count && bytes.empty();
}

}  // namespace

std::string encode_deletion_vector(Positions positions) {
  positions.runOptimize();
  std::string content(vector_magic);
  content.resize(vector_magic.size() + positions.getSizeInBytes());
  positions.write(&content[vector_magic.size()]);

  std::string blob;
  append_little_endian(blob, std::byteswap(static_cast<uint32_t>(content.size())));
  blob += content;
  append_little_endian(blob, std::byteswap(checksum_of(content)));
  return blob;
}

Result<Positions> decode_deletion_vector(std::string_view blob) {
  const size_t size = std::byteswap(take_little_endian<uint32_t>(blob).value_or(0));
  if (blob.size() != size + sizeof(uint32_t) || !blob.starts_with(vector_magic)) {
    return fail(ErrorKind::corrupt, "it has no deletion vector where its manifest says");
  }
  const std::string_view content = blob.substr(0, size);
  const std::string_view bitmap = content.substr(std::min(size, vector_magic.size()));
  blob.remove_prefix(size);
  if (take_little_endian<uint32_t>(blob) != std::byteswap(checksum_of(content)) || !is_sound(bitmap)) {
    return fail(ErrorKind::corrupt, "a deletion vector in it is damaged");
  }
  return Positions::readSafe(bitmap.data(), bitmap.size());
}

PuffinBuilder::PuffinBuilder(std::string location)
    : location_(std::move(location)), built_{std::string(puffin_magic)} {}

void PuffinBuilder::add(const DataFile& data, const Positions& deleted) {
  const std::string blob = encode_deletion_vector(deleted);
  built_.vectors.push_back({.content = FileContent::position_deletes,
                            .location = location_,
                            .format = "PUFFIN",
                            .spec_id = data.spec_id,
                            .partition = data.partition,
                            .record_count = static_cast<int64_t>(deleted.cardinality()),
                            .referenced_data_file = data.location,
                            .content_offset = std::ssize(built_.bytes),
                            .content_bytes = std::ssize(blob)});
  built_.bytes += blob;
}

PuffinBuilder::Built PuffinBuilder::finish() && {
  std::string footer = R"({"blobs":[)";
  json::append_each(footer, built_.vectors, [&](const DataFile& vector) {
    footer += fmt::format(
        R"({{"type":"deletion-vector-v1","fields":[{}],"snapshot-id":-1,"sequence-number":-1,)"
        R"("offset":{},"length":{},"properties":{{"referenced-data-file":{},"cardinality":"{}"}}}})",
        row_position_id, *vector.content_offset, *vector.content_bytes,
        json::quote(*vector.referenced_data_file), vector.record_count);
  });
  footer += R"(],"properties":{"created-by":"Calve"}})";

  std::string& bytes = built_.bytes;
  bytes.append(puffin_magic).append(footer);
  append_little_endian(bytes, static_cast<uint32_t>(footer.size()));
  append_little_endian(bytes, 0);  // No flags: the footer is not compressed.
  bytes += puffin_magic;
  for (DataFile& vector : built_.vectors) vector.size_bytes = std::ssize(bytes);
  return std::move(built_);
}

}  // namespace calve::iceberg
