#pragma once

#include <filesystem>

#include "service/yaml_node.h"
#include "storage/options.h"

namespace calve::service {

Result<> read_storage(const YamlNode& node, const std::filesystem::path& base, storage::Options& options);

}  // namespace calve::service
