#include "base/time_text.h"

#include <array>

#include "base/text.h"
#include "base/units.h"

namespace calve {
namespace {

constexpr int64_t micros_per_second = 1'000'000;
constexpr int64_t micros_per_day = 86'400 * micros_per_second;
constexpr size_t date_length = 10;

bool is_digit(char character) { return character >= '0' && character <= '9'; }

// Negative unless both characters are digits.
int two_digits(std::string_view text, size_t at) {
  if (!is_digit(text[at]) || !is_digit(text[at + 1])) return -1;
  return (text[at] - '0') * 10 + (text[at + 1] - '0');
}

// Reads HH:MM:SS[.fraction] off the front of `text`.
[[gnu::always_inline]] inline std::optional<int64_t> take_time_of_day(std::string_view& text) {
  if (text.size() < 8 || text[2] != ':' || text[5] != ':') return std::nullopt;
  const int hour = two_digits(text, 0);
  const int minute = two_digits(text, 3);
  const int second = two_digits(text, 6);
  if ((hour | minute | second) < 0 || hour > 23 || minute > 59 || second > 59) return std::nullopt;
  int64_t micros = ((hour * 60 + minute) * 60 + second) * micros_per_second;
  text.remove_prefix(8);
  if (!text.starts_with('.')) return micros;

  static constexpr std::array<int64_t, 7> weights{0, 100'000, 10'000, 1000, 100, 10, 1};
  size_t end = 1;
  for (; end < text.size() && is_digit(text[end]); ++end) {
    if (end >= weights.size() && text[end] != '0') return std::nullopt;
    if (end < weights.size()) micros += (text[end] - '0') * weights[end];
  }
  if (end == 1) return std::nullopt;
  text.remove_prefix(end);
  return micros;
}

// Microseconds east of UTC, from "Z", "+01:00" or "+0100".
std::optional<int64_t> parse_zone(std::string_view text) {
  if (text == "Z" || text == "z") return 0;
  const bool with_colon = text.size() == 6 && text[3] == ':';
  if ((!with_colon && text.size() != 5) || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  const int hours = two_digits(text, 1);
  const int minutes = two_digits(text, text.size() - 2);
  if ((hours | minutes) < 0 || hours > 23 || minutes > 59) return std::nullopt;
  return (text[0] == '-' ? -1 : 1) * (hours * 60 + minutes) * 60 * micros_per_second;
}

}  // namespace

std::optional<int32_t> parse_date(std::string_view text) {
  if (text.size() != date_length || text[4] != '-' || text[7] != '-') return std::nullopt;
  const int century = two_digits(text, 0);
  const int year = two_digits(text, 2);
  const int month = two_digits(text, 5);
  const int day = two_digits(text, 8);
  if ((century | year | month | day) < 0) return std::nullopt;
  const auto date = std::chrono::year{century * 100 + year} / month / day;
  if (!date.ok()) return std::nullopt;
  return static_cast<int32_t>(std::chrono::sys_days{date}.time_since_epoch().count());
}

std::optional<int64_t> parse_time_of_day(std::string_view text) {
  const auto micros = take_time_of_day(text);
  return text.empty() ? micros : std::nullopt;
}

std::optional<ParsedTimestamp> parse_timestamp(std::string_view text) {
  if (text.size() <= date_length) return std::nullopt;
  const char separator = text[date_length];
  if (separator != 'T' && separator != 't' && separator != ' ') return std::nullopt;
  const auto days = parse_date(text.substr(0, date_length));
  text.remove_prefix(date_length + 1);
  const auto time = take_time_of_day(text);
  if (!days || !time) return std::nullopt;
  const int64_t local = *days * micros_per_day + *time;
  if (text.empty()) return ParsedTimestamp{local, false};
  const auto zone = parse_zone(text);
  if (!zone) return std::nullopt;
  return ParsedTimestamp{local - *zone, true};
}

Result<Instant> parse_instant(std::string_view text, Instant now) {
  text = trim(text);
  if (text == "now") return now;
  if (text.ends_with("ago")) return now - CALVE_TRY(parse_duration(text.substr(0, text.size() - 3)));

  constexpr size_t minutes_end = 16;
  std::string full(text);
  if (full.size() == date_length) full += "T00:00";
  if (full.size() == minutes_end || (full.size() > minutes_end && full[minutes_end] != ':')) {
    full.insert(minutes_end, ":00");
  }
  if (const auto parsed = parse_timestamp(full)) return from_epoch_micros(parsed->micros);
  return fail(ErrorKind::invalid,
              "'{}' is not a time; write it like 2026-01-05T09:30:00Z, 2026-01-05 or '2h ago'",
              excerpt(text));
}

std::string format_date(int32_t days) {
  const std::chrono::year_month_day date{std::chrono::sys_days{std::chrono::days{days}}};
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()));
}

std::string format_instant(Instant time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::hh_mm_ss clock{time - day};
  const int64_t micros = clock.subseconds().count();
  std::string fraction;
  if (micros != 0) {
    fraction = micros % 1000 == 0 ? fmt::format(".{:03}", micros / 1000) : fmt::format(".{:06}", micros);
  }
  return fmt::format("{}T{:02}:{:02}:{:02}{}Z",
                     format_date(static_cast<int32_t>(day.time_since_epoch().count())), clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), fraction);
}

}  // namespace calve
