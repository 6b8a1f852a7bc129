#include "gateway/records.h"

#include "base/crypto.h"
#include "base/encoding.h"
#include "control/record.h"

namespace calve::gateway {
namespace {

constexpr size_t secret_bytes = 32;
constexpr std::string_view record_extension = ".json";

}  // namespace

Result<std::string> Records::secret() {
  const std::string location = folder_ + "/secret.json";
  while (true) {
    const nlohmann::json stored = CALVE_TRY(control::read_record(*store_, location, {"secret"}));
    if (!stored.is_null()) {
      std::string bytes = from_base64(stored["secret"].get<std::string>()).value_or("");
      if (bytes.size() < secret_bytes) return control::damaged(location);
      return bytes;
    }
    const nlohmann::json record{{"version", control::record_version},
                                {"secret", to_base64(crypto::random_bytes(secret_bytes))}};
    const Result<> made = store_->put(location, control::text_of(record), storage::Put::if_absent);
    if (!made && made.error().kind != ErrorKind::already_exists) return std::unexpected(made.error());
  }
}

std::string Records::drain_location(const std::string& cluster) const {
  return fmt::format("{}/drains/{}{}", folder_, cluster, record_extension);
}

Result<> Records::drain(const std::string& cluster, Instant now) {
  const nlohmann::json record{{"version", control::record_version}, {"since-ms", epoch_millis(now)}};
  const Result<> made =
      store_->put(drain_location(cluster), control::text_of(record), storage::Put::if_absent);
  return !made && made.error().kind == ErrorKind::already_exists ? Result<>() : made;
}

Result<> Records::resume(const std::string& cluster) { return store_->remove(drain_location(cluster)); }

Result<std::set<std::string>> Records::draining() {
  std::set<std::string> clusters;
  for (const storage::ObjectInfo& object : CALVE_TRY(store_->list(folder_ + "/drains"))) {
    const std::string_view file = storage::file_name(object.location);
    if (file.ends_with(record_extension))
      clusters.emplace(file.substr(0, file.size() - record_extension.size()));
  }
  return clusters;
}

}  // namespace calve::gateway
