#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "files/grid.h"
#include "files/moment.h"
#include "files/numeral.h"
#include "files/options.h"

namespace calve::files {

// A way to read all of a column's cells as something other than text. The dates are in DateOrder's order.
enum class Reading : uint8_t { dmy, mdy, ymd, time_of_day, decimal_point, decimal_comma, boolean };
constexpr size_t reading_count = 7;

// The first cell of some sort.
struct Example {
  static constexpr int64_t nowhere = INT64_MAX;

  int64_t place = nowhere;
  std::string text;

  explicit operator bool() const { return place != nowhere; }
  void offer(int64_t offered_place, std::string_view offered_text);
};

// What a column's values need of its type.
struct Needs {
  bool is_sure = false;  // Some value is not doubtful.
  bool exceeds_long = false;
  bool exceeds_double = false;
  bool exceeds_decimal = false;
  int integer_digits = 0;
  int scale = 0;
  bool has_time = false;
  bool has_zoned = false;
  bool has_unzoned = false;

  void add(const Needs& other);
};

// What the cells of one column of one grid have shown. Each cell rules readings out, and once none is left
// a cell costs nothing. The order in which threads see the cells makes no difference to the merged result.
class Evidence {
 public:
  // `known` is the type that the column must have, if any, and like the options must outlive this.
  Evidence(const iceberg::Type* known, const Options& options);

  [[nodiscard]] bool is_settled() const { return possible_ == 0 && first; }
  // `value` is trimmed, and not null.
  void observe(std::string_view value, Cell::Kind kind, int64_t place);
  void merge(const Evidence& other);

  [[nodiscard]] const iceberg::Type* known() const { return known_; }
  [[nodiscard]] bool allows(Reading reading) const { return (possible_ & bit(reading)) != 0; }
  // The cell that ruled out the last reading.
  [[nodiscard]] const Example& last_refutation() const;

  struct UnderReading {
    Needs needs;
    Example refutation;
    Example misfit;  // It can be read, but the known type cannot hold it.
  };
  [[nodiscard]] const UnderReading& under(Reading reading) const {
    return readings_[std::to_underlying(reading)];
  }

  Example first;
  Example marked_number;  // It depends on the decimal mark.
  // By the DateOrder that is left out: a date that the other two read differently.
  std::array<Example, 3> disputed_dates;
  Example short_year;
  bool has_dotted_dates = false;

 private:
  static constexpr unsigned bit(Reading reading) { return 1U << std::to_underlying(reading); }
  UnderReading& at(Reading reading) { return readings_[std::to_underlying(reading)]; }
  void rule_out(Reading reading, std::string_view value, int64_t place);
  void observe_number(std::string_view value, Cell::Kind kind, int64_t place);
  void observe_moment(std::string_view value, int64_t place);
  [[nodiscard]] bool known_type_holds(const Numeral& numeral, Cell::Kind kind) const;
  [[nodiscard]] bool known_type_holds(const Moment& moment) const;

  const iceberg::Type* known_;
  const Options* options_;
  unsigned possible_;
  std::array<UnderReading, reading_count> readings_;
};

// Whether trimmed text stands for null.
inline bool is_null_text(std::string_view value, const Options& options) {
  return value.empty() || (!options.null_texts.empty() && std::ranges::contains(options.null_texts, value));
}

}  // namespace calve::files
