#include "net/http_server.h"

// The library percent-decodes the values of headers, after which "a%2Cb" cannot be told from the list "a,b".
// Its header parser finds this function before its own.
namespace httplib::detail {
inline std::string decode_path_component(const std::string& value) { return value; }
}  // namespace httplib::detail

#define CPPHTTPLIB_OPENSSL_SUPPORT
#define CPPHTTPLIB_LISTEN_BACKLOG 512
#include <httplib.h>

#include "base/log.h"
#include "base/text.h"
#include "net/connection_threads.h"

namespace calve::net {
namespace {

constexpr size_t waiting_connections_max = 512;
constexpr Duration idle_patience = 2s;
constexpr Duration read_patience = 10s;
// A client that sends a byte now and then must not keep its thread for good.
constexpr Duration body_patience = 1min;
constexpr size_t bytes_a_second_min = 64_KiB;

// Java writes a blank as "+" in paths too, and every client escapes a real "+".
std::string unescape(const std::string& text) { return httplib::decode_query_component(text); }

std::vector<std::pair<std::string, std::string>> parse_pairs(std::string_view text) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& pair : split(text, '&')) {
    const size_t equals = pair.find('=');
    if (!pair.empty()) {
      pairs.emplace_back(unescape(pair.substr(0, equals)),
                         equals == std::string::npos ? "" : unescape(pair.substr(equals + 1)));
    }
  }
  return pairs;
}

std::unexpected<Error> body_too_long(size_t bytes_max) {
  return fail(ErrorKind::unsupported, "the body is longer than {}", format_bytes(bytes_max));
}

Result<> stream_body(const httplib::Request& request, const httplib::ContentReader& reader,
                     const BodyReceiver& receiver, size_t bytes_max) {
  if (request.get_header_value_u64("Content-Length") > bytes_max) return body_too_long(bytes_max);
  const bool is_form = request.is_multipart_form_data();
  if (is_form && !receiver.on_part)
    return fail(ErrorKind::invalid, "the body must not be a form of several parts");
  // The library would refuse it, or decompress it with no limit.
  const_cast<httplib::Request&>(request).headers.erase("Content-Encoding");
  size_t received = 0;
  const Duration began = system_clock().uptime();
  bool is_late = false;
  const auto on_bytes = [&](const char* bytes, size_t count) {
    received += count;
    is_late = system_clock().uptime() - began >=
              body_patience + 1s * static_cast<int64_t>(received / bytes_a_second_min);
    return received <= bytes_max && receiver.on_bytes({bytes, count}) && !is_late;
  };
  const bool is_whole =
      is_form
          ? reader([&](const httplib::FormData& part) { return receiver.on_part(part.filename); }, on_bytes)
          : reader(on_bytes);
  if (received > bytes_max) return body_too_long(bytes_max);
  if (is_late) {
    return fail(ErrorKind::invalid,
                "the body came too slowly; it has a minute, and a second more for each {}",
                format_bytes(bytes_a_second_min));
  }
  if (!is_whole) return fail(ErrorKind::invalid, "the body broke off");
  return {};
}

Result<std::string> read_body(const httplib::Request& request, const httplib::ContentReader& reader,
                              size_t bytes_max) {
  if (request.has_header("Content-Encoding"))
    return fail(ErrorKind::invalid, "the body must not be compressed");
  std::string body;
  CALVE_TRY(
      stream_body(request, reader, {[&](std::string_view bytes) { return body += bytes, true; }}, bytes_max));
  return body;
}

IncomingRequest translate(const httplib::Request& request, const httplib::ContentReader* reader) {
  IncomingRequest incoming{.method = request.method};
  // From the raw target, in which a slash within a name is still escaped.
  const std::string_view target = request.target;
  const size_t question = std::min(target.find('?'), target.size());
  for (const std::string& segment : split(target.substr(0, question), '/')) {
    if (!segment.empty()) incoming.path.push_back(unescape(segment));
  }
  if (question < target.size()) incoming.parameters = parse_pairs(target.substr(question + 1));
  incoming.query = incoming.parameters | std::ranges::to<Form>();
  for (const auto& [name, value] : request.headers) {
    // One that is given twice reads as a list, which no check of a single value passes.
    const auto [entry, is_new] = incoming.headers.emplace(fold_case(name), value);
    if (!is_new) entry->second += ", " + value;
  }
  incoming.read_body = [&request, reader](size_t bytes_max) {
    return reader == nullptr ? std::string() : read_body(request, *reader, bytes_max);
  };
  incoming.stream_body = [&request, reader](const BodyReceiver& receiver) {
    return reader == nullptr ? Result<>()
                             : stream_body(request, *reader, receiver, HttpServer::body_bytes_max);
  };
  return incoming;
}

Result<std::unique_ptr<httplib::Server>> make_server(const Tls& tls) {
  if (tls.certificate_file.empty()) return std::make_unique<httplib::Server>();
  auto server = std::make_unique<httplib::SSLServer>(tls.certificate_file.c_str(), tls.key_file.c_str(),
                                                     tls.ca_file.empty() ? nullptr : tls.ca_file.c_str(),
                                                     nullptr, tls.key_password.c_str());
  if (server->is_valid()) return server;
  return fail(ErrorKind::invalid,
              "{} and {} are not a certificate and its key in PEM, or 'key_password' is wrong; mend 'tls'",
              tls.certificate_file, tls.key_file);
}

class ConnectionQueue final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> job) override { return threads_.add(std::move(job)); }
  void shutdown() override { threads_.finish(); }

 private:
  ConnectionThreads threads_{HttpServer::connections_max, waiting_connections_max};
};

class Server final : public HttpServer {
 public:
  Server(std::unique_ptr<httplib::Server> server, Handler handler)
      : server_(std::move(server)), handler_(std::move(handler)) {
    // NOLINTNEXTLINE(cppcoreguidelines-owning-memory): the library takes it over
    server_->new_task_queue = [] { return new ConnectionQueue; };
    // The default, SO_REUSEPORT, would let two servers share a port.
    server_->set_socket_options(
        [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
    server_->set_tcp_nodelay(true);
    server_->set_payload_max_length(2 * body_bytes_max);
    server_->set_keep_alive_max_count(10'000);
    server_->set_keep_alive_timeout(std::chrono::duration_cast<std::chrono::seconds>(idle_patience).count());
    server_->set_read_timeout(read_patience);
    server_->set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      // The library would wait for the body of a DELETE that states none, and take the next request for it.
      if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding")) {
        const_cast<httplib::Request&>(request).set_header("Content-Length", "0");
      }
      if (request.method == "POST") return httplib::Server::HandlerResponse::Unhandled;
      answer(request, nullptr, response);
      return httplib::Server::HandlerResponse::Handled;
    });
    server_->Post(R"([\s\S]*)",
                  [this](const httplib::Request& request, httplib::Response& response,
                         const httplib::ContentReader& reader) { answer(request, &reader, response); });
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() override { server_->stop(); }

  Result<> listen(Endpoint endpoint, std::string_view scheme) {
    const int port = endpoint.port == 0 ? server_->bind_to_any_port(endpoint.host)
                     : server_->bind_to_port(endpoint.host, endpoint.port) ? endpoint.port
                                                                           : -1;
    if (port < 0) {
      const bool is_taken = errno == EADDRINUSE;
      return fail(
          is_taken ? ErrorKind::already_exists : ErrorKind::invalid, "cannot listen on {}: {}", endpoint,
          is_taken ? "the port is taken" : "this machine has no such address, or the port is reserved");
    }
    endpoint.port = static_cast<uint16_t>(port);
    url_ = fmt::format("{}://{}", scheme, endpoint);
    acceptor_ = std::jthread([this] { server_->listen_after_bind(); });
    server_->wait_until_ready();
    return {};
  }

  [[nodiscard]] std::string url() const override { return url_; }

 private:
  void answer(const httplib::Request& request, const httplib::ContentReader* reader,
              httplib::Response& response) const {
    Response given = handler_(translate(request, reader));
    response.status = given.status;
    response.body = std::move(given.body);
    for (const auto& [name, value] : given.earlier_headers) response.set_header(name, value);
    for (const auto& [name, value] : given.headers) response.set_header(name, value);
  }

  std::unique_ptr<httplib::Server> server_;
  Handler handler_;
  std::string url_;
  std::jthread acceptor_;
};

}  // namespace

Result<Endpoint> Endpoint::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  const auto port = parse_number<uint16_t>(text.substr(colon + 1));
  std::string_view host = colon == std::string_view::npos ? "127.0.0.1" : text.substr(0, colon);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  if (!port || host.empty() || host.find_first_of(is_bracketed ? "/ " : ":/ ") != std::string_view::npos) {
    return fail(
        ErrorKind::invalid,
        "'{}' is not an address; write one like 127.0.0.1:8181, or 0.0.0.0:8181 for other machines too",
        excerpt(text));
  }
  return Endpoint{std::string(host), *port};
}

bool is_loopback(const std::string& host) {
  if (in_addr address{}; inet_pton(AF_INET, host.c_str(), &address) == 1)
    return ntohl(address.s_addr) >> 24 == 127;
  return host == "::1" || fold_case(host) == "localhost";
}

Form parse_form(std::string_view text) { return parse_pairs(text) | std::ranges::to<Form>(); }

Result<> HttpServer::check(const Tls& tls) {
  return make_server(tls).transform([](const auto&) {});
}

Result<std::unique_ptr<HttpServer>> HttpServer::start(const Endpoint& endpoint, const Tls& tls,
                                                      Handler handler) {
  auto server = std::make_unique<Server>(CALVE_TRY(make_server(tls)), std::move(handler));
  CALVE_TRY(server->listen(endpoint, tls.certificate_file.empty() ? "http" : "https"));
  return server;
}

}  // namespace calve::net
