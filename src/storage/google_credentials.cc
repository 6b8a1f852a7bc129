#include "storage/google_credentials.h"

#include <fstream>

#include <jwt-cpp/traits/nlohmann-json/defaults.h>

#include "base/text.h"
#include "base/variables.h"

namespace calve::storage {
namespace {

using nlohmann::json;

constexpr const char* scope = "https://www.googleapis.com/auth/devstorage.read_write";
constexpr const char* usual_token_url = "https://oauth2.googleapis.com/token";

std::string find_file(const std::string& given) {
  if (!given.empty()) return given;
  if (std::string named = variable("GOOGLE_APPLICATION_CREDENTIALS"); !named.empty()) return named;
  const std::string gclouds = variable("HOME") + "/.config/gcloud/application_default_credentials.json";
  return std::ifstream(gclouds) ? gclouds : "";
}

net::Request as_service_account(const json& account) {
  const std::string url = account.value("token_uri", usual_token_url);
  const auto now = std::chrono::system_clock::now();
  const std::string assertion = jwt::create()
                                    .set_type("JWT")
                                    .set_key_id(account.value("private_key_id", ""))
                                    .set_issuer(account.at("client_email"))
                                    .set_audience(url)
                                    .set_issued_at(now)
                                    .set_expires_at(now + 1h)
                                    .set_payload_claim("scope", jwt::claim(std::string(scope)))
                                    .sign(jwt::algorithm::rs256("", account.at("private_key")));
  return {.url = url,
          .body = fmt::format("grant_type={}&assertion={}",
                              net::url_escape("urn:ietf:params:oauth:grant-type:jwt-bearer"), assertion)};
}

net::Request as_user(const json& user) {
  std::string form = "grant_type=refresh_token";
  for (const char* name : {"client_id", "client_secret", "refresh_token"}) {
    form += fmt::format("&{}={}", name, net::url_escape(user.at(name).get<std::string>()));
  }
  return {.url = user.value("token_uri", usual_token_url), .body = form};
}

net::Request as_machine() {
  const std::string host = variable("GCE_METADATA_HOST");
  return {.url = fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                             host.empty() ? "metadata.google.internal" : host),
          .headers = {{"Metadata-Flavor", "Google"}}};
}

// The parser's own message would quote the secret.
Result<net::Request> request_from(const std::string& path) try {
  const json stored = json::parse(std::ifstream(path));
  const std::string type = stored.at("type");
  if (type == "service_account") return as_service_account(stored);
  if (type == "authorized_user") return as_user(stored);
  return fail(ErrorKind::unavailable,
              "{} has credentials of the type {}; Calve takes service_account and authorized_user", path,
              printable(excerpt(type)));
} catch (const std::exception&) {
  return fail(ErrorKind::unavailable,
              "{} cannot be read as Google's credentials; check storage.gcs.credentials_file or "
              "GOOGLE_APPLICATION_CREDENTIALS",
              path);
}

}  // namespace

Result<net::Token> fetch_google_token(const std::string& file, net::HttpClient& http) {
  if (const std::string path = find_file(file); !path.empty()) {
    return net::request_token(http, CALVE_TRY(request_from(path)), "check the credentials in " + path);
  }
  return in_context("neither storage.gcs.credentials_file nor GOOGLE_APPLICATION_CREDENTIALS is set",
                    net::request_token(http, as_machine(), "give the machine a service account"));
}

}  // namespace calve::storage
