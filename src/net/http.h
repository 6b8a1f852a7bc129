#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/units.h"
#include "net/aws.h"

namespace calve::net {

using Headers = std::map<std::string, std::string>;

struct UserPassword {
  std::string user;
  std::string password;
};

struct AwsSigning {
  std::string region;
  std::string service;
  AwsCredentials credentials;
};

struct Request {
  std::string url;
  Headers headers;
  std::optional<std::string> body;  // With one, the method is POST.
  std::optional<UserPassword> basic;
  std::optional<AwsSigning> aws;
  std::string method;  // For any other.
  // It must not pass for having failed if it may have been applied.
  bool is_change = false;
  size_t answer_bytes_max = 16_MiB;
  Duration time_limit = 10min;
};

struct Response {
  int status = 0;
  std::string body;
  Headers headers;  // A client gives their names in lower case.
  // Of a header that is given several times, the values before the last.
  std::multimap<std::string, std::string> earlier_headers;
};

// Whether an answer with this status may be different if the request is sent again.
constexpr bool is_passing(int status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501);
}

constexpr Duration connect_patience = 4s;
constexpr Duration silence_patience = 15s;

// Paths of PEM files.
struct Tls {
  std::string ca_file;  // Empty: the system's authorities.
  std::string certificate_file;
  std::string key_file;
  std::string key_password;
};

// Thread-safe. It follows no redirects, so credentials go only where they were meant to.
class HttpClient {
 public:
  virtual ~HttpClient() = default;
  // Any status is a success. No answer within some seconds, or one that is too long, is `unavailable`. For a
  // change it is `unknown_outcome` once the request may have left, and so is a refusal of a request that
  // had to be sent twice.
  virtual Result<Response> send(const Request& request) = 0;
};

std::shared_ptr<HttpClient> make_http_client(Tls tls = {});

// The file of authorities that this system trusts. A bundled library would look on the machine that built it.
std::string system_authorities();
// Such an address is never reached through a proxy.
bool is_on_loopback(const std::string& url);
// Whether nobody on the way could change an answer from there.
inline bool is_private(const std::string& url) {
  return url.starts_with("https://") || (url.starts_with("http://") && is_on_loopback(url));
}

// For one segment of a path, or one value of a query or a form.
std::string url_escape(std::string_view text);

struct BaseUrl {
  std::string url;  // Without credentials or a last slash, so it is safe to show.
  std::optional<UserPassword> basic;
};
// Fails with `invalid`, and without quoting the text, unless it is an http or https address.
Result<BaseUrl> parse_base_url(const std::string& text);

// Whether the text can be a header's name or value without ending the line.
bool is_header_safe(std::string_view text);

}  // namespace calve::net
