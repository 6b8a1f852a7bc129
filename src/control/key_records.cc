#include "control/control.h"
#include "control/record.h"

namespace calve::control {

using nlohmann::json;

std::string Control::key_location(const std::string& name) const {
  return fmt::format("{}/.calve/keys/{}.json", warehouse_, name);
}

Result<> Control::add_key(const KeyRecord& key) {
  const json stored{{"version", record_version},
                    {"name", key.name},
                    {"created-at-ms", epoch_millis(key.created_at)},
                    {"secret-sha256", key.secret_hash},
                    {"token-key", key.token_key},
                    {"grants", key.grants}};
  return store_->put(key_location(key.name), text_of(stored), storage::Put::if_absent);
}

Result<std::optional<KeyRecord>> Control::key(const std::string& name) try {
  const json stored = CALVE_TRY(read_record(*store_, key_location(name)));
  if (stored.is_null()) return std::nullopt;
  return KeyRecord{name, from_epoch_millis(stored.at("created-at-ms")), stored.at("secret-sha256"),
                   stored.at("token-key"), stored.at("grants")};
} catch (const json::exception&) {
  return damaged(key_location(name));
}

Result<std::vector<KeyRecord>> Control::keys() {
  constexpr std::string_view extension = ".json";
  std::vector<KeyRecord> found;
  for (const storage::ObjectInfo& object : CALVE_TRY(store_->list(warehouse_ + "/.calve/keys"))) {
    const std::string_view file = storage::file_name(object.location);
    if (!file.ends_with(extension)) continue;
    if (auto record = CALVE_TRY(key(std::string(file.substr(0, file.size() - extension.size())))))
      found.push_back(*std::move(record));
  }
  return found;
}

Result<> Control::remove_key(const std::string& name) { return store_->remove(key_location(name)); }

}  // namespace calve::control
