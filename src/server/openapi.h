#pragma once

#include <string_view>

namespace calve::server {

// The text of docs/openapi.json.
std::string_view openapi_description();

}  // namespace calve::server
