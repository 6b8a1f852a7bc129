#pragma once

#include <string>

#include "base/clock.h"
#include "base/result.h"

namespace calve::net {

struct AwsCredentials {
  std::string key_id;
  std::string secret;
  std::string session_token;

  bool operator==(const AwsCredentials&) const = default;
};

// Call it before any other use of AWS's SDK. Thread-safe, like the rest.
void start_aws_sdk();

// From AWS's usual chain: the environment, profiles, web identity, and the container's or the instance's
// role. Finding none is `unavailable`.
Result<AwsCredentials> find_aws_credentials();
// From the environment or the profile; empty if neither names one.
std::string find_aws_region();

// "https://glue.eu-west-1.amazonaws.com"
std::string aws_endpoint(std::string_view service, std::string_view region);

// What Amazon MSK takes as an OAUTHBEARER token: a signed request to connect.
constexpr Duration msk_token_lifetime = 15min;
Result<std::string> make_msk_token(const std::string& region);

}  // namespace calve::net
