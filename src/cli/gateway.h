#pragma once

#include <string>

#include "service/config.h"

namespace calve::cli {

struct GatewayArguments {
  enum class Verb { serve, status, drain, resume };
  Verb verb = Verb::serve;
  std::string cluster;
  bool waits = false;
  bool as_json = false;
};
Result<> run_gateway(const service::Overrides& overrides, const GatewayArguments& arguments);

}  // namespace calve::cli
