#include <nlohmann/json.hpp>

#include "base/text.h"
#include "registry/registry.h"

namespace calve::registry {
namespace {

using nlohmann::json;

class GlueRegistry final : public Registry {
 public:
  GlueRegistry(GlueOptions options, std::shared_ptr<net::HttpClient> http)
      : options_(std::move(options)), http_(std::move(http)) {
    if (options_.endpoint.empty()) options_.endpoint = net::aws_endpoint("glue", options_.region);
  }

  Result<std::shared_ptr<const Schema>> find(const SchemaId& id, const std::string& /*subject*/) override
      try {
    const auto [status, body, answer_headers, earlier_headers] =
        CALVE_TRY(in_context("cannot reach Glue at " + options_.endpoint,
                             http_->send({.url = options_.endpoint + "/",
                                          .headers = {{"Content-Type", "application/x-amz-json-1.1"},
                                                      {"X-Amz-Target", "AWSGlue.GetSchemaVersion"}},
                                          .body = json{{"SchemaVersionId", id.text}}.dump(),
                                          .aws = net::AwsSigning{options_.region, "glue",
                                                                 CALVE_TRY(net::find_aws_credentials())}})));
    const json answer = json::parse(body);
    if (status != 200) {
      const std::string problem = answer.value("__type", "");
      if (problem.ends_with("EntityNotFoundException")) {
        return fail(ErrorKind::not_found, "Glue in {} has no such schema version", options_.region);
      }
      return fail(ErrorKind::unavailable,
                  "Glue answers HTTP {} ({}); check that the AWS credentials may call glue:GetSchemaVersion",
                  status, excerpt(problem));
    }
    const auto arn = answer.at("SchemaArn").get<std::string>();
    return std::make_shared<Schema>(
        Schema{.language = CALVE_TRY(parse_language(answer.at("DataFormat"))),
               .text = answer.at("SchemaDefinition"),
               .registrations = {{arn.substr(arn.find('/') + 1), answer.at("VersionNumber")}}});
  } catch (const json::exception&) {
    return fail(ErrorKind::unavailable, "{} does not answer as Glue would; check its address",
                options_.endpoint);
  }

  Result<bool> has_subject(const std::string& /*subject*/) override { return false; }

  // By the one call that reading needs permission for.
  Result<> check() override {
    const auto found = find({SchemaId::Kind::glue, "00000000-0000-4000-8000-000000000000"}, "");
    if (found || found.error().kind == ErrorKind::not_found) return {};
    return std::unexpected(found.error());
  }

 private:
  GlueOptions options_;
  std::shared_ptr<net::HttpClient> http_;
};

}  // namespace

std::unique_ptr<Registry> make_glue_registry(GlueOptions options, std::shared_ptr<net::HttpClient> http) {
  return std::make_unique<GlueRegistry>(std::move(options), std::move(http));
}

}  // namespace calve::registry
