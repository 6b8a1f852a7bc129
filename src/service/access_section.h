#pragma once

#include <filesystem>

#include "access/options.h"
#include "net/http_server.h"
#include "service/yaml_node.h"

namespace calve::service {

struct ListenConfig {
  std::optional<net::Endpoint> endpoint = net::Endpoint{.port = 8181};  // Nothing: off.
  bool is_stated = false;
  net::Tls tls;
};

// An address, or "off".
Result<> set_listen(const std::string& text, ListenConfig& listen);
Result<> read_server_tls(const YamlNode& node, const std::filesystem::path& base, net::Tls& tls);
Result<> read_access(const YamlNode& node, const std::filesystem::path& base, access::Options& options);

}  // namespace calve::service
