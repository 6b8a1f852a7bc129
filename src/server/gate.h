#pragma once

#include "access/keys.h"
#include "access/options.h"
#include "net/http_server.h"
#include "server/reply.h"

namespace calve::server {

// Decides who a request is from. Thread-safe.
class Gate {
 public:
  // With `admits_strangers`, a request that has no credentials may do anything.
  Gate(const access::Options& options, bool admits_strangers, control::Control& control, const Clock& clock);

  // Refuses what a web page may have made a browser send.
  [[nodiscard]] Outcome<> check_source(const net::IncomingRequest& request) const;
  Outcome<access::Client> identify(const net::IncomingRequest& request);

  // OAuth 2's token endpoint, whose errors have a form of their own.
  net::Response issue_token(const net::IncomingRequest& request);

 private:
  Result<access::Client> check_credentials(const std::string& header);

  bool admits_strangers_;
  Duration token_lifetime_;
  access::Keyring keyring_;
  std::optional<access::OidcIssuer> oidc_;
};

}  // namespace calve::server
