#include "iceberg/view.h"
#include "server/handlers.h"
#include "storage/location.h"

namespace calve::server {
namespace {

using access::Level;
using catalog::EntryKind;
using iceberg::ViewMetadata;

constexpr int attempts_max = 10;

net::Response describe(const std::string& location, const ViewMetadata& view) {
  return json_response(fmt::format(R"({{"metadata-location":{},"metadata":{},"config":{{}}}})",
                                   iceberg::json::quote(location), to_json(view)));
}

Result<ViewMetadata> read(const Call& call, const std::string& location) {
  Result<std::string> file = call.store->get(location);
  if (!file && file.error().kind == ErrorKind::not_found) file.error().kind = ErrorKind::corrupt;
  return in_context(fmt::format("view {}", call.name), file.and_then(iceberg::parse_view_metadata));
}

// Java raises the exception of that name, as it does for a view that it builds itself.
Outcome<ViewMetadata> as_argument(Result<ViewMetadata> built) {
  built = as_given(std::move(built));
  if (!built && built.error().kind == ErrorKind::invalid)
    return refuse(400, "IllegalArgumentException", "{}", built.error().message);
  return built;
}

// Writes the file that follows `previous`, and has `point_at` name it.
Reply store(const Call& call, const catalog::TableName& name, const ViewMetadata& view,
            const std::string& previous, const std::function<Result<>(const std::string&)>& point_at) {
  const std::string folder = view.metadata_folder();
  if (previous.substr(0, previous.rfind('/')) != folder) {
    CALVE_TRY(call.territory.check_folders(call.client, name,
                                           std::array{catalog::Entry{.pointer = {folder + "/"}}.home()}));
  }
  const std::string location = folder + "/" + catalog::next_metadata_file_name(previous, call.random);
  CALVE_TRY(call.store->write(location, to_json(view)));
  const Result<> pointed = point_at(location);
  if (!pointed && pointed.error().kind != ErrorKind::unknown_outcome)
    std::ignore = call.store->remove(location);
  return pointed.transform([&] { return describe(location, view); });
}

}  // namespace

Reply create_view(const Call& call) {
  const catalog::TableName name = CALVE_TRY(call.new_name(Level::write));
  CALVE_TRY(call.require_free(name, EntryKind::view));
  const std::string uuid = call.random.uuid();
  std::string location = CALVE_TRY(call.member_or<std::string>("location", ""));
  if (location.empty()) location = CALVE_TRY(call.territory.choose_folder(name, uuid));
  const ViewMetadata view =
      CALVE_TRY(as_argument(iceberg::define_view(uuid, location, call.body, call.clock.now())));
  return store(call, name, view, "", [&](const std::string& file) {
    return call.directory.insert({name, EntryKind::view, {file}});
  });
}

Reply register_view(const Call& call) {
  const catalog::TableName name = CALVE_TRY(call.new_name(Level::admin));
  CALVE_TRY(call.require_free(name, EntryKind::view));
  const auto [location, text] = CALVE_TRY(call.read_named_metadata(name));
  const ViewMetadata view = CALVE_TRY(as_given(iceberg::parse_view_metadata(text)));
  CALVE_TRY(call.directory.insert({name, EntryKind::view, {location}}));
  return describe(location, view);
}

Reply load_view(const Call& call) {
  const std::string location = CALVE_TRY(call.require_entry(call.name, EntryKind::view)).pointer.location;
  return describe(location, CALVE_TRY(read(call, location)));
}

Reply commit_view(const Call& call) {
  for (int attempts = 1;; ++attempts) {
    const std::string previous = CALVE_TRY(call.require_entry(call.name, EntryKind::view)).pointer.location;
    const ViewMetadata view = CALVE_TRY(
        as_argument(iceberg::change_view(CALVE_TRY(read(call, previous)), call.body, call.clock.now())));
    Reply stored = store(call, call.name, view, previous, [&](const std::string& file) {
      return call.directory.move(std::array{catalog::PointerMove{call.name, previous, file}});
    });
    if (stored || stored.error().status != 409 || attempts == attempts_max) return stored;
  }
}

Reply drop_view(const Call& call) {
  const Result<> removed = call.directory.remove(call.name, EntryKind::view);
  if (!removed && removed.error().kind == ErrorKind::not_found) return missing(call.name, EntryKind::view);
  return removed.transform(no_content);
}

}  // namespace calve::server
