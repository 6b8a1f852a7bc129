#pragma once

#include "base/result.h"
#include "base/text.h"

namespace calve::kafka {

// Where a truncated log parts from what was read, if a fetcher's failure says. librdkafka gives it only in
// words.
inline std::optional<int64_t> parting_offset(const Error& truncation) {
  constexpr std::string_view lead = "broker end offset is ";
  const size_t at = truncation.message.find(lead);
  if (at == std::string::npos) return std::nullopt;
  const std::string_view rest = std::string_view(truncation.message).substr(at + lead.size());
  return parse_number<int64_t>(rest.substr(0, rest.find(' ')));
}

}  // namespace calve::kafka
