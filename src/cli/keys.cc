#include "access/keys.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/time_text.h"
#include "cli/commands.h"
#include "cli/text_table.h"
#include "service/warehouse.h"

namespace calve::cli {
namespace {

using json = nlohmann::ordered_json;
using service::Warehouse;

Result<Warehouse> open(const service::Overrides& overrides, Warehouse::IfMissing if_missing) {
  return Warehouse::open(CALVE_TRY(service::load_config(overrides)), if_missing);
}

}  // namespace

Result<> create_key(const service::Overrides& overrides, const KeyArguments& arguments) {
  std::vector<access::Grant> grants;
  grants.reserve(arguments.grants.size());
  for (const std::string& text : arguments.grants)
    grants.push_back(CALVE_TRY(in_context("--grant", access::Grant::parse(text))));
  const Warehouse warehouse = CALVE_TRY(open(overrides, Warehouse::IfMissing::create));
  const std::string secret =
      CALVE_TRY(access::create_key(warehouse.control(), arguments.name, grants, system_clock().now()));
  if (arguments.as_json) {
    fmt::print("{}\n", json{{"key", arguments.name}, {"secret", secret}}.dump());
    return {};
  }
  fmt::print("key:    {}\nsecret: {}\n", arguments.name, secret);
  fmt::print(
      stderr,
      "The secret is not stored, so keep it now. Engines take the two as the credential KEY:SECRET.\n");
  return {};
}

Result<> list_keys(const service::Overrides& overrides, const KeyArguments& arguments) {
  const Warehouse warehouse = CALVE_TRY(open(overrides, Warehouse::IfMissing::fail));
  json keys = json::array();
  std::vector<std::vector<std::string>> rows{{"KEY", "CREATED", "GRANTS"}};
  for (const control::KeyRecord& key : CALVE_TRY(warehouse.control().keys())) {
    keys.push_back({{"key", key.name}, {"created", format_instant(key.created_at)}, {"grants", key.grants}});
    rows.push_back({key.name, format_instant(std::chrono::floor<std::chrono::seconds>(key.created_at)),
                    fmt::to_string(fmt::join(key.grants, " "))});
  }
  fmt::print("{}", arguments.as_json
                       ? json{{"keys", keys}}.dump(2, ' ', false, json::error_handler_t::replace) + "\n"
                       : text_table(rows));
  return {};
}

Result<> revoke_key(const service::Overrides& overrides, const KeyArguments& arguments) {
  CALVE_TRY(
      access::revoke_key(CALVE_TRY(open(overrides, Warehouse::IfMissing::fail)).control(), arguments.name));
  fmt::print("{} is revoked; within {} no worker takes it or its tokens\n", arguments.name,
             format_duration(access::Keyring::memory));
  return {};
}

}  // namespace calve::cli
