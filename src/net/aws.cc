#include "net/aws.h"

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSAuthSigner.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <aws/core/http/standard/StandardHttpRequest.h>

#include "base/encoding.h"
#include "base/variables.h"

namespace calve::net {
namespace {

std::string host_of(std::string_view service, std::string_view region) {
  return fmt::format("{}.{}.amazonaws.com{}", service, region, region.starts_with("cn-") ? ".cn" : "");
}

}  // namespace

void start_aws_sdk() {
  // Never shut down: that is not safe while other threads may be using it.
  [[maybe_unused]] static const bool has_started = [] {
    Aws::SDKOptions options;
    options.httpOptions.preservePathSeparators = true;  // Or "a//b" would be read as "a/b".
    Aws::InitAPI(options);
    return true;
  }();
}

Result<AwsCredentials> find_aws_credentials() {
  start_aws_sdk();
  static auto* const chain = new Aws::Auth::DefaultAWSCredentialsProviderChain();
  const Aws::Auth::AWSCredentials found = chain->GetAWSCredentials();
  if (found.IsEmpty()) {
    return fail(ErrorKind::unavailable,
                "there are no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                "AWS_PROFILE, or give the machine a role");
  }
  return AwsCredentials{found.GetAWSAccessKeyId(), found.GetAWSSecretKey(), found.GetSessionToken()};
}

std::string find_aws_region() {
  for (const char* name : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
    if (std::string region = variable(name); !region.empty()) return region;
  }
  start_aws_sdk();
  return Aws::Config::GetCachedConfigValue("region");
}

std::string aws_endpoint(std::string_view service, std::string_view region) {
  return "https://" + host_of(service, region);
}

Result<std::string> make_msk_token(const std::string& region) {
  const auto [key_id, secret, session_token] = CALVE_TRY(find_aws_credentials());
  // With path separators preserved, escaping the empty path would make the SDK sign it as "//".
  const Aws::Client::AWSAuthV4Signer signer(
      std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(key_id, secret, session_token),
      "kafka-cluster", region, Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::RequestDependent,
      /*urlEscapePath=*/false);

  Aws::Http::Standard::StandardHttpRequest request(Aws::Http::URI("https://" + host_of("kafka", region)),
                                                   Aws::Http::HttpMethod::HTTP_GET);
  request.AddQueryStringParameter("Action", "kafka-cluster:Connect");
  if (!signer.PresignRequest(request, msk_token_lifetime / 1s)) {
    return fail(ErrorKind::unavailable, "cannot sign a token for Amazon MSK");
  }
  request.AddQueryStringParameter("User-Agent", "calve");
  return to_base64url(fmt::format("https://{}/{}", host_of("kafka", region), request.GetQueryString()));
}

}  // namespace calve::net
