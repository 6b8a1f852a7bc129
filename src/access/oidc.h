#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "access/grants.h"
#include "net/http.h"

namespace calve::access {

struct OidcOptions {
  std::string issuer;
  std::string audience;
  std::string jwks_url;  // Empty: as the issuer's discovery document says.
  // Holds one text or a list. Dots lead into objects, unless there is a claim of the whole name.
  std::string claim = "sub";
  std::map<std::string, std::vector<Grant>> grants;  // By the claim's values.
  net::Tls tls;
};

// Checks the JSON Web Tokens of one outside issuer. Thread-safe.
class OidcIssuer {
 public:
  OidcIssuer(OidcOptions options, std::shared_ptr<net::HttpClient> http, const Clock& clock)
      : options_(std::move(options)), http_(std::move(http)), clock_(clock) {}

  // A token that is not good is `denied`. One that cannot be judged, as the issuer is down, is `unavailable`.
  Result<Client> check_token(const std::string& token);
  // Whether the issuer's keys can be had.
  Result<> check() const;

 private:
  using PublicKeys = std::multimap<std::string, std::string>;  // PEM, by id.

  [[nodiscard]] Result<PublicKeys> fetch_keys() const;
  static Result<> require_some(const PublicKeys& keys);
  Result<std::vector<std::string>> keys_with_id(const std::string& id);

  OidcOptions options_;
  std::shared_ptr<net::HttpClient> http_;
  const Clock& clock_;
  std::mutex mutex_;
  PublicKeys keys_;
  Result<> last_fetch_;
  std::optional<Duration> tried_at_;
};

}  // namespace calve::access
