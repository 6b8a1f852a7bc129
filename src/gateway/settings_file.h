#pragma once

#include <filesystem>

#include "gateway/settings.h"

namespace calve::gateway {

// Reads `gateway` and `access` from the text of calve.yaml, and leaves the rest alone. Every failure is
// `invalid`, and names the line.
Result<Settings> parse_settings(const std::string& text, const std::filesystem::path& file);
Result<Settings> load_settings(const std::filesystem::path& file);

}  // namespace calve::gateway
