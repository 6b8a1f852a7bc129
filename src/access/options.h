#pragma once

#include <optional>

#include "access/oidc.h"

namespace calve::access {

struct Options {
  bool requires_key = false;  // On loopback too.
  Duration token_lifetime = 1h;
  std::optional<OidcOptions> oidc;
};

}  // namespace calve::access
