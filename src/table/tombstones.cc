#include "table/tombstones.h"

#include <nlohmann/json.hpp>

#include "base/encoding.h"

namespace calve::table {
namespace {

using nlohmann::json;

constexpr int tombstones_version = 1;
constexpr size_t earlier_values_max = 16;

Result<std::string> bytes_of(const json& text) {
  if (auto bytes = from_base64(text.get<std::string>())) return *std::move(bytes);
  return fail(ErrorKind::corrupt, "the table property {} is damaged: {} is not Base64", tombstones_property,
              text.dump());
}

json json_of(const TombstoneFile& file) {
  return {{"location", file.location},     {"records", file.record_count},
          {"bytes", file.size_bytes},      {"newest-us", epoch_micros(file.newest)},
          {"level", file.level},           {"holds-rows", file.holds_rows},
          {"has-orders", file.has_orders}, {"since", file.since}};
}

json json_of(const std::vector<FormerFile>& former) {
  json entries = json::array();
  for (const auto& [file, until, ordered_by] : former)
    entries.emplace_back(json_of(file)).update({{"until", until}, {"ordered-by", ordered_by}});
  return entries;
}

TombstoneFile tombstone_file_of(const json& file) {
  return {file.at("location"),   file.at("records"),
          file.at("bytes"),      from_epoch_micros(file.at("newest-us")),
          file.at("level"),      file.at("holds-rows"),
          file.at("has-orders"), file.value("since", int64_t{0})};
}

std::vector<FormerFile> former_files_of(const json& entries) {
  std::vector<FormerFile> former;
  for (const json& entry : entries)
    former.push_back({tombstone_file_of(entry), entry.at("until"), entry.at("ordered-by")});
  return former;
}

json json_of(const Tombstones::VoidDeletes& void_deletes) {
  json entries = json::array();
  for (const auto& [log, key] : void_deletes)
    entries.push_back({{"topic", log.first}, {"partition", log.second}, {"key", to_base64(key)}});
  return entries;
}

Result<Tombstones::VoidDeletes> void_deletes_of(const json& holder) {
  Tombstones::VoidDeletes void_deletes;
  for (const json& entry : holder.value("void-deletes", json::array()))
    void_deletes[{entry.at("topic"), entry.at("partition")}] = CALVE_TRY(bytes_of(entry.at("key")));
  return void_deletes;
}

template <typename Value>
const Value& value_at(int64_t sequence, const std::map<int64_t, Value>& earlier, const Value* present) {
  const auto replaced = earlier.upper_bound(sequence);
  return replaced == earlier.end() ? *present : replaced->second;
}

template <typename Value>
void note_change(int64_t sequence, std::map<int64_t, Value>& earlier, const Value& before,
                 const Value& after) {
  if (after != before) earlier[sequence] = before;
  if (earlier.size() <= earlier_values_max) return;
  earlier.erase(earlier.begin());
  // It now speaks for all older snapshots too, and must hold back none of their changes.
  earlier.begin()->second.clear();
}

}  // namespace

void Tombstones::forget_former(int64_t sequence) {
  former.clear();
  former_list.clear();
  earlier_void_deletes.clear();
  restorable_from = sequence;
}

const std::string& Tombstones::truncation_at(int64_t sequence) const {
  return value_at(sequence, earlier_truncations, &truncation);
}

const Tombstones::VoidDeletes& Tombstones::void_deletes_at(int64_t sequence) const {
  return value_at(sequence, earlier_void_deletes, &void_deletes);
}

std::string to_json(const Tombstones& tombstones) {
  json stored{
      {"version", tombstones_version}, {"ordered-by", tombstones.ordered_by}, {"files", json::array()}};
  for (const TombstoneFile& file : tombstones.files) stored["files"].push_back(json_of(file));
  if (!tombstones.former.empty()) stored["former"] = json_of(tombstones.former);
  if (!tombstones.former_list.empty()) stored["former-list"] = tombstones.former_list;
  if (tombstones.restorable_from) stored["restorable-from"] = *tombstones.restorable_from;
  if (tombstones.forgotten_through)
    stored["forgotten-through-us"] = epoch_micros(*tombstones.forgotten_through);
  if (!tombstones.truncation.empty()) stored["truncation"] = to_base64(tombstones.truncation);
  for (const auto& [sequence, order] : tombstones.earlier_truncations)
    stored["earlier-truncations"].push_back({{"before", sequence}, {"truncation", to_base64(order)}});
  if (!tombstones.void_deletes.empty()) stored["void-deletes"] = json_of(tombstones.void_deletes);
  for (const auto& [sequence, void_deletes] : tombstones.earlier_void_deletes)
    stored["earlier-void-deletes"].push_back({{"before", sequence}, {"void-deletes", json_of(void_deletes)}});
  return stored.dump();
}

iceberg::SetProperties replace_tombstones(const Tombstones& before, Tombstones after, int64_t sequence) {
  const auto lists = [](const Tombstones& tombstones, const TombstoneFile& file) {
    return std::ranges::contains(tombstones.files, file.location, &TombstoneFile::location);
  };
  for (TombstoneFile& file : after.files) {
    if (!lists(before, file)) file.since = sequence;
  }
  for (const TombstoneFile& file : before.files) {
    if (!lists(after, file)) after.former.push_back({file, sequence, before.ordered_by});
  }
  if (!after.restorable_from) after.restorable_from = sequence - 1;

  note_change(sequence, after.earlier_truncations, before.truncation, after.truncation);
  note_change(sequence, after.earlier_void_deletes, before.void_deletes, after.void_deletes);
  return {{{std::string(tombstones_property), to_json(after)}}};
}

Result<Tombstones> read_tombstones(const iceberg::TableMetadata& table) try {
  const auto property = table.properties.find(tombstones_property);
  if (property == table.properties.end()) return Tombstones{};
  const json stored = json::parse(property->second);
  if (stored.at("version") != tombstones_version) {
    return fail(ErrorKind::unsupported, "{} was written by a newer Calve; upgrade", tombstones_property);
  }
  Tombstones tombstones{.ordered_by = stored.at("ordered-by")};
  for (const json& file : stored.at("files")) tombstones.files.push_back(tombstone_file_of(file));
  tombstones.former = former_files_of(stored.value("former", json::array()));
  tombstones.former_list = stored.value("former-list", "");
  tombstones.restorable_from =
      stored.contains("restorable-from") ? std::optional<int64_t>(stored["restorable-from"]) : std::nullopt;
  if (stored.contains("forgotten-through-us"))
    tombstones.forgotten_through = from_epoch_micros(stored["forgotten-through-us"]);
  if (stored.contains("truncation")) tombstones.truncation = CALVE_TRY(bytes_of(stored["truncation"]));
  for (const json& entry : stored.value("earlier-truncations", json::array()))
    tombstones.earlier_truncations[entry.at("before")] = CALVE_TRY(bytes_of(entry.at("truncation")));
  tombstones.void_deletes = CALVE_TRY(void_deletes_of(stored));
  for (const json& entry : stored.value("earlier-void-deletes", json::array()))
    tombstones.earlier_void_deletes[entry.at("before")] = CALVE_TRY(void_deletes_of(entry));
  return tombstones;
} catch (const json::exception& error) {
  return fail(ErrorKind::corrupt, "the table property {} is damaged: {}", tombstones_property, error.what());
}

std::string to_json(const std::vector<FormerFile>& former) {
  return json{{"version", tombstones_version}, {"former", json_of(former)}}.dump();
}

Result<std::vector<FormerFile>> parse_former_list(std::string_view text) try {
  const json stored = json::parse(text);
  if (stored.at("version") != tombstones_version)
    return fail(ErrorKind::unsupported, "it was written by a newer Calve; upgrade");
  return former_files_of(stored.at("former"));
} catch (const json::exception& error) {
  return fail(ErrorKind::corrupt, "it is damaged: {}", error.what());
}

}  // namespace calve::table
