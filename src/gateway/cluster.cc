#include "gateway/cluster.h"

#include "base/crypto.h"
#include "base/encoding.h"
#include "gateway/protocol.h"
#include "iceberg/json.h"

namespace calve::gateway {
namespace {

constexpr size_t page_bytes_max = 64_MiB;
constexpr Duration look_up_patience = 5s;
constexpr size_t address_hash_bytes = 4;

}  // namespace

Cluster::Cluster(ClusterSettings settings, std::shared_ptr<net::HttpClient> http)
    : settings_(std::move(settings)),
      id_(settings_.name + "@" + to_hex(crypto::sha256(settings_.url).substr(0, address_hash_bytes))),
      http_(std::move(http)) {}

Result<net::Response> Cluster::send(const std::string& path, const std::string& user,
                                    net::Request request) const {
  CALVE_CHECK(path.starts_with('/'));
  request.url = settings_.url + path;
  request.answer_bytes_max = page_bytes_max;
  request.headers[user_header] = user;
  if (!settings_.password.empty()) request.basic = {settings_.user, settings_.password};
  if (!settings_.token.empty()) request.headers["authorization"] = "Bearer " + settings_.token;
  return http_->send(request);
}

Result<std::string> Cluster::look_up(const std::string& path) const {
  net::Response response = CALVE_TRY(send(path, settings_.user, {.time_limit = look_up_patience}));
  if (response.status == 200) return std::move(response.body);
  const bool is_refused = response.status == 401 || response.status == 403;
  return fail(ErrorKind::unavailable, "it answers {} with HTTP {}{}", path, response.status,
              is_refused ? "; check the cluster's 'user', and its 'password' or 'token'" : "");
}

Result<int64_t> Cluster::check() const {
  namespace json = iceberg::json;
  const json::Json info = json::parse(CALVE_TRY(look_up("/v1/info"))).value_or(json::Json());
  if (json::get<bool>(info, "coordinator") != true)
    return fail(ErrorKind::unavailable, "it is no Trino coordinator; check the cluster's 'url'");
  if (json::get<bool>(info, "starting") == true) return fail(ErrorKind::unavailable, "it is starting");
  const std::string queries = CALVE_TRY(look_up("/v1/queryState"));
  return std::ssize(CALVE_TRY(in_context("its list of queries", json::split_array(queries))));
}

Result<std::optional<std::string>> Cluster::owner_of(const std::string& query_id,
                                                     const std::string& asker) const {
  const net::Response response =
      CALVE_TRY(send("/v1/queryState/" + query_id, asker, {.time_limit = look_up_patience}));
  if (net::is_passing(response.status)) return fail(ErrorKind::unavailable, "HTTP {}", response.status);
  if (response.status != 200) return std::nullopt;
  return iceberg::json::get_optional<std::string>(CALVE_TRY(iceberg::json::parse(response.body)), "user");
}

std::vector<ClusterHandle> connect_clusters(const Settings& settings) {
  std::vector<ClusterHandle> clusters;
  clusters.reserve(settings.clusters.size());
  for (const ClusterSettings& cluster : settings.clusters)
    clusters.push_back(std::make_shared<const Cluster>(cluster, net::make_http_client(cluster.tls)));
  return clusters;
}

}  // namespace calve::gateway
