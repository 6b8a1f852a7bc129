#include "upsert/placeholders.h"

#include <algorithm>
#include <charconv>

#include <arrow/api.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include "base/encoding.h"
#include "base/text.h"
#include "decode/change_event.h"
#include "table/columns.h"

namespace calve::upsert {
namespace {

std::string bytes_of(std::string_view setting) {
  if (!setting.starts_with("hex:")) return std::string(setting);
  std::string bytes;
  for (const auto pair : std::views::chunk(setting.substr(4), 2)) {
    uint8_t byte = 0;
    std::from_chars(pair.begin(), pair.end(), byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

// Version 3, as Java makes it from bytes alone.
std::string name_based_uuid(std::string_view name) {
  std::array<uint8_t, EVP_MAX_MD_SIZE> digest{};
  if (EVP_Digest(name.data(), name.size(), digest.data(), nullptr, EVP_md5(), nullptr) != 1) return {};
  digest[6] = (digest[6] & 0x0FU) | 0x30U;
  digest[8] = (digest[8] & 0x3FU) | 0x80U;
  return {digest.begin(), digest.begin() + 16};
}

// An array of numbers has one for each byte of the placeholder.
bool stands_for(const arrow::Array& elements, int64_t at, int8_t byte) {
  if (elements.IsNull(at) || elements.num_fields() > 0) return false;
  const iceberg::Value value = table::value_at(elements, at);
  if (const auto* unscaled = std::get_if<iceberg::Int128>(&value)) {
    iceberg::Int128 whole = *unscaled;
    for (int32_t scale = static_cast<const arrow::DecimalType&>(*elements.type()).scale();
         scale > 0 && whole % 10 == 0; --scale)
      whole /= 10;
    return whole == byte;
  }
  return value == iceberg::Value(int64_t{byte}) || value == iceberg::Value(static_cast<double>(byte)) ||
         value == iceberg::Value(std::to_string(byte));
}

}  // namespace

Placeholders::Placeholders(const std::string& setting)
    : bytes_(bytes_of(setting)), uuid_(name_based_uuid(bytes_)) {
  // Bytes are text in JSON, and an hstore is by default.
  std::string quoted;
  append_json_string(quoted, bytes_);
  texts_ = {bytes_, to_base64(bytes_),
            fmt::format("{:02x}", fmt::join(std::vector<uint8_t>(bytes_.begin(), bytes_.end()), "")), quoted,
            fmt::format("{{{0}:{0}}}", quoted)};
}

bool Placeholders::suits(const arrow::DataType& type) {
  return arrow::is_binary_like(type.id()) || type.id() == arrow::Type::LIST || type.id() == arrow::Type::MAP;
}

bool Placeholders::may_be_left_out(const arrow::Array& values, int64_t row) {
  if (arrow::is_binary_like(values.type_id()))
    return table::bytes_at(values, row).size() >= decode::large_value_bytes_min;
  return static_cast<const arrow::ListArray&>(values).value_length(row) >= 50;
}

bool Placeholders::is_at(const arrow::Array& values, int64_t row) const {
  if (!suits(*values.type()) || values.IsNull(row)) return false;
  if (arrow::is_binary_like(values.type_id())) {
    return std::ranges::contains(texts_, static_cast<const arrow::BinaryArray&>(values).GetView(row));
  }
  const auto& lists = static_cast<const arrow::ListArray&>(values);
  if (values.type_id() == arrow::Type::LIST)
    return is_list_at(*lists.values(), lists.value_offset(row), lists.value_length(row));
  return lists.value_length(row) == 1 &&
         is_at(*static_cast<const arrow::MapArray&>(values).keys(), lists.value_offset(row));
}

bool Placeholders::is_list_at(const arrow::Array& elements, int64_t begin, int64_t count) const {
  if (count == 1 && is_at(elements, begin)) return true;
  if (count == 1 && elements.IsValid(begin) && !uuid_.empty() &&
      (elements.type_id() == arrow::Type::EXTENSION || elements.type_id() == arrow::Type::STRING)) {
    const std::string_view element = table::bytes_at(elements, begin);
    if (element == uuid_ || (element.size() == 36 && element == format_uuid(uuid_))) return true;
  }
  return count == std::ssize(bytes_) &&
         std::ranges::all_of(std::views::iota(int64_t{0}, count), [&](int64_t at) {
           return stands_for(elements, begin + at, static_cast<int8_t>(bytes_[at]));
         });
}

}  // namespace calve::upsert
