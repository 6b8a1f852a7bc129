#include "control/control.h"
#include "control/record.h"

namespace calve::control {

Result<> Control::note_pushed(const std::string& table) {
  const std::string location = fmt::format("{}/.calve/pushed/{}.json", warehouse_, table);
  if (store_->open(location)) return {};
  return store_->put(location, text_of({{"version", record_version}}), storage::Put::replace);
}

Result<std::vector<std::string>> Control::pushed_tables() {
  constexpr std::string_view ending = ".json";
  std::vector<std::string> tables;
  for (const storage::ObjectInfo& object : CALVE_TRY(store_->list(warehouse_ + "/.calve/pushed"))) {
    const std::string_view name = storage::file_name(object.location);
    if (name.ends_with(ending)) tables.emplace_back(name.substr(0, name.size() - ending.size()));
  }
  return tables;
}

}  // namespace calve::control
