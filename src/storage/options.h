#pragma once

#include <optional>
#include <string>

#include "net/aws.h"

// How to reach each vendor's store. What is empty is left to the vendor's usual environment variables and
// credential chain.
namespace calve::storage {

struct S3Options {
  std::string endpoint;
  std::string region;
  std::optional<bool> has_path_style;  // Nothing: if there is an endpoint.
  net::AwsCredentials credentials;
  std::string encryption;  // As S3 names it: "AES256", "aws:kms" or "aws:kms:dsse".
  std::string kms_key;

  bool operator==(const S3Options&) const = default;
};

struct GcsOptions {
  std::string endpoint;
  std::string credentials_file;
  std::string token;
  std::string kms_key;

  bool operator==(const GcsOptions&) const = default;
};

struct AzureOptions {
  std::string endpoint;  // Of the account's blob service.
  std::string account_key;
  std::string sas_token;
  std::string encryption_scope;

  bool operator==(const AzureOptions&) const = default;
};

struct Options {
  S3Options s3;
  GcsOptions gcs;
  AzureOptions azure;
  std::string ca_file;  // Empty: the system's authorities.

  bool operator==(const Options&) const = default;
};

}  // namespace calve::storage
