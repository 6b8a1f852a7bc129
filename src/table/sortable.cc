#include "table/sortable.h"

#include <bit>
#include <cmath>

namespace calve::table {
namespace {

constexpr uint64_t sign_bit = uint64_t{1} << 63;

void append_word(std::string& key, uint64_t word) {
  word = std::byteswap(word);
  key.append(reinterpret_cast<const char*>(&word), sizeof word);
}

struct Encoder {
  void operator()(std::monostate) const {}
  void operator()(bool value) const { key += static_cast<char>(value); }
  void operator()(int64_t value) const { append_word(key, static_cast<uint64_t>(value) ^ sign_bit); }
  void operator()(double value) const {
    const auto bits = std::bit_cast<uint64_t>(value);
    append_word(key, std::isnan(value) ? ~uint64_t{0} : (bits & sign_bit) != 0 ? ~bits : bits | sign_bit);
  }
  void operator()(iceberg::Int128 value) const {
    (*this)(static_cast<int64_t>(value >> 64));
    append_word(key, static_cast<uint64_t>(value));
  }
  void operator()(std::string_view bytes) const {
    for (size_t zero = bytes.find('\0'); zero != std::string_view::npos; zero = bytes.find('\0')) {
      key.append(bytes.substr(0, zero + 1)) += '\1';
      bytes.remove_prefix(zero + 1);
    }
    key.append(bytes).append(2, '\0');
  }

  std::string& key;
};

}  // namespace

void append_sortable(std::string& key, const iceberg::Value& value) { std::visit(Encoder{key}, value); }

void append_sortable_bytes(std::string& key, std::string_view bytes) { Encoder{key}(bytes); }

}  // namespace calve::table
