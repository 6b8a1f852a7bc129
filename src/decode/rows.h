#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/encoding.h"
#include "decode/column.h"
#include "decode/json_plan.h"
#include "decode/plan.h"
#include "decode/reject.h"
#include "decode/target.h"

namespace calve::decode {

// A JSON value that no column could take.
struct Homeless {
  const JsonPlan::Node* parent;
  const JsonPlan::Slot* slot;  // Null if the key is new.
  // The key matched `slot` only by ignoring case, and another key of the same object matched it too.
  bool collides;
  std::string key;
  std::string_view json;  // Valid, and points into the record.
};

// A batch of rows being built. Each record may come by another plan, so versions mix freely in one batch.
class Rows {
 public:
  Rows(const arrow::Field& root_field, const Options& options);

  // Fills the next row. Follow it with keep() or take_back(), and only with the latter if it was false.
  // The plan must outlive this.
  bool read(const Plan& plan, std::string_view payload);
  void keep();
  // Leaves no trace of the row, and says why read() or refuse() refused it.
  Reject take_back(size_t record);

  [[nodiscard]] int64_t count() const { return count_; }
  // Wide rows end a batch early.
  [[nodiscard]] bool is_full() const { return cells_ >= batch_cells_max; }
  // Makes room for this many times the rows so far.
  void expect_growth(double factor);
  // A struct, which is null in rows that were kept without being read. This is spent afterwards.
  std::shared_ptr<arrow::ArrayData> finish() { return root_.finish(count_); }

  // While there are any of these, the rows lack values: grow the schema and decode again.
  std::vector<Homeless> homeless;
  std::set<const SourceField*> wanted_remainders;

  // A copy that is padded as JSON must be, and lasts as long as this does.
  std::string_view hold(std::string_view bytes);

  // The rest is for the readers. Whatever returns a bool is false once the record is refused.

  Column& root() { return root_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[gnu::cold]] bool refuse(RejectCode code, std::string reason);

  [[gnu::always_inline]] bool spend(int64_t cells) {
    record_cells_ += cells;
    return record_cells_ <= record_cells_max_ || refuse_size();
  }
  // For text that is longer than what it was decoded from.
  bool spend_on(std::string_view text) { return spend(std::ssize(text) / 16); }

  // `attempt` is one of the setters, given all but the value.
  [[gnu::always_inline]] bool store(const Target& target, Column& column, int64_t row, auto attempt,
                                    auto value) {
    return attempt(target.as, column, row, value) || settle_misfit(target, column, row, attempt, value);
  }
  // For bytes of the record that claim to be UTF-8.
  [[gnu::always_inline]] bool store_text(const Target& target, Column& column, int64_t row,
                                         std::string_view text) {
    if (!target.as.takes_text_as_it_is()) [[unlikely]] {
      return is_utf8(text) ? store(target, column, row, set_other_text, text) : refuse_text(target);
    }
    return column.set_bytes_and_test_ascii(row, text) || is_utf8_beyond_ascii(text) || refuse_text(target);
  }
  // `digits` are a big-endian integer, to be divided by 10^scale.
  bool store_decimal(const Target& target, Column& column, int64_t row, std::string_view digits,
                     int32_t scale);
  bool close_struct(const Target& target, Column& column, int64_t row) {
    if (target.marker >= 0) column.child(target.marker).set(row, true);
    return target.required_columns.empty() || check_required(target, column, row);
  }
  // For a value that is not null, of a field that has no column.
  bool pass_over(const Target& target);
  bool refuse_missing(std::string_view name);
  // A key that is twice in the rows [begin, end), as stored.
  std::optional<std::string_view> find_duplicate(const Column& keys, int64_t begin, int64_t end);

 private:
  static constexpr int64_t batch_cells_max = 1 << 19;

  [[gnu::cold, gnu::noinline]] bool settle_misfit(const Target& target, Column& column, int64_t row,
                                                  auto attempt, auto value) {
    ValueType lenient = target.as;
    lenient.drops_nanos = true;
    if (target.spare == nullptr || !attempt(lenient, column, row, value)) {
      return refuse_misfit(target, fmt::format("{}", value));
    }
    record_remainders_.insert(target.spare);
    return true;
  }
  bool refuse_misfit(const Target& target, std::string_view value);
  [[gnu::cold]] bool refuse_size();
  [[gnu::cold]] bool refuse_text(const Target& target);
  bool check_required(const Target& target, Column& column, int64_t row);

  const Options& options_;
  Column root_;
  int64_t count_ = 0;
  int64_t cells_ = 0;
  int64_t row_cells_;
  int64_t record_cells_ = 0;
  int64_t record_cells_max_;
  size_t homeless_kept_ = 0;
  std::set<const SourceField*> record_remainders_;
  Reject reject_;

  std::map<const Plan*, std::unique_ptr<RecordReader>> readers_;
  const Plan* last_plan_ = nullptr;
  RecordReader* last_reader_ = nullptr;
  std::deque<std::string> held_;
  std::vector<std::string_view> keys_;
};

// Array slots that one value of the type takes, elements of lists aside.
int64_t count_cells(const arrow::DataType& type);

}  // namespace calve::decode
