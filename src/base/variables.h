#pragma once

#include <cstdlib>
#include <string>

namespace calve {

// An environment variable's value; empty if it is not set.
inline std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread changes the environment
  return value == nullptr ? "" : value;
}

}  // namespace calve
