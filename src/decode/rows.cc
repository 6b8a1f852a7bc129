#include "decode/rows.h"

#include <algorithm>

#include <arrow/array/data.h>
#include <arrow/type.h>

#include "base/text.h"

namespace calve::decode {

int64_t count_cells(const arrow::DataType& type) {
  // A fixed value takes its whole width even where it is null.
  if (type.id() == arrow::Type::FIXED_SIZE_BINARY) return 1 + type.byte_width() / 16;
  int64_t cells = 1;
  if (type.id() != arrow::Type::STRUCT) return cells;
  for (const auto& field : type.fields()) cells += count_cells(*field->type());
  return cells;
}

Rows::Rows(const arrow::Field& root_field, const Options& options)
    : options_(options),
      root_(root_field),
      row_cells_(count_cells(*root_field.type())),
      record_cells_max_(options.record_cells_max()) {}

bool Rows::read(const Plan& plan, std::string_view payload) {
  if (&plan != last_plan_) [[unlikely]] {
    std::unique_ptr<RecordReader>& reader = readers_[&plan];
    if (!reader) reader = plan.begin(*this);
    last_plan_ = &plan;
    last_reader_ = reader.get();
  }
  return last_reader_->read(payload);
}

void Rows::keep() {
  ++count_;
  cells_ += row_cells_ + std::exchange(record_cells_, 0);
  homeless_kept_ = homeless.size();
  if (!record_remainders_.empty()) wanted_remainders.merge(std::exchange(record_remainders_, {}));
}

Reject Rows::take_back(size_t record) {
  root_.truncate(count_);
  homeless.resize(homeless_kept_);
  record_remainders_.clear();
  record_cells_ = 0;
  reject_.record = record;
  return std::exchange(reject_, {});
}

void Rows::expect_growth(double factor) {
  root_.expect_growth(
      std::min(factor, static_cast<double>(batch_cells_max) / static_cast<double>(cells_ + 1)) * 1.2);
}

std::string_view Rows::hold(std::string_view bytes) {
  constexpr size_t block_bytes = 64_KiB;
  const size_t size = bytes.size() + record_padding;
  cells_ += static_cast<int64_t>(size) / 16;
  if (held_.empty() || held_.back().capacity() - held_.back().size() < size)
    held_.emplace_back().reserve(std::max(size, block_bytes));
  std::string& block = held_.back().append(bytes).append(record_padding, '\0');
  return std::string_view(block).substr(block.size() - size, bytes.size());
}

bool Rows::store_decimal(const Target& target, Column& column, int64_t row, std::string_view digits,
                         int32_t scale) {
  const auto set = [&](const ValueType& as, Column& into, int64_t at, std::string_view bytes) {
    return set_decimal(as, into, at, bytes, scale);
  };
  return store(target, column, row, set, digits) && spend_on(column.bytes_at(row));
}

bool Rows::refuse(RejectCode code, std::string reason) {
  reject_ = {0, code, std::move(reason)};
  return false;
}

bool Rows::refuse_text(const Target& target) {
  return refuse(RejectCode::invalid_utf8, target.name + " is not valid UTF-8");
}

bool Rows::refuse_size() {
  return refuse(RejectCode::too_large,
                fmt::format("the record's lists would fill more than {} cells", record_cells_max_));
}

bool Rows::refuse_misfit(const Target& target, std::string_view value) {
  return refuse(RejectCode::type_mismatch, fmt::format("{} is {}, which a {} column cannot hold exactly",
                                                       target.name, excerpt(value), target.type_name));
}

bool Rows::refuse_missing(std::string_view name) {
  return refuse(RejectCode::missing_field, fmt::format("{} is required, but is null or absent", name));
}

bool Rows::pass_over(const Target& target) {
  if (!target.type_name.empty()) {
    return refuse(RejectCode::type_mismatch,
                  fmt::format("{} is declared as {}, and the record's schema gives it another type",
                              target.name, target.type_name));
  }
  return options_.drops_unknown_fields ||
         refuse(RejectCode::unknown_field,
                fmt::format("{} is not in the declared schema; add it, or set unknown_fields: ignore",
                            target.name));
}

bool Rows::check_required(const Target& target, Column& column, int64_t row) {
  return std::ranges::all_of(target.required_columns, [&](const auto& required) {
    return column.child(required.first).is_set(row) || refuse_missing(required.second);
  });
}

std::optional<std::string_view> Rows::find_duplicate(const Column& keys, int64_t begin, int64_t end) {
  keys_.clear();
  for (int64_t row = begin; row < end; ++row) keys_.push_back(keys.bytes_at(row));
  std::ranges::sort(keys_);
  const auto twice = std::ranges::adjacent_find(keys_);
  return twice == keys_.end() ? std::nullopt : std::optional(*twice);
}

}  // namespace calve::decode
