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

// Each says whether to go on.
struct BodyReceiver {
  std::function<bool(std::string_view)> on_bytes;
  // Before each part of a form, with its file's name if it has one. Without it, a form is `invalid`.
  std::function<bool(const std::string&)> on_part;
};

struct IncomingRequest {
  std::string method;
  std::vector<std::string> path;  // Its segments, unescaped.
  Form query;
  std::vector<std::pair<std::string, std::string>> parameters;  // The same in order, with any repeats.
  Headers headers;                                              // By names in lower case.
  // Nothing is read until this is called, so a request that is refused costs no memory. Call it once at most.
  // A body longer than `bytes_max` is `unsupported`, and one that breaks off is `invalid`.
  std::function<Result<std::string>(size_t bytes_max)> read_body;
  // In its place, for a body that is large or compressed. Nothing is decompressed.
  std::function<Result<>(const BodyReceiver&)> stream_body;
};

// Serves on threads of its own, from start() until it is destroyed.
class HttpServer {
 public:
  // Each open connection has a thread, and engines keep many open.
  static constexpr size_t connections_max = 512;
  static constexpr size_t body_bytes_max = 4_GiB;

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
