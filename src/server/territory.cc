#include "server/territory.h"

#include <algorithm>

#include "base/text.h"
#include "storage/location.h"

namespace calve::server {
namespace {

using access::Level;
using storage::is_at_or_inside;
using storage::is_inside;

// The catalog has room for the location of a metadata file in it.
constexpr size_t folder_bytes_max = catalog::SqlDirectory::value_bytes_max - 100;
constexpr size_t uuid_digits = 32;

// No two names give the same folder, and none gives "." or "..".
std::string folder_name(std::string_view name) {
  std::string folder;
  for (const unsigned char c : name) {
    const bool is_plain =
        (c < 0x80 && std::isalnum(c) != 0) || c == '_' || c == '-' || (c == '.' && !folder.empty());
    folder += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return folder;
}

bool overlap(const std::string& one, const std::string& other) {
  return is_at_or_inside(one, other) ||
         is_inside(other, one);  // NOLINT(readability-suspicious-call-argument)
}

// HOME/name, or HOME/name-UUID.
bool is_tables_own(const std::string& folder, const std::string& home, const std::string& name) {
  const std::string usual = home + "/" + folder_name(name);
  if (is_at_or_inside(folder, usual)) return true;
  const size_t mark = folder.rfind(fmt::format("/{}-", folder_name(name)));
  const std::string digits =
      mark == std::string::npos ? "" : folder.substr(mark + folder_name(name).size() + 2, uuid_digits);
  return digits.size() == uuid_digits && digits.find_first_not_of("0123456789abcdef") == std::string::npos &&
         is_at_or_inside(folder, catalog::unique_folder(usual, digits));
}

}  // namespace

Territory::Territory(std::string warehouse, std::vector<std::string> other_roots,
                     catalog::SqlDirectory& directory)
    : warehouse_(std::move(warehouse)), roots_(std::move(other_roots)), directory_(directory) {
  roots_.push_back(warehouse_);
}

std::string Territory::home_of(const std::string& space, const iceberg::Properties& properties) const {
  const auto stated = properties.find("location");
  if (stated == properties.end()) return warehouse_ + "/" + folder_name(space);
  return stated->second.substr(0, stated->second.find_last_not_of('/') + 1);
}

Result<std::string> Territory::choose_folder(const catalog::TableName& name, const std::string& uuid) const {
  const iceberg::Properties properties =
      CALVE_TRY(directory_.namespace_properties(name.space)).value_or(iceberg::Properties());
  const std::string usual = home_of(name.space, properties) + "/" + folder_name(name.name);
  return CALVE_TRY(entries_overlapping(usual)).empty() ? usual : catalog::unique_folder(usual, uuid);
}

bool Territory::is_for_tables(const std::string& folder) const {
  const auto is_calves = [&](const char* name) {
    return overlap(folder, fmt::format("{}/{}", warehouse_, name));
  };
  return folder.size() <= folder_bytes_max &&
         std::ranges::any_of(roots_, [&](const std::string& root) { return is_inside(folder, root); }) &&
         std::ranges::none_of(
             std::array{".calve", "catalog.db", "catalog.db-wal", "catalog.db-shm", "catalog.db-journal"},
             is_calves);
}

Result<std::vector<catalog::Entry>> Territory::entries_overlapping(const std::string& folder) const {
  std::vector<catalog::Entry> entries = CALVE_TRY(directory_.entries());
  for (catalog::DroppedTable& dropped : CALVE_TRY(directory_.dropped_tables()))
    entries.push_back(std::move(dropped.entry));
  const auto overlaps = [&](const std::string& theirs) { return overlap(folder, theirs); };
  std::erase_if(entries, [&](const catalog::Entry& entry) {
    return entry.pointer.folders.empty() ? !overlaps(entry.home())
                                         : std::ranges::none_of(entry.pointer.folders, overlaps);
  });
  return entries;
}

Result<bool> Territory::covers(const access::Client& client, const catalog::TableName& name,
                               const std::string& folder) const {
  const iceberg::Properties properties =
      CALVE_TRY(directory_.namespace_properties(name.space)).value_or(iceberg::Properties());
  return std::ranges::any_of(
      std::array{home_of(name.space, {}), home_of(name.space, properties)}, [&](const std::string& home) {
        return client.may_in(Level::write, name.space) ? is_inside(folder, home)
                                                       : is_tables_own(folder, home, name.name);
      });
}

Result<bool> Territory::is_anothers(const access::Client& client, const std::string& folder) const {
  return std::ranges::any_of(CALVE_TRY(entries_overlapping(folder)), [&](const catalog::Entry& entry) {
    return !client.may(Level::write, entry.name);
  });
}

Result<> Territory::check_home(const access::Client& client, const std::string& folder) const {
  if (!is_at_or_inside(warehouse_, folder) && !CALVE_TRY(is_anothers(client, folder))) return {};
  return fail(ErrorKind::denied, "the table is in {}, which holds more than the grants of {} cover",
              printable(folder), printable(client.name));
}

Result<> Territory::check_folders(const access::Client& client, const catalog::TableName& name,
                                  std::span<const std::string> folders) const {
  for (const std::string& folder : folders) {
    const std::string shown = printable(excerpt(folder, 200));
    if (!is_for_tables(folder)) {
      return fail(ErrorKind::denied,
                  "{} is not a folder for tables in the warehouse, or in one of catalog.locations", shown);
    }
    if (client.may_everywhere(Level::write)) continue;
    if (!CALVE_TRY(covers(client, name, folder)) || CALVE_TRY(is_anothers(client, folder))) {
      return fail(ErrorKind::denied, "the grants of {} do not cover {}; leave the location to the catalog",
                  printable(client.name), shown);
    }
  }
  return {};
}

Result<> Territory::check_namespace_location(const access::Client& client, const std::string& space,
                                             const std::string& location) const {
  // It is enough that its tables can be in it, so it may be one of the other roots.
  const bool is_usable = is_for_tables(location + "/table") && !is_at_or_inside(warehouse_, location);
  if (is_usable && (client.may_everywhere(Level::admin) || is_at_or_inside(location, home_of(space, {}))))
    return {};
  return fail(ErrorKind::denied,
              "{} may not put this namespace at {}; it takes admin:*, and a folder in the warehouse or in "
              "one of catalog.locations",
              printable(client.name), printable(excerpt(location, 200)));
}

}  // namespace calve::server
