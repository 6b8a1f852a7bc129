#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "decode/byte_buffer.h"

namespace calve::decode {

// Builds one Arrow array. It differs from Arrow's builders in the two ways that a decoder needs:
// values are set by row number, so an absent field costs nothing until the column is next used, and
// rows can be taken back, so a record that turns out bad leaves no trace.
//
// Rows are set in rising order, with the setter that suits the type. Rows passed over are null, or
// zero in a required column, where that happens only under a null parent.
class Column {
 public:
  explicit Column(const arrow::Field& field);

  // Booleans are set as bool, and every other fixed-width type as its stored form.
  template <typename Value>
  [[gnu::always_inline]] void set(int64_t row, Value value) {
    begin_row(row);
    values_.append(value);
  }
  void set_fixed(int64_t row, std::string_view bytes) {
    begin_row(row);
    bytes.copy(values_.extend(bytes.size()), bytes.size());
  }
  [[gnu::always_inline]] void set_bytes(int64_t row, std::string_view bytes) {
    set_end(row, static_cast<int64_t>(values_.size() + bytes.size()));
    bytes.copy(values_.extend(bytes.size()), bytes.size());
  }
  // For text within a padded record. Copying whole blocks spares the branches on its length that a call to
  // memcpy would mispredict, and shows on the way whether it is all ASCII.
  [[gnu::always_inline]] bool set_bytes_and_test_ascii(int64_t row, std::string_view text) {
    set_end(row, static_cast<int64_t>(values_.size() + text.size()));
    return values_.append_blocks(text);
  }
  // A struct's fields are then set at the same row.
  void set_struct(int64_t row) { begin_row(row); }
  // For a struct or a list with no rows yet. The lists are empty.
  void set_all_present(int64_t rows);
  // Closes a list or map whose elements were set in child(0) at rows [next_element(), end).
  void set_list(int64_t row, int64_t end) { set_end(row, end); }
  [[nodiscard]] int64_t next_element() const { return end_of(length_); }

  [[nodiscard]] bool is_set(int64_t row) const { return length_ > row; }  // For the latest row.
  // The stored bytes of a primitive that has been set.
  [[nodiscard]] std::string_view bytes_at(int64_t row) const;

  Column& child(size_t index) { return children_[index]; }

  // Makes room for this many times what it holds, which saves the copies of growing step by step.
  void expect_growth(double factor);

  // Takes back the rows from `length` on, with everything beneath them.
  void truncate(int64_t length);

  // The column is spent afterwards.
  std::shared_ptr<arrow::ArrayData> finish(int64_t length);

 private:
  enum class Layout { fixed, bytes, list, structure };
  struct NullRun {
    int64_t begin;
    int64_t end;
  };

  [[gnu::always_inline]] void begin_row(int64_t row) {
    if (row != length_) pad_to(row);
    length_ = row + 1;
  }
  [[gnu::always_inline]] void set_end(int64_t row, int64_t end) {
    begin_row(row);
    offsets_.append(static_cast<int32_t>(end));
  }
  [[nodiscard]] int32_t end_of(int64_t rows) const { return offsets_.as<int32_t>()[rows]; }
  void pad_to(int64_t row);
  std::shared_ptr<arrow::Buffer> finish_validity(int64_t& null_count) const;

  int64_t length_ = 0;
  ByteBuffer values_;
  ByteBuffer offsets_;  // For bytes and lists: length_ + 1 of them.
  std::vector<NullRun> nulls_;
  std::vector<Column> children_;
  std::shared_ptr<arrow::DataType> type_;
  Layout layout_ = Layout::fixed;
  size_t width_ = 0;
  bool nullable_;
};

}  // namespace calve::decode
