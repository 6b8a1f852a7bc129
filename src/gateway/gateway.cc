#include "gateway/gateway.h"

#include "base/log.h"
#include "gateway/admission.h"
#include "gateway/relay.h"
#include "gateway/settings_file.h"
#include "gateway/watcher.h"
#include "server/gate.h"
#include "service/text_file.h"

namespace calve::gateway {
namespace {

// It becomes part of the links that this client is given.
bool is_host(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return c < 0x80 && (std::isalnum(c) != 0 || std::string_view("._-:[]").contains(static_cast<char>(c)));
  });
}

class Front final : public Gateway {
 public:
  Front(const Settings& settings, control::Control control, Records records, std::string secret)
      : scheme_(settings.tls.certificate_file.empty() ? "http" : "https"),
        control_(std::move(control)),
        records_(std::move(records)),
        gate_(settings.access, /*admits_strangers=*/false, control_, system_clock()),
        tickets_(std::move(secret)) {}
  Front(const Front&) = delete;
  Front& operator=(const Front&) = delete;
  ~Front() override { stop_.request_stop(); }

  Result<> open(const std::filesystem::path& file, std::string text, const Settings& settings) {
    watcher_ = CALVE_TRY(Watcher::start(file, std::move(text), settings, records_, fleet_));
    auto http =
        net::HttpServer::start(settings.listen, settings.tls,
                               [this](const net::IncomingRequest& request) { return answer(request); });
    http_ = CALVE_TRY(in_context("gateway.listen", std::move(http)));
    return {};
  }

  [[nodiscard]] std::string url() const override { return http_->url(); }

 private:
  net::Response answer(const net::IncomingRequest& request) {
    // This also closes the connection, which a busy client would otherwise keep open.
    if (stop_.stop_requested()) return plain_answer(503, "this gateway is stopping; ask again");
    if (const auto source = gate_.check_source(request); !source)
      return plain_answer(source.error().status, source.error().message);
    if (request.path.size() == 1 && request.path[0] == "healthz")
      return server::json_response(R"({"status":"ok"})");
    if (request.path.size() == 1 && request.path[0] == "readyz") {
      return fleet_.takes_queries() ? server::json_response(R"({"status":"ok"})")
                                    : plain_answer(503, "no cluster takes queries");
    }

    const server::Outcome<access::Client> client = gate_.identify(request);
    if (!client) return plain_answer(client.error().status, client.error().message);
    const std::shared_ptr<const Settings> settings = watcher_->settings();
    Visit visit{*settings, *client, request, settings->public_url};
    if (visit.base_url.empty()) {
      const std::string_view host = header_in(request.headers, "host");
      if (!is_host(host)) return plain_answer(400, "the Host header must be the gateway's name and port");
      visit.base_url = fmt::format("{}://{}", scheme_, host);
    }

    // Java's client repeats a call for a page after 503, but not in every version after 429.
    const bool is_new_query = request.method == "POST" && !is_in_transaction(request.headers);
    const Admission::Place place = admission_.enter(settings->requests_max, is_new_query);
    if (!place)
      return plain_answer(is_new_query ? 429 : 503, "this gateway is at its max_requests; ask again");
    return dispatch(visit);
  }

  net::Response dispatch(const Visit& visit) {
    const std::vector<std::string>& path = visit.request.path;
    const std::string& method = visit.request.method;
    const auto is = [&](std::string_view resource, size_t segments) {
      return path.size() == segments && path[0] == "v1" && path[1] == resource;
    };
    if (is("statement", 2) && method == "POST") return relay_.submit(visit);
    if (is("statement", 3) && method == "GET") return relay_.fetch(visit, path[2]);
    if (is("statement", 3) && method == "DELETE") return relay_.cancel(visit, path[2]);
    if (is("query", 3) && (method == "GET" || method == "DELETE")) return relay_.reach_by_id(visit, path[2]);
    if (is("statement", 2) || is("statement", 3) || is("query", 3))
      return plain_answer(405, "the gateway does not take this method here");
    return plain_answer(404, "there is nothing here; the gateway serves Trino's clients, at /v1/statement");
  }

  std::string scheme_;
  control::Control control_;
  Records records_;
  server::Gate gate_;
  TicketOffice tickets_;
  std::stop_source stop_;
  Admission admission_;
  Fleet fleet_{system_clock()};
  QueryLog log_{[](const std::string& line) { log::info("query {}", line); }, system_clock()};
  Relay relay_{fleet_, tickets_, log_, system_clock(), stop_.get_token()};
  std::unique_ptr<Watcher> watcher_;
  std::unique_ptr<net::HttpServer> http_;  // Last, so that its threads end first.
};

}  // namespace

Result<std::unique_ptr<Gateway>> Gateway::start(const std::filesystem::path& file,
                                                const std::shared_ptr<storage::ObjectStore>& store,
                                                const std::string& warehouse) {
  std::string text = CALVE_TRY(service::read_small_file(file));
  const Settings settings = CALVE_TRY(parse_settings(text, file));
  control::Control control(store, warehouse);
  if (!settings.access.oidc && CALVE_TRY(control.keys()).empty()) {
    return fail(ErrorKind::invalid,
                "the gateway asks every client for a key, and {} has none; make one with `calve keys create "
                "NAME --grant 'admin:*'`, or set access.oidc",
                warehouse);
  }
  if (!net::is_loopback(settings.listen.host) && settings.tls.certificate_file.empty())
    log::warning("secrets reach {} in the clear; set gateway.tls, unless a proxy adds it", settings.listen);
  Records records(store, warehouse);
  std::string secret = CALVE_TRY(records.secret());
  auto front = std::make_unique<Front>(settings, std::move(control), std::move(records), std::move(secret));
  CALVE_TRY(front->open(file, std::move(text), settings));
  return front;
}

}  // namespace calve::gateway
