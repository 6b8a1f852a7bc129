#include "table/value_encoder.h"

#include <bit>
#include <limits>

#include <arrow/api.h>

#include "base/units.h"
#include "iceberg/value.h"
#include "table/bit_packing.h"

namespace calve::table {
namespace {

using iceberg::Int128;

// What a value's `put` may spoil beyond its end.
constexpr size_t put_slack = 64;

// NaN fails every comparison, and so is left out.
template <typename Number>
struct NumberRange {
  using Limits = std::numeric_limits<Number>;

  void add(Number value) {
    lower = value < lower ? value : lower;
    upper = value > upper ? value : upper;
  }
  void keep(std::string& /*storage*/) {
    // Readers disagree on whether the two zeros are equal.
    if (std::floating_point<Number> && lower == 0) lower = -Number{0};
    if (std::floating_point<Number> && upper == 0) upper = 0;
  }
  [[nodiscard]] bool is_empty() const { return lower > upper; }

  Number lower = Limits::has_infinity ? Limits::infinity() : Limits::max();
  Number upper = Limits::has_infinity ? -Limits::infinity() : Limits::min();
};

struct BytesRange {
  [[gnu::always_inline]] void add(std::string_view value) {
    const uint64_t head = head_of(value);
    if (head <= lower_head && (head < lower_head || is_empty() || value < lower)) {
      lower = value;
      lower_head = head;
    }
    if (head >= upper_head && (head > upper_head || value > upper)) {
      upper = value;
      upper_head = head;
    }
    has_values = true;
  }
  // Moves the bounds out of the rows. Of one that is too long, only enough is kept to tell so.
  void keep(std::string& storage) {
    lower = lower.substr(0, ValueEncoder::bound_bytes_max + 1);
    storage = std::string(lower).append(upper.substr(0, ValueEncoder::bound_bytes_max + 1));
    upper = std::string_view(storage).substr(lower.size());
    lower = std::string_view(storage).substr(0, lower.size());
  }
  [[nodiscard]] bool is_empty() const { return !has_values; }

  // The first eight bytes as a number, which settles most comparisons without a call.
  static uint64_t head_of(std::string_view value) {
    uint64_t head = 0;
    if (value.size() >= sizeof head) {
      std::memcpy(&head, value.begin(), sizeof head);
    } else {
      for (size_t at = 0; at < value.size(); ++at)
        head |= uint64_t{static_cast<uint8_t>(value[at])} << (8 * at);
    }
    return std::byteswap(head);
  }

  std::string_view lower;
  std::string_view upper;
  uint64_t lower_head = std::numeric_limits<uint64_t>::max();
  uint64_t upper_head = 0;
  bool has_values = false;
};

// The two zeros differ, and a NaN is itself.
template <typename Value>
bool is_identical(Value left, Value right) {
  if constexpr (std::floating_point<Value>) {
    using Bits = std::conditional_t<sizeof(Value) == sizeof(uint32_t), uint32_t, uint64_t>;
    return std::bit_cast<Bits>(left) == std::bit_cast<Bits>(right);
  } else {
    return left == right;
  }
}

const char* buffer_of(const Shredded& rows, size_t index) {
  const auto& buffer = rows.array->buffers[index];
  return buffer && buffer->data() != nullptr ? buffer->data_as<char>() : "";
}

// Each form reads values from Arrow's buffers, and puts them in Parquet's plain encoding.

// A small decimal is the low bytes of Arrow's, which is `Stored`.
template <typename Number, typename Stored>
struct NumberSource {
  using Range = NumberRange<Number>;

  void open(const Shredded& rows) { values = buffer_of(rows, 1) + (rows.base * sizeof(Stored)); }
  [[nodiscard]] Number at(int32_t item) const {
    Number value;
    std::memcpy(&value, values + (item * sizeof(Stored)), sizeof value);
    return value;
  }
  [[nodiscard]] ValueDictionary::Key key_of(Number value) const {
    ValueDictionary::Key key;
    std::memcpy(&key.head, &value, std::min(sizeof value, sizeof key.head));
    if constexpr (sizeof value > sizeof key.head) key.tail = static_cast<uint64_t>(value >> 64);
    return key;
  }

  const char* values = nullptr;
};

template <typename Number, typename Stored = Number>
struct NumberForm : NumberSource<Number, Stored> {
  [[nodiscard]] size_t size_of(Number /*value*/) const { return sizeof(Number); }
  void put(Number value, char* out) const { std::memcpy(out, &value, sizeof value); }
  [[nodiscard]] std::string bound(Number value) const {
    return {reinterpret_cast<char*>(&value), sizeof value};
  }
};

// Big-endian, in as few bytes as its precision needs.
struct WideDecimalForm : NumberSource<Int128, Int128> {
  [[nodiscard]] size_t size_of(Int128 /*value*/) const { return width; }
  void put(Int128 value, char* out) const {
    for (size_t at = width; at-- > 0; value >>= 8) out[at] = static_cast<char>(value);
  }
  [[nodiscard]] std::string bound(Int128 value) const {
    std::string bytes(width, '\0');
    put(value, bytes.data());
    return bytes;
  }

  size_t width;
};

struct BytesSource {
  using Range = BytesRange;

  [[nodiscard]] static std::string bound(std::string_view value) { return std::string(value); }
  [[nodiscard]] static ValueDictionary::Key key_of(std::string_view value) {
    return ValueDictionary::Key::of(value);
  }

  const char* values = nullptr;
};

struct FixedBytesForm : BytesSource {
  void open(const Shredded& rows) { values = buffer_of(rows, 1) + (rows.base * width); }
  [[nodiscard]] std::string_view at(int32_t item) const { return {values + (item * width), width}; }
  [[nodiscard]] size_t size_of(std::string_view /*value*/) const { return width; }
  void put(std::string_view value, char* out) const { value.copy(out, width); }

  size_t width;
};

struct VaryingBytesForm : BytesSource {
  void open(const Shredded& rows) {
    offsets = rows.array->GetValues<int32_t>(1, rows.base);
    values = buffer_of(rows, 2);
    values_end = values + offsets[rows.items.back() + 1];
  }
  [[nodiscard]] std::string_view at(int32_t item) const {
    return {values + offsets[item], values + offsets[item + 1]};
  }
  [[nodiscard]] static size_t size_of(std::string_view value) { return sizeof(uint32_t) + value.size(); }
  void put(std::string_view value, char* out) const {
    const auto size = static_cast<uint32_t>(value.size());
    std::memcpy(out, &size, sizeof size);
    // A copy of fixed size has no branches on the length to mispredict.
    if (size <= put_slack && std::cmp_greater_equal(values_end - value.begin(), put_slack)) {
      std::memcpy(out + sizeof size, value.begin(), put_slack);
    } else {
      value.copy(out + sizeof size, size);
    }
  }

  const int32_t* offsets = nullptr;
  const char* values_end = nullptr;
};

template <typename Form>
class FormEncoder final : public ValueEncoder {
 public:
  FormEncoder(Form form, bool has_dictionary) : form_(form) {
    if (has_dictionary) dictionary_.emplace();
  }

  void append(const Shredded& rows) override {
    if (rows.items.empty()) return;
    form_.open(rows);
    if (dictionary_) {
      append_indexes(rows.items, *dictionary_);
    } else {
      append_plain(rows.items);
    }
    range_.keep(range_storage_);
  }

  [[nodiscard]] std::optional<Bounds> bounds() const override {
    if (range_.is_empty()) return std::nullopt;
    return Bounds{form_.bound(range_.lower), form_.bound(range_.upper)};
  }

 private:
  void append_indexes(std::span<const int32_t> items, ValueDictionary& dictionary) {
    const Form form = form_;
    indexes_.resize(indexes_.size() + items.size());
    uint32_t* out = std::to_address(indexes_.end()) - items.size();
    const auto index_of = [&] [[gnu::always_inline]] (const auto value) {
      return dictionary.index_of(form.key_of(value), [&](std::string& page) {
        form.put(value, extend(page, form.size_of(value) + put_slack));
        page.resize(page.size() - put_slack);
        range_.add(value);
      });
    };
    if (!begins_with_run(items)) {
      for (const int32_t item : items) *out++ = index_of(form.at(item));
      return;
    }
    for (size_t at = 0; at < items.size();) {
      const auto value = form.at(items[at]);
      const uint32_t index = index_of(value);
      do {
        out[at++] = index;
      } while (at < items.size() && is_identical(form.at(items[at]), value));
    }
  }

  // Elsewhere, to look for runs would cost a mispredicted branch for each value.
  [[nodiscard]] bool begins_with_run(std::span<const int32_t> items) const {
    constexpr size_t run_min = 32;
    return items.size() >= run_min && std::ranges::all_of(items.first(run_min), [&](int32_t item) {
             return is_identical(form_.at(item), form_.at(items[0]));
           });
  }

  // Copies of the members can stay in registers while bytes are written.
  void append_plain(std::span<const int32_t> items) {
    const Form form = form_;
    typename Form::Range range = range_;
    size_t bytes = 0;
    for (const int32_t item : items) bytes += form.size_of(form.at(item));
    char* out = extend(plain_, bytes + put_slack);
    for (const int32_t item : items) {
      const auto value = form.at(item);
      form.put(value, out);
      out += form.size_of(value);
      range.add(value);
    }
    plain_.resize(plain_.size() - put_slack);
    range_ = range;
  }

  Form form_;
  Form::Range range_;
  std::string range_storage_;
};

// Holds a byte for each value until the page ends.
class BooleanEncoder final : public ValueEncoder {
 public:
  void append(const Shredded& rows) override {
    const auto* bits = reinterpret_cast<const uint8_t*>(buffer_of(rows, 1));
    char* out = extend(plain_, rows.items.size());
    size_t trues = 0;
    for (const int32_t item : rows.items) {
      const bool value = arrow::bit_util::GetBit(bits, rows.base + item);
      *out++ = static_cast<char>(value);
      trues += value ? 1 : 0;
    }
    has_true_ |= trues > 0;
    has_false_ |= trues < rows.items.size();
  }

  void finish_page(std::string& page) override {
    append_packed(std::span(reinterpret_cast<const uint8_t*>(plain_.data()), plain_.size()), 1, page);
    plain_.clear();
  }

  [[nodiscard]] std::optional<Bounds> bounds() const override {
    if (!has_true_ && !has_false_) return std::nullopt;
    return Bounds{{static_cast<char>(!has_false_)}, {static_cast<char>(has_true_)}};
  }

 private:
  bool has_true_ = false;
  bool has_false_ = false;
};

}  // namespace

std::unique_ptr<ValueEncoder> ValueEncoder::make(const iceberg::Type& type, bool has_dictionary) {
  using iceberg::TypeId;
  const auto of = [&]<typename Form>(Form form) -> std::unique_ptr<ValueEncoder> {
    return std::make_unique<FormEncoder<Form>>(form, has_dictionary);
  };
  switch (type.id) {
    case TypeId::boolean: return std::make_unique<BooleanEncoder>();
    case TypeId::int32:
    case TypeId::date: return of(NumberForm<int32_t>{});
    case TypeId::int64:
    case TypeId::time:
    case TypeId::timestamp:
    case TypeId::timestamptz: return of(NumberForm<int64_t>{});
    case TypeId::float32: return of(NumberForm<float>{});
    case TypeId::float64: return of(NumberForm<double>{});
    case TypeId::decimal:
      if (type.precision <= 9) return of(NumberForm<int32_t, Int128>{});
      if (type.precision <= 18) return of(NumberForm<int64_t, Int128>{});
      return of(WideDecimalForm{{}, static_cast<size_t>(iceberg::decimal_width(type.precision))});
    case TypeId::uuid: return of(FixedBytesForm{{}, 16});
    case TypeId::fixed: return of(FixedBytesForm{{}, static_cast<size_t>(type.length)});
    default: return of(VaryingBytesForm{});
  }
}

void ValueEncoder::finish_page(std::string& page) {
  if (dictionary_) {
    const int width = std::bit_width(std::max<size_t>(dictionary_->size(), 2) - 1);
    page += static_cast<char>(width);
    append_hybrid<uint32_t>(indexes_, width, page);
  }
  page += plain_;
  plain_.clear();
  // Huge values are about to be copied twice more.
  if (plain_.capacity() > 8_MiB) plain_.shrink_to_fit();
  indexes_.clear();
}

}  // namespace calve::table
