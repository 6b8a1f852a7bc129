#pragma once

#include "access/grants.h"

namespace calve::gateway::testing {

inline access::Client key_of(const std::string& name, std::string_view grant = "admin:*") {
  return {.name = "the key " + name, .grants = {*access::Grant::parse(grant)}, .user = name, .has_key = true};
}

inline access::Client token_of(const std::string& subject, std::vector<std::string> groups = {}) {
  return {"the token of " + subject, {{access::Level::admin}}, subject, std::move(groups)};
}

}  // namespace calve::gateway::testing
