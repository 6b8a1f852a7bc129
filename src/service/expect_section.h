#pragma once

#include <array>
#include <vector>

#include "refine/options.h"
#include "service/format_section.h"

namespace calve::service {

// In the order of refine::OnFailure.
constexpr std::array failure_names{"warn", "dead_letter", "stop"};

// A list, which replaces `expectations`.
Result<> read_expectations(const YamlNode& node, const Setting& setting,
                           std::vector<refine::Expectation>& expectations);

}  // namespace calve::service
