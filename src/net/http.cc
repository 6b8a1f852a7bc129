#include "net/http.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <vector>

#include <curl/curl.h>

#include "base/text.h"
#include "base/variables.h"
#include "net/http_server.h"

namespace calve::net {
namespace {

template <typename Object, auto Destroy>
using Owned = std::unique_ptr<Object, decltype([](Object* object) { Destroy(object); })>;
using Session = Owned<CURL, curl_easy_cleanup>;

struct Exchange {
  size_t answer_bytes_max = 0;
  Response response;
  int sends = 0;  // libcurl sends a request again when a connection that it had kept turns out dead.
};

size_t collect(char* bytes, size_t /*one*/, size_t count, void* target) {
  auto& exchange = *static_cast<Exchange*>(target);
  if (exchange.response.body.size() + count > exchange.answer_bytes_max) return 0;
  exchange.response.body.append(bytes, count);
  return count;
}

int count_send(void* target, char* /*address*/, char* /*own_address*/, int /*port*/, int /*own_port*/) {
  ++static_cast<Exchange*>(target)->sends;
  return CURL_PREREQFUNC_OK;
}

Result<Response> conclude(CURL* session, CURLcode outcome, const char* detail, bool is_change,
                          Exchange exchange) {
  const ErrorKind kind =
      is_change && exchange.sends > 0 ? ErrorKind::unknown_outcome : ErrorKind::unavailable;
  if (outcome == CURLE_WRITE_ERROR)
    return fail(kind, "the answer is longer than {}", format_bytes(exchange.answer_bytes_max));
  if (outcome != CURLE_OK) {
    return fail(kind, "{}{}", detail[0] != '\0' ? detail : curl_easy_strerror(outcome),
                outcome == CURLE_PEER_FAILED_VERIFICATION ? "; name its authority with 'ca_file'" : "");
  }
  long status = 0;
  curl_easy_getinfo(session, CURLINFO_RESPONSE_CODE, &status);
  if (is_change && exchange.sends > 1 && status / 100 != 2)
    return fail(kind, "the connection broke, and a second try got HTTP {}", status);
  exchange.response.status = static_cast<int>(status);
  for (curl_header* header = curl_easy_nextheader(session, CURLH_HEADER, -1, nullptr); header != nullptr;
       header = curl_easy_nextheader(session, CURLH_HEADER, -1, header)) {
    if (header->index + 1 < header->amount) {
      exchange.response.earlier_headers.emplace(fold_case(header->name), header->value);
    } else {
      exchange.response.headers[fold_case(header->name)] = header->value;
    }
  }
  return std::move(exchange.response);
}

class CurlClient final : public HttpClient {
 public:
  explicit CurlClient(Tls tls) : tls_(std::move(tls)) {
    if (tls_.ca_file.empty()) tls_.ca_file = system_authorities();
  }

  Result<Response> send(const Request& request) override {
    Session session = take_session();
    Result<Response> response = send(session.get(), request);
    curl_easy_reset(session.get());  // Its connections stay open.
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(session));
    return response;
  }

 private:
  Session take_session() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return Session(curl_easy_init());
    Session session = std::move(idle_.back());
    idle_.pop_back();
    return session;
  }

  Result<Response> send(CURL* session, const Request& request) const {
    const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(session, option, value); };
    const auto set_text = [&](CURLoption option, const std::string& text) {
      if (!text.empty()) set(option, text.c_str());
    };
    Headers headers = request.headers;
    std::optional<UserPassword> user = request.basic;
    if (request.aws) {
      const auto& [key_id, secret, session_token] = request.aws->credentials;
      user = {key_id, secret};
      if (!session_token.empty()) headers["X-Amz-Security-Token"] = session_token;
      set_text(CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:{}", request.aws->region, request.aws->service));
    }
    if (user) {
      set(CURLOPT_USERNAME, user->user.c_str());
      set(CURLOPT_PASSWORD, user->password.c_str());
    }
    Owned<curl_slist, curl_slist_free_all> lines;
    for (const auto& [name, value] : headers) {
      if (!is_header_safe(name) || !is_header_safe(value)) {
        return fail(ErrorKind::unavailable, "a request header holds a control character");
      }
      lines.reset(curl_slist_append(lines.release(), fmt::format("{}: {}", name, value).c_str()));
    }
    if (request.body) {
      set(CURLOPT_POSTFIELDS, request.body->c_str());
      set(CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body->size()));
    }
    if (is_on_loopback(request.url)) set(CURLOPT_PROXY, "");

    Exchange exchange{request.answer_bytes_max};
    std::array<char, CURL_ERROR_SIZE> detail{};
    set_text(CURLOPT_URL, request.url);
    set_text(CURLOPT_CUSTOMREQUEST, request.method);
    set_text(CURLOPT_CAINFO, tls_.ca_file);
    set_text(CURLOPT_SSLCERT, tls_.certificate_file);
    set_text(CURLOPT_SSLKEY, tls_.key_file);
    set_text(CURLOPT_KEYPASSWD, tls_.key_password);
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_USERAGENT, "calve");
    set(CURLOPT_HTTPHEADER, lines.get());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT_MS, connect_patience / 1ms);
    set(CURLOPT_TIMEOUT_MS, request.time_limit / 1ms);
    set(CURLOPT_LOW_SPEED_TIME, silence_patience / 1s);
    set(CURLOPT_LOW_SPEED_LIMIT, 100L);
    set(CURLOPT_EXPECT_100_TIMEOUT_MS, 0L);
    set(CURLOPT_PREREQFUNCTION, count_send);
    set(CURLOPT_PREREQDATA, &exchange);
    set(CURLOPT_WRITEFUNCTION, collect);
    set(CURLOPT_WRITEDATA, &exchange);
    set(CURLOPT_ERRORBUFFER, detail.data());

    const CURLcode outcome = curl_easy_perform(session);
    return conclude(session, outcome, detail.data(), request.is_change, std::move(exchange));
  }

  Tls tls_;
  std::mutex mutex_;
  std::vector<Session> idle_;
};

}  // namespace

std::shared_ptr<HttpClient> make_http_client(Tls tls) { return std::make_shared<CurlClient>(std::move(tls)); }

std::string system_authorities() {
  for (const std::string& path : std::to_array<std::string>(
           {variable("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt",
            "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"})) {
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return {};
}

bool is_on_loopback(const std::string& url) {
  const Owned<CURLU, curl_url_cleanup> parsed(curl_url());
  char* found = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parsed.get(), CURLUPART_HOST, &found, 0) != CURLUE_OK)
    return false;
  const std::string host = Owned<char, curl_free>(found).get();
  return host == "[::1]" || is_loopback(host);
}

std::string url_escape(std::string_view text) {
  if (text.empty()) return {};
  return Owned<char, curl_free>(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size()))).get();
}

Result<BaseUrl> parse_base_url(const std::string& text) {
  const Owned<CURLU, curl_url_cleanup> url(curl_url());
  const auto part = [&](CURLUPart which, unsigned flags = 0) -> std::optional<std::string> {
    char* found = nullptr;
    if (curl_url_get(url.get(), which, &found, flags) != CURLUE_OK) return std::nullopt;
    return Owned<char, curl_free>(found).get();
  };
  const std::string full = text.contains("://") ? text : "http://" + text;
  if (curl_url_set(url.get(), CURLUPART_URL, full.c_str(), 0) != CURLUE_OK ||
      (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https") || part(CURLUPART_QUERY) ||
      part(CURLUPART_FRAGMENT)) {
    return fail(ErrorKind::invalid, "expected an address like http://HOST:PORT or https://HOST/PATH");
  }
  BaseUrl base;
  if (const auto user = part(CURLUPART_USER, CURLU_URLDECODE)) {
    base.basic = {*user, part(CURLUPART_PASSWORD, CURLU_URLDECODE).value_or("")};
  }
  for (const CURLUPart secret : {CURLUPART_USER, CURLUPART_PASSWORD})
    curl_url_set(url.get(), secret, nullptr, 0);
  base.url = part(CURLUPART_URL).value_or("");
  while (base.url.ends_with('/')) base.url.pop_back();
  return base;
}

bool is_header_safe(std::string_view text) {
  return std::ranges::none_of(text, [](unsigned char byte) { return byte < 0x20 || byte == 0x7F; });
}

}  // namespace calve::net
