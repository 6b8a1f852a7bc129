#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "files/options.h"

namespace calve::files {

// A date, a time of day or both, as people write them.
struct Moment {
  // Since 1970, in each DateOrder that makes it a date. None does for a time alone.
  std::array<std::optional<int32_t>, 3> days;
  int64_t micros = 0;  // Since midnight.
  std::optional<int64_t> utc_offset_micros;
  bool has_date = false;
  bool has_time = false;
  bool has_short_year = false;  // Taken to be from 1969 to 2068.
  bool has_dots = false;        // As in 03.04.2026.
  bool is_doubtful = false;     // Alone, it is as likely to be a score or a ratio: 3:15.
};

// Nothing for what microseconds cannot hold exactly.
std::optional<Moment> parse_moment(std::string_view text);

}  // namespace calve::files
