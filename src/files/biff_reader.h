#pragma once

#include <cstring>
#include <memory>
#include <optional>
#include <string>

#include "files/text_decoding.h"
#include "storage/object_store.h"

namespace calve::files {

// The records of an XLS workbook that Calve reads.
enum class BiffId : uint16_t {
  formula = 0x06,
  end = 0x0A,
  date_system = 0x22,
  password = 0x2F,
  continuation = 0x3C,
  code_page = 0x42,
  sheet = 0x85,
  packed_numbers = 0xBD,
  rich_text = 0xD6,
  style = 0xE0,
  shared_strings = 0xFC,
  shared_text = 0xFD,
  number = 0x203,
  text = 0x204,
  boolean_or_error = 0x205,
  formula_text = 0x207,
  packed_number = 0x27E,
  format = 0x41E,
  beginning = 0x809,
};

// Reads records, and fields that may run on into a record's continuations. The first failure sticks: later
// reads give zero or nothing, and next() and status() report it.
class BiffReader {
 public:
  BiffReader(std::shared_ptr<const storage::ObjectReader> stream, int64_t position);

  // Before Excel 97, text has a code page, and counts in bytes.
  void use_code_page(const std::string& encoding) { code_page_.emplace(encoding); }

  Result<BiffId> next();
  [[nodiscard]] const Result<>& status() const { return status_; }
  [[nodiscard]] int64_t position() const { return position_; }  // Of the next record.
  [[nodiscard]] size_t bytes_left() const { return body_.size(); }
  // Whether anything is left, here or in a continuation.
  bool has_more();

  template <typename Number>
  Number read() {
    Number number{};
    for (char& byte : std::span(reinterpret_cast<char*>(&number), sizeof number)) {
      if (!require_more()) break;
      byte = body_.front();
      body_.remove_prefix(1);
    }
    return number;
  }
  void skip(size_t count);
  // Replaces `text`. The length, in characters, has been read.
  void read_text(size_t length, std::string& text);

 private:
  // Empty past the end.
  std::string_view bytes_at(int64_t position, size_t count);
  bool require_more();
  void reject();

  std::shared_ptr<const storage::ObjectReader> stream_;
  int64_t position_;
  int64_t window_start_ = 0;
  std::string window_;
  std::string_view body_;
  std::optional<Transcoder> code_page_;
  std::u16string units_;
  Result<> status_;
};

}  // namespace calve::files
