#pragma once

#include <nlohmann/json.hpp>

#include "registry/testing/fake_registry.h"

namespace calve::service::testing {

// The shop's events as producers of every age write them. Version N has the optional fields `field0` to
// `fieldN`, and `amount` is an int only in the first.
class AvroEvents {
 public:
  explicit AvroEvents(registry::testing::FakeRegistry& registry) : registry_(registry) {}

  // With the oldest version that has its field.
  std::string encode(const nlohmann::json& event);

 private:
  void register_next();

  registry::testing::FakeRegistry& registry_;
  std::vector<std::string> prefixes_;  // By version.
};

}  // namespace calve::service::testing
