#pragma once

#include <string>
#include <string_view>

#include "files/options.h"

namespace calve::files {

// These two give nothing for other text.
std::string_view marked_encoding(std::string_view start);
std::string_view unmarked_utf16(std::string_view start);

// UTF-8, Windows-1252 or Windows-1251, for text that is not all ASCII. Where it seems to be in another
// encoding, or could be in either code page, the error names the setting.
Result<std::string> detect_encoding(std::string_view sample, const Options& options);

}  // namespace calve::files
