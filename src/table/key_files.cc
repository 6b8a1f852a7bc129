#include "table/key_files.h"

#include "base/encoding.h"
#include "table/stored_record.h"

namespace calve::table {
namespace {

constexpr int key_files_version = 1;

}  // namespace

std::string to_json(std::span<const KeyFile> files) {
  nlohmann::json stored{{"version", key_files_version}, {"files", nlohmann::json::array()}};
  for (const KeyFile& file : files) {
    stored["files"].push_back({{"id", file.id},
                               {"keys", file.key_count},
                               {"bytes", file.size_bytes},
                               {"level", file.level},
                               {"expires-us", epoch_micros(file.expires_at)}});
  }
  return stored.dump();
}

Result<std::vector<KeyFile>> read_key_files(const iceberg::TableMetadata& table) {
  const auto read = [](const nlohmann::json& stored) -> Result<std::vector<KeyFile>> {
    std::vector<KeyFile> files;
    for (const nlohmann::json& file : stored.at("files")) {
      files.push_back({file.at("id"), file.at("keys"), file.at("bytes"), file.at("level"),
                       from_epoch_micros(file.at("expires-us"))});
      // It becomes part of a path that may be removed.
      if (!is_uuid(files.back().id)) {
        return fail(ErrorKind::corrupt, "the table property {} is damaged: an id is no UUID",
                    key_files_property);
      }
    }
    return files;
  };
  return CALVE_TRY(read_record(table.properties, key_files_property, key_files_version, read))
      .value_or(std::vector<KeyFile>{});
}

}  // namespace calve::table
