#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/http.h"

namespace calve::net {

struct Endpoint {
  std::string host = "127.0.0.1";
  uint16_t port = 0;

  // "HOST:PORT", "[::1]:PORT", or only a port, which is on loopback.
  static Result<Endpoint> parse(std::string_view text);
  friend std::string format_as(const Endpoint& endpoint) {
    return endpoint.host.contains(':') ? fmt::format("[{}]:{}", endpoint.host, endpoint.port)
                                       : fmt::format("{}:{}", endpoint.host, endpoint.port);
  }
};

// True of "localhost", 127.0.0.0/8 and ::1. No name is looked up, since whoever owns it could change the
// answer.
bool is_loopback(const std::string& host);

using Form = std::map<std::string, std::string>;
// Reads a query or a form, "a=1&b=two+words".
Form parse_form(std::string_view text);

struct IncomingRequest {
  std::string method;
  std::vector<std::string> path;  // Its segments, unescaped.
  Form query;
  Headers headers;  // By names in lower case.
  // Nothing is read until this is called, so a request that is refused costs no memory. Call it once at most.
  // A body longer than `bytes_max` is `unsupported`, and one that breaks off is `invalid`.
  std::function<Result<std::string>(size_t bytes_max)> read_body;
};

// Serves on threads of its own, from start() until it is destroyed.
class HttpServer {
 public:
  using Handler = std::function<Response(const IncomingRequest&)>;

  // With a certificate in `tls`, it speaks only HTTPS. A port that is taken is `already_exists`.
  static Result<std::unique_ptr<HttpServer>> start(const Endpoint& endpoint, const Tls& tls, Handler handler);
  // Whether start() could use the certificate and its key.
  static Result<> check(const Tls& tls);
  virtual ~HttpServer() = default;

  // With the port that it got: "http://127.0.0.1:8181".
  [[nodiscard]] virtual std::string url() const = 0;
};

}  // namespace calve::net
