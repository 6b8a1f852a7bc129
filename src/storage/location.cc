#include "storage/location.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "storage/local_store.h"

namespace calve::storage {
namespace {

constexpr auto schemes = std::to_array<std::pair<std::string_view, Vendor>>({{"s3", Vendor::s3},
                                                                             {"s3a", Vendor::s3},
                                                                             {"s3n", Vendor::s3},
                                                                             {"gs", Vendor::gcs},
                                                                             {"abfss", Vendor::azure},
                                                                             {"abfs", Vendor::azure},
                                                                             {"wasbs", Vendor::azure},
                                                                             {"wasb", Vendor::azure}});

// It becomes part of a host name or a path.
bool is_bucket_name(std::string_view name, Vendor vendor) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._-@").contains(static_cast<char>(c));
  };
  return !name.empty() && std::isalnum(static_cast<unsigned char>(name[0])) != 0 &&
         std::ranges::all_of(name, is_plain) &&
         std::ranges::count(name, '@') == (vendor == Vendor::azure ? 1 : 0);
}

// Nothing unless every step of the path goes down.
std::optional<Address> parse_unambiguous(std::string_view location) {
  if (std::ranges::any_of(location, [](unsigned char c) { return c < ' ' || c == '\\'; }))
    return std::nullopt;
  Result<Address> address = Address::parse(location);
  if (!address) return std::nullopt;
  while (address->key.ends_with('/')) address->key.pop_back();
  if (address->key.empty()) return *std::move(address);
  const auto is_no_step_down = [](const std::string& step) {
    return step.empty() || step == "." || step == "..";
  };
  if (std::ranges::any_of(split(address->key, '/'), is_no_step_down)) return std::nullopt;
  address->key += '/';
  return *std::move(address);
}

}  // namespace

Result<Address> Address::parse(std::string_view location) {
  const size_t separator = location.find("://");
  const auto* const known =
      std::ranges::find(schemes, location.substr(0, separator), [](const auto& of) { return of.first; });
  if (separator == std::string_view::npos || known == schemes.end()) {
    const Result<std::filesystem::path> path = local_path(location);
    if (path) return Address{.key = path->native().substr(1)};
    return fail(ErrorKind::unsupported, "'{}' is neither a local file nor in s3://, gs:// or abfss://",
                printable(excerpt(location, 200)));
  }
  const std::string_view rest = location.substr(separator + 3);
  const size_t slash = std::min(rest.find('/'), rest.size());
  Address address{known->second, std::string(rest.substr(0, slash)),
                  std::string(rest.substr(std::min(slash + 1, rest.size()))), known->first};
  if (is_bucket_name(address.bucket, address.vendor)) return address;
  // What stands there may be a key and its secret.
  return fail(ErrorKind::unsupported, "a location must begin like {}://{}/", known->first,
              address.vendor == Vendor::azure ? "CONTAINER@ACCOUNT.dfs.core.windows.net" : "BUCKET");
}

bool is_at_or_inside(std::string_view location, std::string_view folder) {
  const std::optional<Address> inner = parse_unambiguous(location);
  const std::optional<Address> outer = parse_unambiguous(folder);
  return inner && outer && inner->vendor == outer->vendor && inner->bucket == outer->bucket &&
         inner->key.starts_with(outer->key);
}

bool is_inside(std::string_view location, std::string_view folder) {
  return is_at_or_inside(location, folder) &&
         !is_at_or_inside(folder, location);  // NOLINT(readability-suspicious-call-argument)
}

}  // namespace calve::storage
