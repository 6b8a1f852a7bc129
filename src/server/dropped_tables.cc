#include "server/dropped_tables.h"

#include "base/log.h"
#include "base/text.h"
#include "iceberg/metadata_json.h"

namespace calve::server {
namespace {

// Why its files must stay, or nothing. Only its own two folders are emptied, whatever its metadata names.
Result<std::string> reason_to_keep(const Backend& backend, const catalog::Entry& entry,
                                   const std::string& metadata_file) {
  if (!backend.territory.is_for_tables(entry.home())) return "they are outside the warehouse";
  for (const catalog::Entry& other : CALVE_TRY(backend.territory.entries_overlapping(entry.home()))) {
    if (other.name != entry.name || other.pointer.location != entry.pointer.location)
      return printable(format_as(other.name)) + " uses the same folder";
  }
  // The same table may have been registered again.
  if (const auto live = CALVE_TRY(backend.directory.find(entry.name)); live && live->home() == entry.home())
    return "it is in use again";
  const auto table = iceberg::parse_any_table_metadata(metadata_file);
  if (!table) return "its metadata cannot be read";
  if (!table->flag_property("gc.enabled", true)) return "its property gc.enabled is false";
  // An earlier table of this name may live on in another catalog.
  for (const storage::ObjectInfo& object : CALVE_TRY(backend.store->list(entry.home() + "/metadata"))) {
    if (!catalog::is_metadata_file(object.location)) continue;
    const Result<std::string> file = backend.store->get(object.location);
    if (!file && file.error().kind == ErrorKind::not_found) continue;
    const auto other = iceberg::parse_any_table_metadata(CALVE_TRY(file), &*table);
    if (!other) return "a metadata file there cannot be read";
    if (other->uuid != table->uuid) return "another table's files are there too";
  }
  return "";
}

Result<> purge(const Backend& backend, const catalog::DroppedTable& dropped) {
  const catalog::Entry& entry = dropped.entry;
  const Result<std::string> metadata_file = backend.store->get(entry.pointer.location);
  if (!metadata_file && metadata_file.error().kind == ErrorKind::not_found) return {};
  if (const std::string reason = CALVE_TRY(reason_to_keep(backend, entry, CALVE_TRY(metadata_file)));
      !reason.empty()) {
    log::warning("the files of the dropped table {} stay in {}, as {}", entry.name, entry.home(), reason);
    return {};
  }
  // Whoever brings it back may keep dropped tables for longer, or have another time.
  CALVE_TRY(backend.directory.begin_purge(dropped));
  for (const char* folder : {"/data", "/metadata"}) {
    auto doomed = CALVE_TRY(backend.store->list(entry.home() + folder)) |
                  std::views::transform(&storage::ObjectInfo::location) | std::ranges::to<std::vector>();
    std::erase(doomed, entry.pointer.location);
    CALVE_TRY(backend.store->remove_all(doomed));
  }
  // Last, so that a purge that is cut short is taken up again.
  CALVE_TRY(backend.store->remove(entry.pointer.location));
  log::info("deleted the files of the dropped table {}", entry.name);
  return {};
}

}  // namespace

Result<> give_up_dropped_tables(const Backend& backend, Duration kept_for) {
  Result<> outcome;
  for (const catalog::DroppedTable& dropped : CALVE_TRY(backend.directory.dropped_tables())) {
    if (backend.clock.now() - dropped.time <= kept_for) break;
    const Result<> purged = dropped.is_to_be_purged ? purge(backend, dropped) : Result<>();
    const Result<> forgotten = purged.and_then([&] { return backend.directory.forget(dropped); });
    if (!forgotten && forgotten.error().kind != ErrorKind::not_found) outcome = forgotten;
  }
  return outcome;
}

}  // namespace calve::server
