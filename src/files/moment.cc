#include "files/moment.h"

#include <chrono>

#include "base/time_text.h"
#include "files/numeral.h"
#include "iceberg/calendar.h"

namespace calve::files {
namespace {

constexpr int64_t micros_per_minute = 60'000'000;

// One number of a date or time, or a month's name.
struct Part {
  int value = 0;
  int digits = 0;
  bool is_name = false;

  [[nodiscard]] bool is_short() const { return digits == 1 || digits == 2; }
};

class MomentParser {
 public:
  explicit MomentParser(std::string_view text) : rest_(text) {}

  bool parse(Moment& moment) {
    const bool is_time_alone = rest_.size() > 3 && (rest_[1] == ':' || rest_[2] == ':');
    if (is_time_alone) return take_time(moment) && rest_.empty();
    if (!take_date(moment)) return false;
    if (rest_.empty()) return true;
    if (!take('T') && !take('t') && !take_gap()) return false;
    if (!take_time(moment)) return false;
    moment.is_doubtful = false;
    return rest_.empty() || (take_zone(moment) && rest_.empty());
  }

 private:
  bool take(char wanted) {
    const bool is_next = rest_.starts_with(wanted);
    if (is_next) rest_.remove_prefix(1);
    return is_next;
  }

  bool take_word(std::string_view lower) {
    const bool is_next = equals_ignoring_case(rest_.substr(0, lower.size()), lower);
    if (is_next) rest_.remove_prefix(lower.size());
    return is_next;
  }

  // A space, perhaps after a comma.
  bool take_gap() {
    take(',');
    const bool has_space = take(' ');
    while (take(' ')) continue;
    return has_space;
  }

  Part take_number(int digits_max = 4) {
    Part part;
    for (; part.digits < digits_max && !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; ++part.digits) {
      part.value = part.value * 10 + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return part;
  }

  Part take_number_or_month() {
    const Part number = take_number();
    return number.digits > 0 ? number : take_month();
  }

  Part take_month() {
    static constexpr std::array<std::string_view, 12> names{"january",   "february", "march",    "april",
                                                            "may",       "june",     "july",     "august",
                                                            "september", "october",  "november", "december"};
    for (int month = 1; const std::string_view name : names) {
      if (take_word(name) || (month == 9 && take_word("sept")) || take_word(name.substr(0, 3))) {
        return {.value = month, .is_name = true};
      }
      ++month;
    }
    return {};
  }

  static std::optional<int32_t> days_of(Part year, Part month, Part day) {
    if ((year.digits != 2 && year.digits != 4) || !(month.is_short() || month.is_name) || !day.is_short())
      return std::nullopt;
    const int century = year.digits == 4 ? 0 : year.value < 69 ? 2000 : 1900;
    const auto date = std::chrono::year{century + year.value} / month.value / day.value;
    if (!date.ok() || century + year.value == 0) return std::nullopt;
    return static_cast<int32_t>(std::chrono::sys_days{date}.time_since_epoch().count());
  }

  bool take_date(Moment& moment) {
    const Part first = take_number_or_month();
    if (rest_.empty() || (first.digits == 0 && !first.is_name)) return false;
    const char mark = rest_[0];
    if (mark != '-' && mark != '/' && mark != '.' && mark != ' ') return false;
    rest_.remove_prefix(1);
    const bool is_spaced = mark == ' ' || (mark == '.' && take(' '));
    const Part second = take_number_or_month();
    const bool has_name = first.is_name || second.is_name;
    if (is_spaced && has_name) {
      take('.');
      if (!take_gap()) return false;
    } else if (mark == ' ' || !take(mark) || (is_spaced && !take(' '))) {
      return false;
    }
    const Part third = take_number();

    moment.has_date = true;
    moment.has_short_year = first.digits != 4 && third.digits != 4;
    if (first.digits == 4 || has_name) {
      moment.days.fill(first.digits == 4 ? days_of(first, second, third)
                       : first.is_name   ? days_of(third, first, second)
                                         : days_of(third, second, first));
      return moment.days[0].has_value();
    }
    // Versions and section numbers look like 1.2.10.
    if (moment.has_short_year && mark != '/' && (first.digits < 2 || second.digits < 2)) return false;
    moment.has_dots = mark == '.';
    moment.days = {days_of(third, second, first), days_of(third, first, second),
                   moment.has_short_year ? days_of(first, second, third) : std::nullopt};
    return moment.days[0] || moment.days[1] || moment.days[2];
  }

  bool take_time(Moment& moment) {
    Part hour = take_number(2);
    if (hour.digits == 0 || !take(':')) return false;
    const Part minute = take_number(2);
    const bool has_seconds = take(':');
    const Part second = has_seconds ? take_number(2) : Part{.digits = 2};
    if (minute.digits != 2 || second.digits != 2 || hour.value > 23 || minute.value > 59 || second.value > 59)
      return false;
    int64_t micros = second.value * int64_t{1'000'000};
    if (has_seconds && (take('.') || take(','))) {
      Part fraction = take_number(6);
      if (fraction.digits == 0) return false;
      for (; fraction.digits < 6; ++fraction.digits) fraction.value *= 10;
      micros += fraction.value;
      while (take('0')) continue;
    }
    moment.is_doubtful = hour.digits == 1 && !has_seconds;
    if (rest_.size() > 1) {
      if (!take(' ')) take_word("\u202F");
      if (const bool is_morning = take_word("am"); is_morning || take_word("pm")) {
        if (hour.value == 0 || hour.value > 12) return false;
        hour.value = hour.value % 12 + (is_morning ? 0 : 12);
        moment.is_doubtful = false;
        take(' ');
      }
    }
    moment.micros = (hour.value * 60 + minute.value) * micros_per_minute + micros;
    return moment.has_time = true;
  }

  bool take_zone(Moment& moment) {
    moment.utc_offset_micros = 0;
    if (take('Z') || take('z')) return true;
    if ((take_word("utc") || take_word("gmt")) && rest_.empty()) return true;
    const bool is_west = take('-');
    if (!is_west && !take('+')) return false;
    const Part hours = take_number(2);
    const Part minutes = take(':') || !rest_.empty() ? take_number(2) : Part{.digits = 2};
    moment.utc_offset_micros = (is_west ? -1 : 1) * (hours.value * 60 + minutes.value) * micros_per_minute;
    return hours.digits == 2 && minutes.digits == 2 && hours.value < 24 && minutes.value < 60;
  }

  std::string_view rest_;
};

// The usual spelling in large files, which the strict parsers read several times faster.
bool parse_iso(std::string_view text, Moment& moment) {
  constexpr size_t date_bytes = 10;
  if (text.size() < date_bytes || text[4] != '-' || text.starts_with("0000")) return false;
  if (text.size() == date_bytes) {
    const auto days = parse_date(text);
    moment.days.fill(days);
    return moment.has_date = days.has_value();
  }
  const auto parsed = parse_timestamp(text);
  if (!parsed) return false;
  moment.days.fill(static_cast<int32_t>(iceberg::floor_div(parsed->micros, iceberg::micros_per_day)));
  moment.micros = iceberg::floor_mod(parsed->micros, iceberg::micros_per_day);
  if (parsed->has_zone) moment.utc_offset_micros = 0;
  return moment.has_date = moment.has_time = true;
}

}  // namespace

std::optional<Moment> parse_moment(std::string_view text) {
  std::optional<Moment> moment(std::in_place);
  if (!parse_iso(text, *moment) && !MomentParser(text).parse(*moment)) moment.reset();
  return moment;
}

}  // namespace calve::files
