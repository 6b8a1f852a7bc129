#include "service/access_check.h"

namespace calve::service {

bool admits_strangers(const Config& config) {
  return net::is_loopback(config.listen.endpoint->host) && !config.access.requires_key && !config.access.oidc;
}

Result<std::vector<std::string>> check_exposure(const Config& config, const Warehouse& warehouse) {
  const net::Endpoint& endpoint = *config.listen.endpoint;
  const bool is_exposed = !net::is_loopback(endpoint.host);
  if (!admits_strangers(config) && !config.access.oidc && CALVE_TRY(warehouse.control().keys()).empty()) {
    return fail(ErrorKind::invalid,
                "{}, and there are none; make one with `calve keys create NAME --grant 'admin:*'`, or set "
                "access.oidc",
                is_exposed ? fmt::format("other machines can reach {}, so it needs keys", endpoint)
                           : "access.require_key asks for keys");
  }
  if (!is_exposed || !config.listen.tls.certificate_file.empty()) return {};
  return std::vector{
      fmt::format("secrets reach {} in the clear; set 'tls', unless a proxy adds it", endpoint)};
}

}  // namespace calve::service
