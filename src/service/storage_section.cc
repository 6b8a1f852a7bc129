#include "service/storage_section.h"

#include "service/connection_keys.h"

namespace calve::service {
namespace {

Result<> read_s3(const YamlNode& node, storage::S3Options& s3) {
  const auto read_encryption = [&](const YamlNode& value) {
    return value.choice({"s3", "kms", "dsse-kms"}).transform([&](size_t at) {
      s3.encryption = std::array{"AES256", "aws:kms", "aws:kms:dsse"}.at(at);
    });
  };
  net::AwsCredentials& credentials = s3.credentials;
  CALVE_TRY(read_section(node, {parsed_key("endpoint", s3.endpoint, parse_url),
                                parsed_key("region", s3.region, parse_region),
                                switch_key("path_style", s3.has_path_style),
                                parsed_key("access_key_id", credentials.key_id, parse_header_text),
                                text_key("secret_access_key", credentials.secret),
                                parsed_key("session_token", credentials.session_token, parse_header_text),
                                {"encryption", read_encryption},
                                parsed_key("kms_key", s3.kms_key, parse_header_text)}));
  if (credentials.key_id.empty() != credentials.secret.empty())
    return node.complain("give both 'access_key_id' and 'secret_access_key', or neither");
  if (s3.kms_key.empty()) return {};
  if (s3.encryption == "AES256") return node.complain("'kms_key' needs 'encryption: kms'");
  if (s3.encryption.empty()) s3.encryption = "aws:kms";
  return {};
}

Result<> read_gcs(const YamlNode& node, const std::filesystem::path& base, storage::GcsOptions& gcs) {
  return read_section(node,
                      {parsed_key("endpoint", gcs.endpoint, parse_url),
                       file_key("credentials_file", gcs.credentials_file, base),
                       parsed_key("token", gcs.token, parse_header_text), text_key("kms_key", gcs.kms_key)});
}

Result<> read_azure(const YamlNode& node, storage::AzureOptions& azure) {
  CALVE_TRY(read_section(
      node, {parsed_key("endpoint", azure.endpoint, parse_url), text_key("account_key", azure.account_key),
             parsed_key("sas_token", azure.sas_token, parse_header_text),
             parsed_key("encryption_scope", azure.encryption_scope, parse_header_text)}));
  if (!azure.account_key.empty() && !azure.sas_token.empty())
    return node.complain("give only one of 'account_key' and 'sas_token'");
  return {};
}

}  // namespace

Result<> read_storage(const YamlNode& node, const std::filesystem::path& base, storage::Options& options) {
  return read_section(node,
                      {{"s3", [&](const YamlNode& value) { return read_s3(value, options.s3); }},
                       {"gcs", [&](const YamlNode& value) { return read_gcs(value, base, options.gcs); }},
                       {"azure", [&](const YamlNode& value) { return read_azure(value, options.azure); }},
                       file_key("ca_file", options.ca_file, base)});
}

}  // namespace calve::service
