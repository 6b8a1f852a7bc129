#pragma once

#include "net/oauth.h"

namespace calve::storage {

// A token for Cloud Storage by Google's application default credentials: `file` unless it is empty, the file
// that GOOGLE_APPLICATION_CREDENTIALS names, gcloud's own, or else the machine's service account. Every
// failure is `unavailable`.
Result<net::Token> fetch_google_token(const std::string& file, net::HttpClient& http);

}  // namespace calve::storage
