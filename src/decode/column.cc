#include "decode/column.h"

#include <algorithm>

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/util/bitmap_builders.h>

#include "base/result.h"

namespace calve::decode {

Column::Column(const arrow::Field& field) : type_(field.type()), nullable_(field.nullable()) {
  switch (type_->id()) {
    case arrow::Type::STRING:
    case arrow::Type::BINARY: layout_ = Layout::bytes; break;
    case arrow::Type::LIST:
    case arrow::Type::MAP: layout_ = Layout::list; break;
    case arrow::Type::STRUCT: layout_ = Layout::structure; break;
    case arrow::Type::BOOL: width_ = sizeof(bool); break;
    default: width_ = type_->byte_width();
  }
  children_.reserve(type_->fields().size());
  for (const auto& child : type_->fields()) children_.emplace_back(*child);
  offsets_.append(int32_t{0});
}

void Column::pad_to(int64_t row) {
  CALVE_CHECK(row >= length_);
  const auto count = static_cast<size_t>(row - length_);
  if (count == 0) return;
  if (nullable_) nulls_.push_back({length_, row});
  if (layout_ == Layout::fixed) {
    values_.append_repeated(char{0}, count * width_);
  } else if (layout_ != Layout::structure) {
    offsets_.append_repeated(end_of(length_), count);
  }
  length_ = row;
}

void Column::set_all_present(int64_t rows) {
  CALVE_CHECK(length_ == 0);
  pad_to(rows);
  nulls_.clear();
}

std::string_view Column::bytes_at(int64_t row) const {
  const char* bytes = values_.as<char>();
  if (layout_ == Layout::fixed) return {bytes + row * width_, width_};
  return {bytes + end_of(row), bytes + end_of(row + 1)};
}

void Column::expect_growth(double factor) {
  for (ByteBuffer* buffer : {&values_, &offsets_}) {
    if (buffer->size() > sizeof(int32_t)) {
      buffer->reserve(static_cast<size_t>(static_cast<double>(buffer->size()) * factor));
    }
  }
  nulls_.reserve(static_cast<size_t>(static_cast<double>(nulls_.size()) * factor));
  for (Column& child : children_) child.expect_growth(factor);
}

void Column::truncate(int64_t length) {
  length_ = std::min(length_, length);
  while (!nulls_.empty() && nulls_.back().begin >= length_) nulls_.pop_back();
  if (!nulls_.empty()) nulls_.back().end = std::min(nulls_.back().end, length_);

  if (layout_ == Layout::bytes || layout_ == Layout::list) offsets_.truncate((length_ + 1) * sizeof(int32_t));
  switch (layout_) {
    case Layout::fixed: values_.truncate(length_ * width_); break;
    case Layout::bytes: values_.truncate(end_of(length_)); break;
    case Layout::list: children_[0].truncate(end_of(length_)); break;
    case Layout::structure:
      for (Column& child : children_) child.truncate(length_);
  }
}

std::shared_ptr<arrow::Buffer> Column::finish_validity(int64_t& null_count) const {
  if (nulls_.empty()) return nullptr;
  // Marks where each run begins and ends, and then carries the parity of the marks along each word.
  std::vector<uint64_t> words((length_ / 64) + 1);
  for (const NullRun run : nulls_) {
    for (const int64_t edge : {run.begin, run.end}) words[edge / 64] ^= uint64_t{1} << (edge % 64);
    null_count += run.end - run.begin;
  }
  uint64_t carry = ~uint64_t{0};
  for (uint64_t& word : words) {
    for (int shift = 1; shift < 64; shift *= 2) word ^= word << shift;
    word ^= carry;
    carry = -(word >> 63);
  }
  return arrow::Buffer::FromVector(std::move(words));
}

std::shared_ptr<arrow::ArrayData> Column::finish(int64_t length) {
  pad_to(length);
  const int64_t child_length = layout_ == Layout::list ? next_element() : length;
  arrow::ArrayDataVector children;
  children.reserve(children_.size());
  for (Column& child : children_) children.push_back(child.finish(child_length));

  int64_t null_count = 0;
  arrow::BufferVector buffers{finish_validity(null_count)};
  if (layout_ == Layout::bytes || layout_ == Layout::list) buffers.push_back(offsets_.finish());
  if (type_->id() == arrow::Type::BOOL) {
    buffers.push_back(
        arrow::internal::BytesToBits({values_.as<uint8_t>(), static_cast<size_t>(length)}).ValueOrDie());
  } else if (layout_ == Layout::bytes || layout_ == Layout::fixed) {
    buffers.push_back(values_.finish());
  }
  return arrow::ArrayData::Make(type_, length, std::move(buffers), std::move(children), null_count);
}

}  // namespace calve::decode
